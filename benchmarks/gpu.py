"""The GPU against the CPU, plain CuPy and the GPU's copy bandwidth. Every timing is checked.

`taskset -c 0,1 python -m benchmarks gpu` holds both to two cores. It needs about 20 GB on the GPU.
"""

import numpy as np

import swarmseg as ss
from benchmarks.gpu_inputs import (
    BANDS,
    K,
    band_samples,
    cube,
    grey_planes,
    hardware,
    hole_filling,
    lab_planes,
    libraries,
    photograph,
    shapes,
    volume,
)
from benchmarks.harness import Table, duration, timed
from swarmseg.cluster.objective import FuzzyObjective, nearest
from swarmseg.cluster.samples import Samples
from swarmseg.edges import simulate
from swarmseg.edges.network import run_network
from swarmseg.regions import mean_shift_filter
from swarmseg.regions.shift import shift_pixels
from swarmseg.segmentation.filters.sfcm import spatial_fcm

SFCM_STEPS, POLISH_STEPS = 5, 20
WINDOW, RADII = ((0, 8, 8), 7.0, 5), np.array([1, 1, 1])
GREYS = np.array([[-1.4], [-0.6], [0.4], [1.6]])
LEAST_AGREEMENT = 0.999


def checked(name, agree):
    share = float(np.mean(agree))
    if share < LEAST_AGREEMENT:
        raise AssertionError(f"{name}: only {share:.4%} of the results agree")
    return f"{share:.4%}"


def same_colours(found, expected):
    """To a tenth of a Lab unit or grey level."""
    return np.abs(found - expected).max(axis=int(np.argmax(np.equal(found.shape, 3)))) <= 0.1


def race(name, job, small, large, agree=np.equal, plain=None):
    """A row for `job(large)`. The CPU's kernels are compiled on `small`."""
    job(small)
    slow, expected = timed(lambda: job(large), 1, warm=False)
    with ss.on_device("cuda"):
        fast, found = timed(lambda: job(large), 3)
    row = [name, duration(slow), duration(fast), f"{slow / fast:.1f}x"]
    if plain:
        seconds, theirs = timed(lambda: plain(libraries()[0].asarray(large)).get(), 1)
        checked(f"{name} in CuPy", agree(theirs, expected))
        row.append(duration(seconds))
    return [*row, checked(name, agree(found, expected))]


def iterations():
    plain = libraries()[1]
    planes, greys, (samples, start) = lab_planes(), grey_planes(), band_samples()
    cells, *network = hole_filling(shapes())

    def plain_sfcm(planes):
        centers = GREYS
        for _ in range(SFCM_STEPS):
            centers = plain.spatial_step(planes, centers, RADII)
        return (plain.spatial_memberships(planes, centers, RADII).argmax(axis=0) + 1).astype("u1")

    def polish(rows):
        return FuzzyObjective(2).converge(Samples.of(rows), start, POLISH_STEPS, -1, False).centers

    def plain_polish(rows):
        centers = start
        for _ in range(POLISH_STEPS):
            centers = plain.fcm_step(rows, centers)[1]
        return libraries()[0].asarray(centers)

    rows = [
        race(
            "Mean-shift filter, 16 megapixels, radius 8",
            lambda values: shift_pixels(values, *WINDOW),
            planes[..., :64, :64],
            planes,
            same_colours,
            lambda values: plain.shift_pixels(values, *WINDOW),
        ),
        race(
            f"Spatial FCM, 512³, 4 classes, {SFCM_STEPS} steps and labels",
            lambda values: spatial_fcm(values, GREYS, RADII, 2.0, 1, 1, SFCM_STEPS, 0)[1],
            greys[:, :8],
            greys,
            plain=plain_sfcm,
        ),
        race(
            "Hole filling, 16 megapixels, until it settles",
            lambda inputs: run_network(inputs, *network)[0],
            cells[:, :64, :64],
            cells,
            lambda found, expected: (found > 0) == (expected > 0),
            lambda inputs: plain.run_network(inputs, *network),
        ),
        race(
            f"FCM, 1 megapixel x {BANDS} bands, {K} classes, {POLISH_STEPS} steps",
            polish,
            samples.rows[:, :9999],
            samples.rows,
            lambda *both: np.equal(*(nearest(samples.rows, centers)[0] for centers in both)),
            plain_polish,
        ),
    ]
    return Table(
        "The iterative jobs",
        f"{hardware()}. From float32 in main memory and back, transfers included. "
        "The GPU's time is the median of 3 after a first call; the others are one run.",
        ("Job", "CPU", "GPU", "Speed-up", "Plain CuPy", "Pixels that agree"),
        rows,
    )


def whole_calls():
    libraries()
    picture, stack, bands, cells = photograph(), volume(), cube(), shapes()
    fuzzy, automatic = (
        ss.segment(bands[:64], K, method, channel_axis=-1).model for method in ("fcm", "auto")
    )

    def same_borders(found, expected):  # One region more would renumber all the later ones.
        return (np.diff(found) != 0) == (np.diff(expected) != 0)

    def segment(image, k, **options):
        return ss.segment(image, k, **options).labels

    calls = [
        ("`mean_shift_filter`, 16 megapixels", mean_shift_filter, picture, same_colours),
        ("`find_regions`, 16 megapixels", ss.find_regions, picture, same_borders),
        ("`segment`, sfcm, 512³", lambda x: segment(x, 4, method="sfcm"), stack, np.equal),
        (
            "`simulate`, hole filling, 16 megapixels",
            lambda x: simulate("hole-filling", x).state > 0,
            cells,
            np.equal,
        ),
        (
            f"`segment`, 1 megapixel x {BANDS} bands",
            lambda x: segment(x, K, channel_axis=-1),
            bands,
            np.equal,
        ),
        (
            f"`Model.apply`, fcm, 1 megapixel x {BANDS} bands",
            lambda x: fuzzy.apply(x, -1).labels,
            bands,
            np.equal,
        ),
        (
            f"The same with the {automatic.classes.name} classes that `auto` chose",
            lambda x: automatic.apply(x, -1).labels,
            bands,
            np.equal,
        ),
    ]
    return Table(
        "Whole calls",
        f"{hardware()}. Everything that the call does, on 8- or 16-bit pixels in main memory. "
        "Sampling, the search, the merging of regions and all labelling by gmm classes stay on "
        "the CPU.",
        ("Call", "CPU", "GPU", "Speed-up", "Pixels that agree"),
        [race(name, job, image[:48], image, agree) for name, job, image, agree in calls],
    )


def passes():
    cp, plain = libraries()
    from swarmseg.cuda import clusters, gpu, network, sfcm

    def seconds(job, calls=10):
        def several():
            values = [job() for _ in range(calls)]
            cp.cuda.runtime.deviceSynchronize()
            return values[-1]

        total, value = timed(several)
        return total / calls, value

    source, target = cp.random.default_rng(0).random((2, 1 << 28), "f4")
    copy = 2 * source.nbytes / seconds(lambda: cp.copyto(target, source))[0]

    def row(name, size, ours, theirs, agree):
        (fused, found), (slow, expected) = seconds(ours), seconds(theirs, 2)
        checked(name, agree(found, expected))
        rate, times = size / fused, (duration(fused), duration(slow), f"{slow / fused:.1f}x")
        return [name, *times, f"{rate / 1e9:.0f}", f"{rate / copy:.0%}"]

    def same_centers(sums, expected):
        return np.abs(sums[:, :-1] / sums[:, -1:] - expected) < 1e-3 * np.ptp(expected)

    def cluster_rows(name, values, start):
        rows, weights = gpu.to_gpu(values), gpu.to_gpu(cp.ones(values.shape[1], "f4"))
        resident = clusters.Resident(rows, weights, 2.0, len(start))
        yield row(
            f"FCM pass, {name}",
            rows.nbytes + weights.nbytes,
            lambda: resident(start)[1],
            lambda: plain.fcm_step(values, start)[1],
            same_centers,
        )
        yield row(
            f"Labelling, {name}",
            rows.nbytes + weights.size,
            lambda: clusters.classify(rows, start)[0],
            lambda: plain.labels(values, start),
            lambda found, expected: found.copy_to_host() == expected.get(),
        )

    samples, start = band_samples()
    spectra = cp.tile(cp.asarray(samples.rows), 4)
    rows = list(cluster_rows(f"4 megapixels x {BANDS} bands, {K} classes", spectra, start))
    colours = lab_planes().reshape(3, -1)
    start = Samples.of(colours).thinned(4).points + 1
    rows += cluster_rows(
        "64 megapixels x 3 bands, 4 classes", cp.tile(cp.asarray(colours), 4), start
    )

    cells, _, feedback, _, _, border, *settings, _, tolerance = hole_filling(shapes())
    states, drive = cp.asarray(cells), cp.random.default_rng(0).random(cells.shape, "f4")
    sweep = network.Sweep(feedback, cells.shape, border, 0, *settings, tolerance)
    after, moves = gpu.empty(cells.size, "f4"), gpu.to_gpu([0], "i8")
    grids, weights = (gpu.to_gpu(states), gpu.to_gpu(drive), after), cp.asarray(feedback)
    rows.append(
        row(
            "Network step, 16 megapixels",
            3 * cells.nbytes,
            lambda: sweep(*grids, moves, 1),
            lambda: plain.network_step(states, drive, weights, *settings, tolerance),
            lambda _, expected: np.abs(after.copy_to_host() - expected.get().ravel()) < 1e-4,
        )
    )
    planes = cp.asarray(grey_planes())
    spatial = sfcm.passes(planes, len(GREYS), RADII, 2.0, 1, 1, None)
    rows.append(
        row(
            "Spatial FCM step, 512³, 4 classes",
            planes.nbytes,
            lambda: spatial.sums(GREYS),
            lambda: plain.spatial_step(planes, GREYS, RADII),
            same_centers,
        )
    )
    return Table(
        "One pass over data on the GPU",
        f"{hardware()}. A copy on the GPU moves {copy / 1e9:.0f} GB/s, read plus written. A pass "
        "counts each input read once and each output written once, and is timed from the host, "
        "with its launches and the transfer of its centres and sums. The spatial step is bound by "
        "arithmetic, not by memory, and so is the FCM pass on 200 bands.",
        ("Pass", "Fused", "Plain CuPy", "Speed-up", "GB/s", "Share of a copy's"),
        rows,
    )


TABLES = (iterations, whole_calls, passes)
