"""How well a grader does. Photographs that it would not grade are counted, and left out of the other figures."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..assessment import Request
from ..fundus.assess import assess, heat_map
from ..fundus.findings import FIRST_REFERABLE, FundusFindings
from ..fundus.quality import why_ungradable
from ..geometry import resize
from ..intake.scan import Scan
from ..runtime.manifest import Figure, Task
from ..runtime.model import Model
from ..simulation.retina import LESIONS, Spoiling, spoilt
from .intervals import Scorer
from .labels import LabelledSet, Row
from .metrics import area_under_roc, calibration_error, mean, quadratic_kappa

SPOILT_COPIES = 150


def measure(model: Model, data: LabelledSet, split: str) -> list[Figure]:
    score, rows = Scorer(model.variant, split), data.split(split)
    answers = answered(model, rows)
    figures = _of_health(score, answers) if model.manifest.task is Task.TREE else _of_grades(score, answers)
    figures.append(score.figure("Photographs answered", [(row.patient, row in answers) for row in rows], mean))
    # The quality check is the same for every model, so only our own method's card measures it.
    if model.manifest.task is not Task.GRADE:
        return figures
    random, some = np.random.default_rng(0), rows[:: -(-len(rows) // SPOILT_COPIES)]
    for how in Spoiling:
        copies = ((row.patient, Scan.of(spoilt(random, row.scan().frame(), how))) for row in some)
        stopped = [(patient, bool(why_ungradable(model.manifest.pipeline.prepare(scan)))) for patient, scan in copies]
        figures.append(score.figure(f"{how.capitalize()} copies not graded", stopped, mean, "synthetic"))
    lesions = data.beside("lesions/labels.csv")
    if lesions and "lesions" in model.manifest.outputs:
        peaks = [(row.patient, _peak_is_on_lesion(model, row)) for row in lesions.split(split)]
        figures.append(score.figure("Heat map's peak on a lesion", peaks, mean))
    return figures


def answered(model: Model, rows: Sequence[Row]) -> dict[Row, FundusFindings]:
    found = {row: assess(row.scan(), model, Request(), lambda *_: None)[0] for row in rows}
    return {row: findings for row, findings in found.items() if not findings.reason}


def kappa(score: Scorer, name: str, answers: Mapping[Row, FundusFindings], source: str | None = None) -> Figure:
    cases = [
        (row.patient, (row.grade, each.grade or 0)) for row, each in answers.items() if source in (None, row["source"])
    ]
    return score.figure(name, cases, quadratic_kappa)


def _of_grades(score: Scorer, answers: Mapping[Row, FundusFindings]) -> list[Figure]:
    def referred_rightly(name: str, *grades: int) -> Figure:
        chosen = [(row, each.referable) for row, each in answers.items() if row.grade in grades]
        return score.figure(
            name, [(row.patient, given == (row.grade >= FIRST_REFERABLE)) for row, given in chosen], mean
        )

    chances = [
        (row.patient, (row.grade >= FIRST_REFERABLE, each.referable_probability or 0)) for row, each in answers.items()
    ]
    sources = sorted({row["source"] for row in answers} - {""})
    return [
        kappa(score, "Quadratic kappa", answers),
        *(kappa(score, f"Quadratic kappa, {source}", answers, source) for source in sources),
        score.figure("Accuracy", [(row.patient, row.grade == each.grade) for row, each in answers.items()], mean),
        referred_rightly("Referable: sensitivity", 2, 3, 4),
        referred_rightly("Referable: specificity", 0, 1),
        score.figure("Referable: AUC", chances, area_under_roc),
        score.figure("Referable: calibration error", chances, calibration_error),
        referred_rightly("Grade 3 referred", 3),
        referred_rightly("Grade 4 referred", 4),
    ]


def _of_health(score: Scorer, answers: Mapping[Row, FundusFindings]) -> list[Figure]:
    """Any grade above 0 is unhealthy."""

    def right(name: str, *grades: int) -> Figure:
        cases = [
            (row.patient, each.healthy == (row.grade == 0)) for row, each in answers.items() if row.grade in grades
        ]
        return score.figure(f"Healthy or not: {name}", cases, mean)

    return [right("accuracy", 0, 1, 2, 3, 4), right("sensitivity", 1, 2, 3, 4), right("specificity", 0)]


def _peak_is_on_lesion(model: Model, row: Row) -> bool:
    """Whether the hottest cell of the map holds any pixel that the graders marked."""
    run = model.run(row.scan())
    heat, picture = heat_map(run), run.prepared.picture
    assert heat is not None
    marked = np.isin(picture.placement.sample(row.mask(), picture.width, picture.height), LESIONS)
    return bool(resize(marked.astype(np.float32), *heat.shape[::-1]).flat[heat.argmax()] > 0)
