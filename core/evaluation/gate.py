"""How well the gate does, on pixels alone."""

from ..errors import RefusedError
from ..gate import recognise
from ..runtime.manifest import Figure
from ..runtime.model import Model
from ..terms import Modality
from .intervals import Scorer
from .labels import LabelledSet, Row
from .metrics import mean


def measure(gate: Model, data: LabelledSet, split: str) -> list[Figure]:
    def is_right(row: Row) -> bool:
        try:
            return recognise(row.scan(), gate) == row["kind"]
        except RefusedError:
            return row["kind"] not in list(Modality)

    score, answers = Scorer(gate.variant, split), [(row, is_right(row)) for row in data.split(split)]
    figures = []
    for name, real in (("Real images passed", True), ("Other pictures stopped", False)):
        part = [(row, right) for row, right in answers if (row["kind"] in list(Modality)) == real]
        figures.append(score.figure(name, [(row.patient, right) for row, right in part], mean))
        for shows in sorted({row["shows"] for row, _ in part} - {""}):
            cases = [(row.patient, right) for row, right in part if row["shows"] == shows]
            figures.append(score.figure(f"{name}: {shows}", cases, mean))
    return figures
