"""`minimize` and `shortest_tour`: errors and overhead beside SciPy, pyswarms and niapy."""

import contextlib
import functools
import tempfile
import time

import numpy as np
from scipy.optimize import differential_evolution, dual_annealing

from benchmarks.functions import HALF_WIDTHS, shifted, sphere
from benchmarks.harness import Skipped, Table, data_folder, duration, timed
from swarmseg import minimize, shortest_tour
from swarmseg.optimize import DE, OPTIMIZERS, PSO
from tests.tsplib import instances

DIMENSIONS, BUDGET = 10, 20_000


@contextlib.contextmanager
def peers():
    """pyswarms writes report.log in the working folder, even when it is imported."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            yield
        except ImportError as error:
            raise Skipped(f"{error.name} is not installed; use the bench extra") from error


def swarm_of_pyswarms(bounds, particles):
    from pyswarms.single import GlobalBestPSO

    low, high = np.array(bounds, dtype=float).T
    options = {"w": 0.7298, "c1": 1.496, "c2": 1.496}
    clamp = (-0.2 * (high - low), 0.2 * (high - low))
    return GlobalBestPSO(
        particles, len(low), options, (low, high), bh_strategy="reflective", velocity_clamp=clamp
    )


def by_pyswarms(function, bounds, seed):
    np.random.seed(seed)  # noqa: NPY002  pyswarms has no other seed.
    return swarm_of_pyswarms(bounds, 40).optimize(function, BUDGET // 40, verbose=False)[0]


def by_scipy_de(function, bounds, seed):
    options = {"popsize": 40 // DIMENSIONS, "recombination": 0.3, "maxiter": BUDGET // 40 - 1}
    options.update(tol=0, polish=False, seed=seed, vectorized=True, updating="deferred")
    return differential_evolution(lambda x: function(x.T), bounds, **options).fun


def by_scipy_annealing(function, bounds, seed):
    return dual_annealing(function, bounds, maxfun=BUDGET, seed=seed).fun


def by_niapy(function, bounds, seed):
    from niapy.algorithms.modified import SelfAdaptiveDifferentialEvolution
    from niapy.problems import Problem
    from niapy.task import Task

    class Shifted(Problem):
        def _evaluate(self, x):
            return function(x)

    task = Task(Shifted(DIMENSIONS, *bounds[0]), max_evals=BUDGET)
    return SelfAdaptiveDifferentialEvolution(population_size=30, seed=seed).run(task)[1]


def by_swarmseg(function, bounds, seed, method="auto"):
    return minimize(function, bounds, method, BUDGET, seed, vectorized=True).fun


def errors(title, caption, solvers, seeds):
    def median(solve, function):
        runs = [solve(*shifted(function, DIMENSIONS, seed), seed) for seed in range(seeds)]
        return f"{np.median(runs):.2g}"

    return Table(
        title,
        f"Median error of {seeds} seeds, each with its own shift of the minimum; {DIMENSIONS} "
        f"dimensions, {BUDGET:,} evaluations. {caption}",
        ["Method", *(function.__name__.title() for function in HALF_WIDTHS)],
        [[name, *(median(solve, f) for f in HALF_WIDTHS)] for name, solve in solvers.items()],
    )


def beside_peers():
    solvers = {
        "swarmseg `auto`": by_swarmseg,
        "SciPy DE, 40 members, crossover 0.3": by_scipy_de,
        "SciPy dual annealing": by_scipy_annealing,
        "pyswarms, constricted": by_pyswarms,
        "niapy jDE": by_niapy,
    }
    caption = "SciPy's DE runs vectorised and unpolished; dual annealing keeps its L-BFGS-B."
    with peers():
        return errors("Shifted functions, beside other libraries", caption, solvers, 3)


def family():
    solvers = {f"`{name}`": functools.partial(by_swarmseg, method=name) for name in OPTIMIZERS}
    return errors("Shifted functions, every optimiser", "Default settings.", solvers, 3)


def overhead():
    bounds = [(-100, 100)] * DIMENSIONS

    def ours(method, size, generations, vectorized):
        def job():
            return minimize(sphere, bounds, method, size * generations, 0, vectorized)

        return timed(job)[0] / generations

    def scipys(**options):
        options.update(maxiter=39, tol=0, polish=False, seed=0)
        function = (lambda x: sphere(x.T)) if options.get("vectorized") else sphere
        return timed(lambda: differential_evolution(function, bounds, **options))[0] / 40

    with peers():
        swarm = swarm_of_pyswarms(bounds, 30)
        pyswarms = timed(lambda: swarm.optimize(sphere, 300, verbose=False))[0] / 300
    de = DE(population=150, final_population=150)
    pairs = {
        "`pso`, pyswarms": (ours(PSO(population=30), 30, 300, True), pyswarms),
        "`de`, SciPy's default; one point a call": (ours(de, 150, 40, False), scipys()),
        "`de`, SciPy; both vectorised": (
            ours(de, 150, 40, True),
            scipys(vectorized=True, updating="deferred"),
        ),
    }
    return Table(
        "Time per generation",
        f"Sphere in {DIMENSIONS} dimensions, its own time included; 30 particles, 150 DE members.",
        ["Methods", "swarmseg", "Peer", "Ratio"],
        [[name, duration(a), duration(b), f"{a / b:.2f}"] for name, (a, b) in pairs.items()],
    )


def tours():
    shortest_tour(np.ones((4, 4)))
    rows = []
    for name, distances, optimum in instances(data_folder()):
        start = time.perf_counter()
        gaps = [shortest_tour(distances, seed).length / optimum - 1 for seed in range(5)]
        seconds = (time.perf_counter() - start) / len(gaps)
        plain = shortest_tour(distances, method="ant-system").length / optimum - 1
        rows.append(
            [name, f"{np.median(gaps):.2%}", f"{max(gaps):.2%}", duration(seconds), f"{plain:.1%}"]
        )
    return Table(
        "Tours",
        "Length above the optimum on TSPLIB instances (Reinelt, 1991): 5 seeds of the default, "
        "and one of Ant System, which has no local search.",
        ["Instance", "Median", "Worst", "Time", "Ant System"],
        rows,
    )


TABLES = (beside_peers, family, overhead, tours)
