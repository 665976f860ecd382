"""The worker that the dashboard starts for one kind of job. It is no command of `triscope`."""

import os
import sys
import threading
from functools import partial
from importlib import import_module

from ..jobs.queue import Queue
from ..jobs.worker import work
from ..logs import hide_values
from ..records.store import Store
from ..settings import home

MODULES = {"evaluate": "..evaluation.run", "time": "..android.timing", "intake": "..jobs.inbox"}
"""Where each kind's `do_job` is."""
NICENESS = 5


def main(kind: str) -> None:
    def end_with_the_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=end_with_the_server, daemon=True).start()
    # A timing must not make way for anything.
    if hasattr(os, "nice") and kind != "time":
        os.nice(NICENESS)
    hide_values()
    store = Store(home())
    work(Queue(store.database), kind, partial(import_module(MODULES[kind], __package__).do_job, store))


if __name__ == "__main__":
    main(sys.argv[1])
