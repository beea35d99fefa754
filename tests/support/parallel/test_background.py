import threading

import pytest

from fmacontract.support.parallel.background import mapped_ahead


def test_results_come_in_order_and_an_error_in_its_turn():
    results = mapped_ahead(lambda number: 6 // number, [1, 2, 0, 3])
    assert [next(results), next(results)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_work_stops_when_its_results_are_dropped_unread():
    started, dropped, done = threading.Event(), threading.Event(), []

    def work(task):
        done.append((task, threading.current_thread()))
        started.set()
        dropped.wait()

    results = mapped_ahead(work, [1, 2, 3])
    started.wait()
    del results
    dropped.set()
    done[0][1].join()
    assert len(done) == 1
