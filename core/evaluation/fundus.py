"""How well a grader does. Photographs that it would not grade are counted, and left out of the other figures."""

import numpy as np

from ..assessment import Request
from ..fundus.assess import assess, heat_map
from ..fundus.findings import FIRST_REFERABLE
from ..geometry import resize
from ..intake.scan import Scan
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..simulation.retina import LESIONS, Spoiling, spoilt
from .labels import LabelledSet, Row
from .metrics import Scorer, mean, quadratic_kappa

SPOILT_COPIES = 150


def measure(model: Model, data: LabelledSet, split: str) -> list[Figure]:
    def grade(scan: Scan) -> int | None:
        return assess(scan, model, Request(), lambda *_: None)[0].grade

    score, rows = Scorer(model.variant, split), data.split(split)
    answers = [(row, grade(row.scan())) for row in rows]
    graded = [(row, given) for row, given in answers if given is not None]

    def kappa(name: str, source: str | None) -> Figure:
        cases = [(row.patient, (row.grade, given)) for row, given in graded if source in (None, row["source"])]
        return score.figure(name, cases, quadratic_kappa)

    def referred_rightly(name: str, *grades: int) -> Figure:
        chosen = [(row, given) for row, given in graded if row.grade in grades]
        cases = [(row.patient, (given >= FIRST_REFERABLE) == (row.grade >= FIRST_REFERABLE)) for row, given in chosen]
        return score.figure(name, cases, mean)

    figures = [
        kappa("Quadratic kappa", None),
        *(kappa(f"Quadratic kappa, {source}", source) for source in sorted({row["source"] for row in rows} - {""})),
        score.figure("Accuracy", [(row.patient, row.grade == given) for row, given in graded], mean),
        referred_rightly("Referable: sensitivity", 2, 3, 4),
        referred_rightly("Referable: specificity", 0, 1),
        referred_rightly("Grade 3 referred", 3),
        referred_rightly("Grade 4 referred", 4),
        score.figure("Photographs graded", [(row.patient, given is not None) for row, given in answers], mean),
    ]
    random, some = np.random.default_rng(0), rows[:: -(-len(rows) // SPOILT_COPIES)]
    for how in Spoiling:
        copies = [(row.patient, grade(Scan.of(spoilt(random, row.scan().frame(), how))) is None) for row in some]
        figures.append(score.figure(f"{how.capitalize()} copies not graded", copies, mean, "synthetic"))
    lesions = data.beside("lesions/labels.csv")
    if lesions and "lesions" in model.manifest.outputs:
        peaks = [(row.patient, _peak_is_on_lesion(model, row)) for row in lesions.split(split)]
        figures.append(score.figure("Heat map's peak on a lesion", peaks, mean))
    return figures


def _peak_is_on_lesion(model: Model, row: Row) -> bool:
    """Whether the hottest cell of the map holds any pixel that the graders marked."""
    run = model.run(row.scan())
    heat, picture = heat_map(run), run.prepared.picture
    assert heat is not None
    marked = np.isin(picture.placement.sample(row.mask(), picture.width, picture.height), LESIONS)
    return bool(resize(marked.astype(np.float32), *heat.shape[::-1]).flat[heat.argmax()] > 0)
