"""The worklist, search and history with 100,000 cases against 1,000."""

import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from sqlalchemy import insert, select

from core.analysis import analyze
from core.assessment import Request
from core.demo import real_retina
from core.intake.gather import read_one
from core.records import worklist
from core.records.patients import Patient
from core.records.search import parts_of
from core.records.store import Store
from core.records.tables import CaseRow, NamePartRow, PatientRow, WaitingRow
from core.runtime.library import Library

CASES_A_PATIENT = 5
ACTIONS: dict[str, Callable[[Store], object]] = {
    "The worklist": worklist.waiting,
    "The worklist of one patient": lambda store: worklist.waiting(store, text="name00077"),
    "Search by a rare name": lambda store: store.search("name00077"),
    "Search by a common name": lambda store: store.search("common"),
    "Search by ID": lambda store: store.search("P00077"),
    "A patient's history": lambda store: store.history("P00077"),
}


def filled(folder: Path, cases: int) -> Store:
    """Copies of one real case's row, all of them unsigned."""
    store = Store(folder)
    store.save(analyze(read_one([real_retina()]), Request(), Library()), Patient(patient_id="first"))
    with store.database.session(writes=True) as session:
        row = dict(session.execute(select(CaseRow.__table__)).mappings().one())
        for first in range(0, cases // CASES_A_PATIENT, 200):
            patients = [
                {
                    "key": n + 2,
                    "patient_id": f"P{n:05}",
                    "name": f"Name{n:05}, Common",
                    "search_text": f"name{n:05}, common (p{n:05})",
                    "last_saved_at": row["saved_at"] + timedelta(seconds=n),
                }
                for n in range(first, first + 200)
            ]
            own = [
                row | {"case_id": uuid.uuid4().hex, "patient_key": each["key"], "scan_sha256": str(n)}
                for each in patients
                for n in range(CASES_A_PATIENT)
            ]
            session.execute(insert(PatientRow), patients)
            parts = [
                {"patient_key": each["key"], "part": part}
                for each in patients
                for part in parts_of(each["search_text"])
            ]
            session.execute(insert(NamePartRow), parts)
            session.execute(insert(CaseRow), own)
            session.execute(
                insert(WaitingRow),
                [
                    {"case_id": each["case_id"], "modality": "fundus", "urgency": n % 6, "saved_at": each["saved_at"]}
                    for n, each in enumerate(own)
                ],
            )
    return store


def main() -> None:
    print("| Action | 1,000 cases | 100,000 cases | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        stores = [filled(Path(scratch, str(cases)), cases) for cases in (1_000, 100_000)]
        for name, action in ACTIONS.items():
            times: list[list[float]] = [[], []]
            for _ in range(31):
                for store, own in zip(stores, times, strict=True):
                    start = time.perf_counter()
                    action(store)
                    own.append((time.perf_counter() - start) * 1000)
            small, large = map(statistics.median, times)
            print(f"| {name} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
