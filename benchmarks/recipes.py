"""The published recipes: how often each finds the best minimum, and whether their claims hold."""

from functools import cache

import numpy as np
from skimage import data

from benchmarks import functions
from benchmarks.harness import Table, data_folder, duration
from swarmseg import minimize, read_image
from swarmseg.cluster.recipes import RECIPE_EVALS, RECIPES
from swarmseg.optimize import DPSO, PSO
from swarmseg.segmentation.comparison import REACHED, compare

K, SEEDS, NOISE = 8, 10, 0.02
IMAGES = ("cameraman", "astronaut", "orthophoto")
SETUP = f"k = {K}, {SEEDS} seeds, {RECIPE_EVALS:,} evaluations each."
NAMES = {
    "fcm, none": "plain FCM, one start",
    "fcm, restarts": "plain FCM, restarts",
    "kmeans, none": "plain k-means, one start",
    "kmeans, restarts": "plain k-means, restarts",
}


def picture(name, noisy):
    if name == "astronaut":
        pixels = data.astronaut()[::2, ::2]
    elif name == "cameraman":
        pixels = read_image(data_folder() / "classic" / "cameraman.tif").pixels
    else:
        whole = read_image(data_folder() / "aerial" / "orthophoto_cog_rgb.tif").grid[0, 0]
        top, left = (side // 2 - 128 for side in whole.shape[:2])
        pixels = np.asarray(whole[top : top + 256, left : left + 256, :3])
    noise = np.random.default_rng(0).normal(0, noisy * NOISE * 255, pixels.shape)
    return np.clip(np.rint(pixels + noise), 0, 255).astype(np.uint8)


@cache
def outcomes(name, noisy):
    """Each entrant's runs, and the best objective that anything found, by the entrant's name."""
    pixels = picture(name, noisy)
    methods = ["fcm", "kmeans", *RECIPES] + ["defcm"] * (not noisy)
    contests = [
        *compare(pixels, K, methods, ["none", "auto"], seeds=SEEDS).contests,
        *compare(pixels, K, ["kmeans"], ["pso", "dpso"], seeds=SEEDS, refine=False).contests,
    ]
    return {
        entrant.name: (runs, min(c.best for c in contests if c.objective == contest.objective))
        for contest in contests
        for entrant, runs in contest.runs.items()
    }


def gaps(runs, best):
    return np.array([run.objective / best - 1 for run in runs])


def best_minimum():
    rows = []
    for entrant, (runs, _) in outcomes(IMAGES[0], False).items():
        found = [gaps(*outcomes(name, False)[entrant]) for name in IMAGES]
        cells = [f"{(gap <= REACHED).sum()} ({gap.max():.2%})" for gap in found]
        seconds = np.median([run.seconds for run in runs])
        rows.append([NAMES.get(entrant, f"`{entrant}`"), *cells, duration(seconds)])
    return Table(
        "How often the best minimum is reached",
        f"Runs that end within {REACHED:.1%} of the best objective, and the worst run's gap. "
        f"{SETUP} Plain starts are by k-means++. The colour images are 256 x 256.",
        ["Method", *IMAGES, f"Time on {IMAGES[0]}"],
        rows,
    )


def mean_gap(runs, best):
    return round(100 * gaps(runs, best).mean(), 2)


def evaluations_to_come_near(runs, best):
    """The median; a run that never comes within 10% is charged the whole budget."""
    near = [run.history[run.history[:, 1] <= 1.1 * best, 0] for run in runs]
    return round(np.median([spent.min(initial=RECIPE_EVALS) for spent in near]))


CLAIMS = (
    ("k-means seeding speeds PSO-FCM", "kpso-fcm", "pso-fcm", evaluations_to_come_near),
    ("k-means seeding lowers the final J", "kpso-fcm", "pso-fcm", mean_gap),
    ("SFLA beats FPSO", "sfla-fcm", "fpso-fcm", mean_gap),
    ("DPSO beats PSO, both alone", "kmeans, dpso alone", "kmeans, pso alone", mean_gap),
    ("DPSOK beats PSOK", "dpsok", "psok", mean_gap),
    ("DPSOK beats PSO alone", "dpsok", "kmeans, pso alone", mean_gap),
    ("DPSOK beats k-means, one start", "dpsok", "kmeans, none", mean_gap),
    ("DPSOK beats k-means, restarts", "dpsok", "kmeans, restarts", mean_gap),
)


def claims():
    rows = []
    for claim, favourite, rival, measure in CLAIMS:
        for noisy in (False, True):
            pairs = [
                [measure(*outcomes(name, noisy)[each]) for each in (favourite, rival)]
                for name in IMAGES
            ]
            wins = sum(first < second for first, second in pairs)
            cells = [f"{first:g} / {second:g}" for first, second in pairs]
            rows.append([claim, "noisy" if noisy else "clean", *cells, f"{wins} of {len(pairs)}"])
    return Table(
        "The papers' claims",
        "The claimed winner / its rival; lower is better. The first is in evaluations to come "
        "within 10% of the best J, the others in mean per cent above the best objective. "
        f"Noise is Gaussian, with a standard deviation of {NOISE:.0%} of 255. {SETUP}",
        ["Claim", "Images", *IMAGES, "Lower on"],
        rows,
    )


def dynamic_swarm():
    swarms = {
        "`dpso`": DPSO(population=30),
        "`pso`": PSO(population=30),
        "`pso` with inertia 0.9 and pulls of 2": PSO(
            population=30, inertia=0.9, cognitive=2, social=2
        ),
    }
    cases = {functions.sphere: 10, functions.griewank: 10, functions.schaffer: 2}

    def median(swarm, function):
        boxes = [functions.shifted(function, cases[function], seed) for seed in range(30)]
        errors = [minimize(*box, swarm, 3000, seed, True).fun for seed, box in enumerate(boxes)]
        return f"{np.median(errors):.2g}"

    return Table(
        "DPSO beside PSO on functions",
        "Median error of 30 seeds on shifted functions; 30 particles, 100 iterations.",
        ["Swarm", *(f"{function.__name__.title()}, {size}-D" for function, size in cases.items())],
        [[name, *(median(swarm, f) for f in cases)] for name, swarm in swarms.items()],
    )


TABLES = (best_minimum, claims, dynamic_swarm)
