import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from swarmseg.core.threads import one_blas_thread, thread_imap, thread_map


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


def test_the_first_error_wins_and_ends_the_map(threads):
    started = []

    def fail(number):
        started.append(number)
        time.sleep(0.02 * (number == 0))
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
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


def test_an_interrupt_does_not_wait_for_other_threads(threads):
    together, go, ended = threading.Barrier(threads, timeout=30), threading.Event(), []

    def job(number):
        together.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        ended.append(go.wait(30))

    with pytest.raises(KeyboardInterrupt):
        thread_map(job, range(threads))
    assert not ended
    go.set()


def test_blas_gets_its_threads_back_when_the_last_user_leaves():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in counts()
        second.__exit__(None, None, None)
        assert counts() == before
