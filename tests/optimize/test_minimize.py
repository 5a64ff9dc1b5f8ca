import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import Bounds

from swarmseg import UsageError, minimize
from swarmseg.optimize import OPTIMIZERS, PSO

BOX = [(-5, 5)] * 2


def bowl(x, bottom=1.0):
    return ((x - bottom) ** 2).sum(axis=-1)


def test_plain_and_vectorised_functions_give_one_run():
    plain, batched = (minimize(bowl, BOX, max_evals=500, vectorized=v) for v in (False, True))
    assert np.array_equal(plain.history, batched.history)


def test_scipys_bounds_args_and_options():
    result = minimize(bowl, Bounds([-5, -5], 5), "PSO", 2000, args=(3,), options={"population": 7})
    np.testing.assert_allclose(result.x, 3, atol=1e-6)
    assert result.history[0, 0] == 7


@pytest.mark.parametrize("method", ["auto", *OPTIMIZERS])
def test_x0_is_evaluated_first(method):
    assert minimize(bowl, BOX, method, 1, x0=[1, 1]).fun == 0


def test_callbacks_see_the_best_and_can_stop():
    points = []
    result = minimize(bowl, BOX, max_evals=200, callback=points.append)
    assert result.success and [bowl(x) for x in points] == result.history[:, 1].tolist()

    def enough(intermediate_result):
        if intermediate_result.nit == 3:
            raise StopIteration

    stopped = minimize(bowl, BOX, callback=enough)
    assert stopped.nit == 3 and not stopped.success
    assert minimize(bowl, BOX, callback=lambda x: True).nit == 1


def test_a_function_may_spoil_its_argument():
    def spoiling(x):
        x -= 1
        return np.array([x @ x])

    np.testing.assert_allclose(minimize(spoiling, BOX, max_evals=1500).x, 1, atol=1e-4)


def test_a_users_optimiser_is_clipped_and_may_finish():
    class Two:
        def run(self, search):
            yield [[9, 9], [np.nan, 0]]

    seen = []
    result = minimize(lambda x: seen.append(x.tolist()) or bowl(x), BOX, Two())
    assert seen == [[5, 5], [-5, 0]] and result.success and "finished" in result.message


class Flat:
    def run(self, search):
        yield search.lower


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, 1)}, "pair"),
        ({"bounds": []}, "pair"),
        ({"bounds": [(0, 1), (2,)]}, "pair"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(0, 1), (3, 2)]}, r"bounds\[1\]"),
        ({"x0": [9, 0]}, "x0"),
        ({"x0": [0]}, "x0"),
        ({"max_evals": 0}, "max_evals"),
        ({"seed": -1}, "seed"),
        ({"method": "bfgs"}, "auto, pso"),
        ({"method": PSO}, r"PSO\(\)"),
        ({"method": Flat()}, "must yield"),
        ({"method": PSO(), "options": {"population": 3}}, "its own settings"),
        ({"method": "pso", "options": {"w": 1}}, "inertia"),
        ({"func": lambda x: None}, "one real number"),
        ({"func": lambda x: x}, "one real number"),
        ({"func": np.sum, "vectorized": True}, "one real number"),
        ({"func": 3}, "functions"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        minimize(**{"func": bowl, "bounds": BOX, **options})


def test_nothing_global_changes_and_nothing_heavy_loads(tmp_path):
    script = """
import logging, multiprocessing, os, pickle, random, sys
import numpy as np

def state():
    logs = logging.root.handlers[:], logging.root.level
    start = multiprocessing.get_start_method(allow_none=True)
    numbers = pickle.dumps((random.getstate(), np.random.get_state()))
    return logs, start, numbers, os.getcwd(), os.listdir(), np.geterr()

before = state()
import swarmseg
for method in ["auto", *swarmseg.optimize.OPTIMIZERS]:
    swarmseg.minimize(sum, [(0, 1)] * 2, method, 100)
assert state() == before
assert not {"numba", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
