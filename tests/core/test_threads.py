import threading
import time

import pytest

from swarmseg.core.threads import thread_imap, thread_map


@pytest.fixture(autouse=True, params=[2, 5])
def threads(request, monkeypatch):
    monkeypatch.setenv("SWARMSEG_THREADS", str(request.param))
    return request.param


def test_outcomes_keep_their_order():
    def slow_at_first(number):
        time.sleep(0.002 * (number < 3))
        return number**2

    assert thread_map(slow_at_first, range(40)) == [number**2 for number in range(40)]


def test_the_caller_is_one_of_the_threads(threads):
    together = threading.Barrier(threads, timeout=30)

    def meet(_):
        together.wait()
        return threading.get_ident()

    seen = thread_map(meet, range(threads))
    assert len(set(seen)) == threads
    assert threading.get_ident() in seen


def test_a_map_inside_a_map_stays_on_its_thread():
    def inner(_):
        return set(thread_map(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}

    assert all(thread_map(inner, range(9)))


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_the_first_error_wins_and_ends_the_map(kind, threads):
    started = []

    def fail(number):
        started.append(number)
        time.sleep(0.02 * (number == 0))
        raise kind(number)

    with pytest.raises(kind, match=r"^0$"):
        thread_map(fail, range(100))
    assert len(started) <= threads


def test_a_map_that_is_dropped_starts_no_more_jobs(threads):
    started, go = [], threading.Event()

    def job(number):
        started.append(number)
        if number and threading.current_thread() is not threading.main_thread():
            go.wait(30)
        time.sleep(0.005)

    outcomes = thread_imap(job, range(1000))
    next(outcomes)
    outcomes.close()
    go.set()
    time.sleep(0.05)
    count = len(started)
    time.sleep(0.05)
    assert len(started) == count < 1000
