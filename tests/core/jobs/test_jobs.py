import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from core.errors import TriscopeError
from core.jobs import queue as queueing
from core.jobs.queue import CRASHED, MOST_CRASHES, Queue, State
from core.jobs.worker import UNEXPECTED, work
from core.records.database import Database


@pytest.fixture
def queue(home):
    return Queue(Database(home))


def test_many_workers_do_each_job_once(queue, home):
    for number in [*range(30), 7]:
        queue.add("sum", "", {"number": number})
    done = []
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: work(Queue(Database(home)), "sum", lambda order, _: done.append(order["number"])), range(4)
            )
        )
    assert (sorted(done), queue.jobs("sum"), queue.unattended()) == (list(range(30)), [], set())


def test_a_dead_workers_job_is_taken_up_but_not_for_ever(queue, monkeypatch):
    queue.add("sum", "", {})
    held = queue.claim("sum")
    assert queue.claim("sum") is None
    monkeypatch.setattr(queueing, "LEASE", timedelta(seconds=-1))
    assert queue.renew(held, 4, 9)
    assert [queue.claim("sum").done for _ in range(MOST_CRASHES - 1)] == [4] * (MOST_CRASHES - 1)
    assert not queue.renew(held, 5, 9)
    assert queue.claim("sum") is None
    assert [(job.state, job.message) for job in queue.jobs("sum")] == [(State.FAILED, CRASHED)]


def test_cancel_stops_a_job_and_it_can_go_on(queue):
    job = queue.add("sum", "", {})

    def endless(_order, report):
        queue.cancel(job.key)
        for step in range(2000):
            report(step, 2000)
            time.sleep(0.01)
        raise AssertionError

    work(queue, "sum", endless)
    assert queue.jobs("sum")[0].state is State.CANCELLED
    queue.resume(job.key)
    work(queue, "sum", lambda *_: None)
    assert queue.jobs("sum") == []


def test_a_failure_is_kept_and_the_next_job_runs(queue):
    def fail(order, _report):
        raise TriscopeError("No room.") if order["known"] else KeyError("a secret")

    for known in (True, False):
        queue.add("sum", "", {"known": known})
    work(queue, "sum", fail)
    assert [job.message for job in queue.jobs("sum")] == ["No room.", UNEXPECTED]
