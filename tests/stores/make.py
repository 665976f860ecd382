"""Write a small store of drawn cases for the current database version, for later versions to open.

Run it once for each new version: python -m tests.stores.make. A store that is committed never changes.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from pydicom.uid import RLELossless

from core.analysis import ASSESS, Analysis
from core.android.measurements import stored
from core.android.timing import Sweep, run_sweep
from core.assessment import Request
from core.edits import Edits
from core.evaluation.bench import Bench
from core.evaluation.metrics import Pair
from core.evaluation.run import evaluate_all
from core.evaluation.scoring import Outcome
from core.evaluation.sources.signed import signed_cases
from core.exchange import research
from core.fundus.visit import Examination
from core.intake.files import File
from core.intake.gather import read_one
from core.jobs.queue import Queue
from core.records.accounts import Accounts, Role
from core.records.audit import trail
from core.records.database import DATABASE, VERSION
from core.records.follow_up import FollowUp, Referral, follow_up_of
from core.records.patients import Patient
from core.records.signing import Amendment, add_reading, reopened, sign
from core.records.storage import PLACE
from core.records.store import Store
from core.result import ModelUsed, Result
from core.runtime.library import MANIFEST, Library
from core.runtime.manifest import Adapter, Task
from core.simulation.phantoms import abdomen, ellipse, retina, sector
from core.steps.grey import windowed
from core.study.classifiers import Kind
from core.study.cohort import simulated
from core.study.compare import compare
from core.terms import Modality
from core.ultrasound.examination import Checklist
from tests.makers import ct_slice, encoded, frames_of, image, picture, scan_of, tissue_region

LIBRARY = Library()
PASSWORD = "only for this fixture"
FIRST = Patient(patient_id="P1", name="Phantom, Один 一", birth_date=date(1970, 1, 1), sex="other", height_cm=170)
SECOND = Patient(patient_id="P'2", weight_kg=70.5)
COHORT = replace(simulated(), name="Invented.csv", simulated=False)
COHORT = replace(COHORT, values=COHORT.values[:30], acute=COHORT.acute[:30])
SIZES = [dict(zip(COHORT.features, row, strict=True)) for row in COHORT.values[:3]]


def analysed(scan, modality, **request):
    """Past the gate, which rightly stops drawings."""
    model, request = LIBRARY.default(modality), Request(**request)
    findings, timings = ASSESS[modality](scan, model, request, lambda *_: None)
    used = ModelUsed.of(model)
    result = Result(
        source=scan.source, status="ok", modality=modality, model=used, set_aside=scan.set_aside, timings_ms=timings
    )
    return Analysis(scan, request, model, result.with_findings(findings))


def fill(store):
    slices = [
        encoded(ct_slice(abdomen(128, 12 * (z == 1)), 3 * z, StudyDate="20240102"), RLELossless) for z in range(3)
    ]
    stone = {"slice": 1, "label": "granular_stone", "box": (42, 49, 48, 56)}
    store.save(analysed(scan_of(*slices, b"A stray"), Modality.CT), FIRST, edits=Edits(boxes=[stone]))

    frame = image(sector() // 32 * 32, "US", SequenceOfUltrasoundRegions=[tissue_region(0.05, 0.04, 399, 299)])
    outline = {"frame": 0, "points": ellipse((200, 120), 110, 56, 20, points=16).round(1).tolist()}
    edits = Edits(outline=outline, callipers=[{"frame": 0, "ends": ((10, 10), (110, 10))}])
    view = analysed(scan_of(encoded(frame, RLELossless)), Modality.ULTRASOUND, view="longitudinal")
    day = store.save(view, FIRST, edits=edits, taken_on=date(2024, 2, 3)).taken_on
    store.record(FIRST.patient_id, day, Checklist(signs={"murphy": True, "fever": False}, cholecystitis=True))
    store.adopt(compare(COHORT).adopt(Kind.SVM_RBF, day))

    for patient, pixels in ((FIRST, retina()), (SECOND, retina() // 12)):
        scan = scan_of(picture(pixels, "JPEG", quality=70))
        store.save(analysed(scan, Modality.FUNDUS, eye="left"), patient, taken_on=date(2023, 5, 6))

    store.record(FIRST.patient_id, date(2023, 5, 6), Examination(signs=["earlier_laser"], absent_eyes=["right"]))

    first, second = store.history(FIRST.patient_id)[0], store.history(SECOND.patient_id)[0]
    amendment = Amendment(reopened(store, first, LIBRARY), first.request, Edits(grade=3))
    planned = FollowUp(), FollowUp(Referral.SENT, date(2023, 8, 1))
    signed = sign(store, first.case_id, "One", "Beading", amendment=amendment, follow_up=planned)
    add_reading(store, signed.case_id, "Two", "Cannot tell", "Hazy", blind=True)
    sign(store, second.case_id, "One", "Too dark", reject=True)
    research.clear(store, signed.case_id, research.shared(store, signed)[0], clean=True)
    Accounts(store.database).add("one", Role.CLINICIAN, PASSWORD, "One")
    evaluate_all(signed_cases(store, Modality.FUNDUS), ["fundus-mobilenetv2"], LIBRARY, store, lambda *_: None)
    bench = Bench(store.database)
    outcomes = [Outcome("ok", "", (Pair("3", "2", 0.5),), (0.1, 0.1, 0.5, 0.2, 0.1), {"dice": 0.5}, 9)]
    (evaluation,) = bench.evaluations()
    run = bench.run(*(key for key, _ in evaluation.runs.values()))
    bench.save(evaluation.data_set, run.model_copy(update={"outcomes": outcomes}))
    list(
        run_sweep(
            Sweep(device="host", models=["ultrasound-unet"], threads=[1], runs=1),
            LIBRARY,
            store.database,
            lambda *_: None,
        )
    )
    Queue(store.database).add(
        "evaluate", "Left waiting", {"data_set": evaluation.data_set, "models": ["fundus-mobilenetv2"]}
    )

    pictures = [File.holding(f"{z}.png", picture(windowed(abdomen(128, 8 * z), -125, 275))) for z in range(2)]
    store.save(analysed(read_one(pictures, stack=True), Modality.CT, spacing=(2, 2)), SECOND)


def contents(store):
    """All that a user can get out of a store."""
    return [
        {
            "patient": patient.model_dump(mode="json"),
            "line": case.line(),
            "model_line": case.model_result.line(),
            "request": case.request.model_dump(mode="json"),
            "edits": case.edits.model_dump(mode="json"),
            "examination": store.recorded(Examination, patient.patient_id, case.taken_on).model_dump(mode="json"),
            "checklist": store.recorded(Checklist, patient.patient_id, case.taken_on).model_dump(mode="json"),
            "classifier": [str(store.classifier()), *map(store.classifier().verdict, SIZES)],
            "follow_up": list(map(str, vars(follow_up_of(store, patient.patient_id)).values())),
            "pixel_sum": int(frames_of(store.scan(case.case_id)).sum(dtype=np.int64)),
        }
        for patient in store.search()
        for case in store.history(patient.patient_id)
    ]


def site_contents(store):
    """What belongs to no one case."""
    bench, accounts = Bench(store.database), Accounts(store.database)
    runs = [
        (bench.data_set(each.data_set), bench.run(key)) for each in bench.evaluations() for key, _ in each.runs.values()
    ]
    return {
        "runs": [[data.model_dump(mode="json"), run.model_dump(mode="json")] for data, run in runs],
        "measurements": [each.model_dump(mode="json") for each in stored(store.database)],
        "jobs": [job.order for job in Queue(store.database).jobs("evaluate")],
        "cleared": [each.case.case_id for each in research.cleared(store)],
        "audit": [list(row[1:]) for row in trail(store.database)],
        "users": [accounts.user_of(accounts.sign_in(each.name, PASSWORD)).signature for each in accounts.users()],
    }


def main():
    folder = Path(__file__).with_name(VERSION)
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        fill(store)
        (folder / "expected.json").write_text("[\n" + ",\n".join(map(json.dumps, contents(store))) + "\n]\n")
        with closing(sqlite3.connect(Path(scratch, DATABASE))) as connection:
            (folder / "database.sql").write_text("\n".join(connection.iterdump()) + "\n", "utf-8")
        (folder / "site.json").write_text(json.dumps(site_contents(store)) + "\n")
        shutil.copyfile(Path(scratch, PLACE), folder / PLACE)
        shutil.copytree(Path(scratch, "originals"), folder / "originals", copy_function=shutil.copyfile)
    adapter = Adapter(
        mean=(0,),
        deviation=(255,),
        channels_first=False,
        blue_first=True,
        layout="vector",
        outputs=(0,),
        classes=2,
        columns=(0, 1),
        gives_chances=True,
    )
    imported = {
        "task": Task.LABEL,
        "labels": ("a", "b"),
        "outputs": {"labels": (2,)},
        "adapter": adapter,
        "figures": (),
        "confusions": (),
    }
    (folder / f"label-{MANIFEST}").write_text(
        LIBRARY.default("fundus").manifest.model_copy(update=imported).model_dump_json() + "\n"
    )
    for bundle in {bundle.manifest.task: bundle for bundle in LIBRARY.bundles.values()}.values():
        manifest = bundle.manifest.model_copy(update={"figures": bundle.manifest.figures[:1]})
        (folder / f"{manifest.task}-{MANIFEST}").write_text(manifest.model_dump_json() + "\n", "utf-8")


if __name__ == "__main__":
    main()
