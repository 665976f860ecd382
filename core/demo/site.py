"""Filling the demo's site. Every image goes through the gate and the models as any other would."""

import shutil
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from ..analysis import analyze
from ..android.health import HOST
from ..android.timing import Sweep, run_sweep
from ..assessment import Request, square_pixels
from ..errors import TriscopeError
from ..evaluation.data_set import DataSet
from ..evaluation.run import evaluate_all
from ..evaluation.sources.opening import open_data_set
from ..intake.files import File
from ..intake.gather import read_one
from ..intake.scan import Scan
from ..records.cases import Case
from ..records.follow_up import follow_up_of, suggested
from ..records.patients import Patient
from ..records.signing import sign
from ..records.store import Store
from ..runtime.library import Library
from ..settings import SHIPPED_MODELS, local_day
from ..terms import Eye, Modality, View
from ..ultrasound.examination import Checklist, Sign
from . import MARK, images, real_retina

SIGNER = "Example signature (no clinician)"
EYES = Patient(patient_id="EXAMPLE-1", name="Example: one real retina, mirrored and with drawn lesions")
STONE = Patient(patient_id="EXAMPLE-2", name="Example: CT phantom with a growing stone")
SWELLING = Patient(patient_id="EXAMPLE-3", name="Example: ultrasound phantom that distends")
DARK = Patient(patient_id="EXAMPLE-4", name="Example: the real retina, darkened")
MOST_EVALUATED = 150
Tell = Callable[[str], None]


def prepare(folder: Path, tell: Tell, *, reset: bool = False) -> None:
    """The mark is written last, so a demo that was broken off is made again."""
    if (folder / MARK).exists() and not reset:
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    store, library = Store(folder).acting("demo"), Library(SHIPPED_MODELS)
    tell("Analysing the example patients")
    _patients(store, library)
    tell("Evaluating on phantoms")
    _evaluate(store, library, _phantom_set(folder / "phantoms"), Modality.ULTRASOUND)
    tell("Timing the models on this computer")
    sweep = Sweep(device=HOST, models=[library.default(each).name for each in Modality], threads=[1], runs=10)
    list(run_sweep(sweep, library, store.database, lambda *_: None))
    (folder / MARK).touch()


def add_data(store: Store, folder: Path, tell: Tell) -> None:
    """Labelled sets in `fundus`, `ct` and `ultrasound`: some of each is evaluated, and one case is filed."""
    library = Library(SHIPPED_MODELS)
    tables = {each: path for each in Modality if (path := folder / each / "labels.csv").is_file()}
    if not tables:
        raise TriscopeError(f"{folder} has no fundus/labels.csv, ct/labels.csv or ultrasound/labels.csv.")
    for modality, path in tables.items():
        tell(f"Evaluating on {path}")
        data = open_data_set(path)
        data = data.only("test") if "test" in data.splits else data
        owners = list(dict.fromkeys(each.owner for each in data.examples))
        kept = set(owners[:: -(-len(data.examples) // MOST_EVALUATED)])
        some = tuple(each for each in data.examples if each.owner in kept)
        data = data.model_copy(
            update={"examples": some, "name": data.name + ", some patients" * (len(kept) < len(owners))}
        )
        _evaluate(store, library, data, modality)
        own = [each for each in some if each.owner == some[0].owner]
        own = sorted(own, key=lambda each: each.slice) if own[0].series else own[:1]
        scan = read_one([File.at(Path(data.folder, each.file)) for each in own], stack=len(own) > 1)
        patient = Patient(patient_id=f"EXAMPLE-{modality.upper()}", name=f"Example: a case from {data.name}"[:200])
        save_example(store, library, scan, patient, own[0].mm_per_pixel)


def save_example(store: Store, library: Library, scan: Scan, patient: Patient, mm_per_pixel: float | None) -> None:
    if not store.has_scan(scan):
        request = Request(spacing=square_pixels(mm_per_pixel) if mm_per_pixel else None)
        store.save(analyze(scan, request, library), patient, confirmed=True)


def _patients(store: Store, library: Library) -> None:
    today = local_day()

    def save(patient: Patient, day: date, files: Sequence[File], **said: Eye | View) -> Case:
        return store.save(analyze(read_one(files), Request.model_validate(said), library), patient, taken_on=day)

    for days_ago, lesions, stone_mm, width_mm in ((730, 0, 7, 24), (365, 9, 11, 29), (0, 45, 15, 43)):
        day = today - timedelta(days_ago)
        left = images.altered_retina(f"Altered retina {day}.jpg", lesions=lesions) if lesions else real_retina()
        right = images.altered_retina(
            f"Mirrored retina {day}.jpg", mirrored=True, lesions=lesions // 4, light=1 - days_ago / 9000
        )
        sizes = {View.LONGITUDINAL: (1.9 * width_mm, width_mm), View.TRANSVERSE: (1.1 * width_mm, width_mm)}
        cases = [
            save(EYES, day, [left], eye=Eye.LEFT),
            save(EYES, day, [right], eye=Eye.RIGHT),
            save(STONE, day, images.ct_series(f"CT phantom {day}", stone_mm)),
            *(
                save(SWELLING, day, [images.ultrasound(f"Phantom {view} {day}.dcm", *each)[0]], view=view)
                for view, each in sizes.items()
            ),
        ]
        for case in cases if days_ago else ():
            planned = follow_up_of(store, case.patient_id), suggested(store, case, store.history(case.patient_id))
            sign(store, case.case_id, SIGNER, follow_up=planned)
    store.record(SWELLING.patient_id, today, Checklist(signs={Sign.MURPHY: True, Sign.FEVER: True}, fasted=True))
    for days_ago, light in ((400, 0.8), (0, 0.12)):
        case = save(
            DARK,
            today - timedelta(days_ago),
            [images.altered_retina(f"Dark retina {light}.jpg", light=light)],
            eye=Eye.LEFT,
        )
        if days_ago:
            sign(store, case.case_id, SIGNER)


def _phantom_set(folder: Path) -> DataSet:
    folder.mkdir()
    random, rows = np.random.default_rng(0), ["file,mask,patient,size"]
    for number in range(24):
        short_mm = random.uniform(5, 42) * (number % 4 > 0)
        file, mask = images.ultrasound(
            f"{number}.dcm", short_mm * random.uniform(1, 2), short_mm, random.uniform(-60, 60)
        )
        (folder / file.name).write_bytes(file.read())
        (folder / f"{number}.png").write_bytes(images.picture("mask.png", mask).read())
        rows.append(
            f"{file.name},{number}.png,phantom "
            f"{number},{'none' if not short_mm else 'narrow' if short_mm < 20 else 'wide'}"
        )
    (folder / "labels.csv").write_text("\n".join(rows), "utf-8")
    warning = "These images are synthetic. The figures show how the page works, and say nothing about patients."
    return open_data_set(folder / "labels.csv").model_copy(
        update={"name": "Drawn ultrasound phantoms", "warnings": (warning,)}
    )


def _evaluate(store: Store, library: Library, data: DataSet, modality: Modality) -> None:
    evaluate_all(data, library.names(modality)[:2], library, store, lambda *_: None)
