"""K-means and Gaussian mixtures beside their peers, and the global search beside plain restarts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from skimage import data as pictures
from skimage.util import view_as_windows
from sklearn import cluster, datasets, mixture

import swarmseg as ss
from benchmarks import bsds
from benchmarks.harness import Table, data_folder, duration, timed
from benchmarks.segment import cost, faiss
from swarmseg.optimize.driver import Search, Steps


@cache
def six_megapixels() -> np.ndarray:
    """Forty Berkeley photographs, side by side."""
    parts = [bsds.photograph(name) for name in bsds.names()[:40]]
    parts = [part if part.shape[0] < part.shape[1] else part.swapaxes(0, 1) for part in parts]
    return np.vstack([np.hstack(parts[row : row + 5]) for row in range(0, 40, 5)])


def photograph() -> np.ndarray:
    return bsds.photograph(bsds.names()[20])


def indian_pines() -> np.ndarray:
    return np.load(data_folder() / "aerial" / "indian_pines.npz")["cube"].astype(np.float32)


def patches(count: int, height: int, width: int, bands: slice = slice(None)) -> np.ndarray:
    """Patches of ten Berkeley photographs, one a row."""
    rng, found = np.random.default_rng(0), []
    for name in bsds.names()[::10]:
        picture = bsds.photograph(name)[..., bands]
        windows = view_as_windows(picture, (height, width, picture.shape[2]))[:, :, 0]
        found.append(windows[*rng.integers(windows.shape[:2], size=(count // 10, 2)).T])
    return np.reshape(found, (count, -1)).astype(np.float32)


def blobs(count: int, features: int, spread: float) -> np.ndarray:
    made = datasets.make_blobs(count, features, centers=50, cluster_std=spread, random_state=0)
    return made[0].astype(np.float32)


def _rows(values: np.ndarray) -> np.ndarray:
    points = values.reshape(-1, values.shape[-1])
    return points if points.dtype.kind == "f" else points.astype(np.float32)


def _time(job: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Once if it is slow, and otherwise often enough for a steady median."""
    seconds, value = timed(job, 1, warm=False)
    return (seconds, value) if seconds > 1 else timed(job, 3 if seconds > 0.05 else 21, warm=False)


def _ours(values: np.ndarray, k: int, effort: str) -> np.ndarray:
    """Centres, having labelled too: by `segment` for an image, and by `KMeans` for a table."""
    if values.ndim == 2:
        return ss.KMeans(k, effort=effort).fit(values).cluster_centers_
    result = ss.segment(values, k, "kmeans", channel_axis=-1, effort=effort)
    assert result.labels.size
    return result.centers


def _beside(job: str, values: np.ndarray, k: int, effort: str, peer: Callable) -> list[str]:
    points = _rows(values)
    _ours(values, k, effort)
    ours, our_centers = _time(partial(_ours, values, k, effort))
    theirs, their_centers = _time(partial(peer, values if peer is libimagequant else points, k))
    excess = cost(points, their_centers) / cost(points, our_centers) - 1
    return [job, str(k), duration(ours), duration(theirs), f"{theirs / ours:.2f}", f"{excess:+.2%}"]


def scikit_learn(points: np.ndarray, k: int) -> np.ndarray:
    return cluster.KMeans(k, random_state=0).fit(points).cluster_centers_


def libimagequant(picture: np.ndarray, k: int) -> np.ndarray:
    from imagequant import quantize_raw_rgba_bytes
    from PIL import Image

    rgba = Image.fromarray(picture).convert("RGBA")
    palette = quantize_raw_rgba_bytes(rgba.tobytes(), *rgba.size, 0.0, k)[1]
    return np.reshape(palette, (-1, 4))[:k, :3]


_COLUMNS = ["Input", "k", "Ours", "Peer", "Peer / ours", "Peer's error above ours"]


def kmeans() -> Table:
    jobs = [
        ("Indian Pines, 200 bands", indian_pines(), 16),
        ("100,000 x 32, patches", patches(100_000, 4, 8, slice(1, 2)), 32),
        ("100,000 x 32, blobs", blobs(100_000, 32, 8), 50),
        ("20,000 x 384, patches", patches(20_000, 8, 16), 20),
        ("20,000 x 384, blobs", blobs(20_000, 384, 25), 50),
        ("Photograph, 481 x 321", photograph(), 128),
        ("Iris", datasets.load_iris().data, 3),
        ("Digits", datasets.load_digits().data, 10),
        ("64 x 64 picture, as a table", _rows(pictures.astronaut()[::8, ::8]), 5),
        ("64 x 64 picture", pictures.astronaut()[::8, ::8].copy(), 5),
    ]
    return Table(
        "K-means beside scikit-learn",
        "Both at default settings, with labels. Images go to `segment`, and tables to `KMeans`.",
        _COLUMNS,
        [_beside(*job, "normal", scikit_learn) for job in jobs],
    )


def fast() -> Table:
    colours = [("481 x 321", photograph()), ("6 megapixels", six_megapixels())]
    peers = {"faiss": faiss, "libimagequant": libimagequant}
    rows = [
        _beside(f"{job}; {name}", picture, k, "fast", peer)
        for job, picture in colours
        for name, peer in peers.items()
        for k in (16, 256)
    ]
    bands = {"Indian Pines": indian_pines(), "Indian Pines, as a table": _rows(indian_pines())}
    rows += [
        _beside(f"{job}; faiss", values, k, "fast", faiss)
        for job, values in bands.items()
        for k in (8, 16, 64)
    ]
    return Table(
        "Fast k-means beside faiss and libimagequant",
        '`effort="fast"`. faiss trains and assigns; libimagequant quantises without dithering, and '
        "minimises a perceptual error, not the one that is shown.",
        _COLUMNS,
        rows,
    )


def scaling() -> Table:
    def seconds(picture: np.ndarray, k: int, method: str, m: float | None = None) -> float:
        ss.segment(picture[::8, ::8], min(k, 32), method, m=m)
        return _time(lambda: ss.segment(picture, k, method, m=m).labels)[0]

    large = partial(seconds, six_megapixels())
    pairs = {
        "`fcm`, k = 5: m = 1.7, and m = 2": (large(5, "fcm", 1.7), large(5, "fcm", 2)),
        "`kmeans`: k = 1,024, and k = 128": (large(1024, "kmeans"), large(128, "kmeans")),
        "`fcm`: k = 1,024, and k = 128": (large(1024, "fcm"), large(128, "fcm")),
    }
    return Table(
        "The cost of the fuzzifier and of many classes",
        "`segment` with labels, on a 6-megapixel mosaic of photographs.",
        ["Runs", "First", "Second", "First / second"],
        [[name, duration(a), duration(b), f"{a / b:.2f}"] for name, (a, b) in pairs.items()],
    )


class Restarts:
    """No search at all: each candidate is a fresh start, refined as any optimiser's are."""

    def run(self, search: Search) -> Steps:
        while True:
            yield search.starts(8)


def _gaps(ks: tuple[int, ...], count: int) -> Table:
    step = 100 // count
    photographs = [_rows(bsds.photograph(name)) for name in bsds.names()[3 % step :: step][:count]]
    runs: dict[str, tuple[dict[str, Any], range]] = {
        "Ours": ({}, range(4)),
        "Restarts": ({"optimizer": Restarts()}, range(4)),
        "Fast": ({"effort": "fast"}, range(4)),
        "Thorough": ({"effort": "thorough"}, range(2)),
    }
    rows = []
    for k in ks:
        excesses = []
        for points in photographs:
            errors = [
                [ss.KMeans(k, random_state=seed, **options).fit(points).inertia_ for seed in seeds]
                for options, seeds in runs.values()
            ]
            excesses.append([np.mean(each) / min(map(min, errors)) - 1 for each in errors])
        gaps = np.mean(excesses, axis=0)
        rows.append([k, *(f"{gap:.3%}" for gap in gaps), f"{gaps[0] / gaps[1]:.2f}"])
    return Table(
        f"The search beside plain restarts, k = {', '.join(map(str, ks))}",
        f"Mean excess over the best known k-means error, on {len(photographs)} Berkeley "
        "photographs. Restarts have the same summary, local steps, relocation and polish, "
        "and at least as many evaluations. Four seeds each, and two for thorough; the best is the "
        "lowest of all those runs.",
        ["k", *runs, "Ours / restarts"],
        rows,
    )


def restarts_few() -> Table:
    return _gaps((8, 16), 25)


def restarts() -> Table:
    return _gaps((32,), 50)


def restarts_many() -> Table:
    return _gaps((64, 128, 256), 3)


def _mixtures(inputs: dict[str, np.ndarray], k: int) -> list[list[object]]:
    rows = []
    for name, values in inputs.items():
        points = _rows(values).astype(float)
        ours, fitted = timed(partial(ss.GaussianMixture(k).fit, points), 3)
        peer = mixture.GaussianMixture(k, reg_covar=1 / 12, n_init=10, random_state=0)
        theirs, _ = timed(partial(peer.fit, points), 1, warm=False)
        gain = f"{fitted.score(points) - peer.score(points):+.4f}"
        rows.append([name, k, duration(ours), duration(theirs), f"{theirs / ours:.0f}", gain])
    return rows


def mixtures() -> Table:
    inputs = {f"Photograph {name}": bsds.photograph(name) for name in bsds.names()[::20]}
    inputs["Landsat 5"] = np.asarray(ss.read_image(data_folder() / "scenes/landsat5.tif").pixels)
    return Table(
        "Gaussian mixtures beside scikit-learn",
        "Full covariances on every pixel. scikit-learn has `n_init=10`, and our variance floor of "
        "1/12. The last column is our mean log likelihood less its own.",
        [*_COLUMNS[:-1], "Likelihood gained"],
        _mixtures(inputs, 4) + _mixtures(inputs, 8),
    )


TABLES = (kmeans, fast, scaling, restarts_few, restarts, restarts_many, mixtures)
