"""Workers: one process for each kind of job, so that long work slows no page and a crash takes nothing with it."""

import logging
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..errors import TriscopeError
from ..settings import own_process
from .queue import Job, Queue

BEAT_SECONDS, LOOK_SECONDS = 0.4, 2
UNEXPECTED = "It failed unexpectedly. The server's log says where."


class CancelledError(Exception):
    """Raised in a job when it next reports."""


class Reporter:
    """A job tells it how far it has come. It keeps the lease alive, and stops the job when that is lost."""

    def __init__(self, queue: Queue, job: Job) -> None:
        self._queue, self._job = queue, job
        self._latest = (job.done, job.total, "")
        self.ended = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def __call__(self, done: int, total: int, message: str = "") -> None:
        if self.ended.is_set():
            raise CancelledError
        self._latest = (done, total, message)

    def _beat(self) -> None:
        while not self.ended.wait(BEAT_SECONDS):
            with suppress(TriscopeError):
                if not self._queue.renew(self._job, *self._latest):
                    self.ended.set()


def work(queue: Queue, kind: str, do: Callable[[dict[str, Any], Reporter], object]) -> None:
    """Until no job of the kind is left."""
    while job := queue.claim(kind):
        report = Reporter(queue, job)
        try:
            do(job.order, report)
            queue.finish(job)
        except CancelledError:
            pass
        except TriscopeError as error:
            queue.finish(job, str(error))
        except Exception:
            logging.getLogger(__name__).exception("A job failed")
            queue.finish(job, UNEXPECTED)
        finally:
            report.ended.set()


class Foreman:
    """Starts a worker whenever a job has none. A worker ends with this process: it watches its standard input."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._workers: dict[str, subprocess.Popen[bytes]] = {}
        self._wake = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def add(self, kind: str, title: str, order: dict[str, Any]) -> Job:
        job = self.queue.add(kind, title, order)
        self._wake.set()
        return job

    def _watch(self) -> None:
        while True:
            self._workers = {kind: worker for kind, worker in self._workers.items() if worker.poll() is None}
            with suppress(TriscopeError):
                for kind in self.queue.unattended() - self._workers.keys():
                    self._workers[kind] = own_process("cli.work", kind, stdin=subprocess.PIPE)
            self._wake.wait(LOOK_SECONDS)
            self._wake.clear()
