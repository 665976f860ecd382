"""A day's files, analysed in the background and put on the worklist."""

import json
import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..analysis import Analysis, attempt_all, gatherer
from ..assessment import Request
from ..errors import TriscopeError
from ..executor import executor_at
from ..intake.files import File
from ..records.cases import UNFILED
from ..records.patients import Patient
from ..records.store import OtherPatientError, Store
from ..runtime.library import Library
from ..site import site_settings
from .queue import Queue

JOB = "intake"
INBOX, NAMES = "inbox", "names.json"
MOST_NAMED = 20
UNCLAIMED_SECONDS = 600


def receive(store: Store, files: Iterable[File]) -> dict[str, Any]:
    """The job's order, once the files are on the disk. They are stored by number: a name is only text."""
    folder, names = store.folder / INBOX / uuid.uuid4().hex, []
    with store.database.explained():
        try:
            folder.mkdir(mode=0o700, parents=True)
            for number, file in enumerate(files):
                with file.open() as source, (folder / str(number)).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                names.append(file.name)
            (folder / NAMES).write_text(json.dumps(names), "utf-8")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return {"folder": folder.name, "actor": store.actor}


def do_job(store: Store, order: dict[str, Any], report: Callable[[int, int, str], None]) -> None:
    """A scan that is stored already is passed over, so the job can be taken up again, and files can come twice."""
    folder, library, store = store.folder / INBOX / order["folder"], Library(), store.acting(order["actor"])
    if not folder.exists():
        return
    files = [
        File.at(folder / str(number), name) for number, name in enumerate(json.loads((folder / NAMES).read_bytes()))
    ]
    cases, refused = list(gatherer(library).files(files, "The upload")), []
    with executor_at(site_settings().scheduler) as executor:
        for done, outcome in enumerate(attempt_all(cases, Request(), library, executor=executor), 1):
            if not isinstance(outcome, Analysis):
                refused.append(f"{outcome.source}: {outcome.reason}")
            elif not store.has_scan(outcome.scan):
                _file(store, outcome)
            report(done, len(cases), "")
    shutil.rmtree(folder)
    if refused:
        more = f" And {len(refused) - MOST_NAMED} more." * (len(refused) > MOST_NAMED)
        raise TriscopeError(f"{len(refused)} of {len(cases)} were refused. {' '.join(refused[:MOST_NAMED])}{more}")


def tidy(store: Store, queue: Queue) -> None:
    """Remove the files of jobs that were dismissed. A folder that is still being filled has no job yet."""
    wanted = {job.order["folder"] for job in queue.jobs(JOB)}
    for folder in (store.folder / INBOX).glob("*"):
        if folder.name not in wanted and _is_old(folder):
            shutil.rmtree(folder, ignore_errors=True)


def _is_old(folder: Path) -> bool:
    try:
        return time.time() - folder.stat().st_mtime > (60 if (folder / NAMES).exists() else UNCLAIMED_SECONDS)
    except FileNotFoundError:
        return False


def _file(store: Store, analysis: Analysis) -> None:
    """Under the patient whom the scan names. If that is nobody, or contradicts the record, a clinician decides."""
    identity = analysis.scan.identity
    try:
        patient = Patient.of(identity) if identity and identity.patient_id else None
    except TriscopeError:
        patient = None
    if patient:
        with suppress(OtherPatientError):
            store.save(analysis, patient)
            return
    store.save(analysis, Patient(patient_id=UNFILED), confirmed=True)
