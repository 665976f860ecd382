"""A model is data. Its manifest says all that is needed to run it, here or on a phone."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from ..steps.pipeline import Pipeline
from ..terms import Modality
from .anchors import AnchorLevel

NAME = r"^[a-z0-9][a-z0-9._-]{0,63}$"
Name = Annotated[str, StringConstraints(pattern=NAME)]
BoxOrder = Literal["xyxy", "yxyx", "cxcywh"]


class Task(StrEnum):
    GRADE = "grade"
    CLASSIFY = "classify"
    TREE = "tree"
    DETECT = "detect"
    SEGMENT = "segment"
    LOOK_AGAIN = "look_again"
    GATE = "gate"
    LABEL = "label"


class Layout(StrEnum):
    """How an imported file arranges its answer."""

    VECTOR = "vector"
    MAP = "map"
    MAP_CHANNELS_FIRST = "map_channels_first"
    BOXES_AND_SCORES = "boxes_and_scores"
    POST_PROCESSED = "post_processed"
    YOLO = "yolo"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Variant(_Part):
    file: Name
    sha256: str


class Source(_Part):
    """Data or weights that a model learnt from."""

    name: str
    credit: str


class Figure(_Part):
    """One measurement on an exported file. `value` is None where it is undefined."""

    name: str
    variant: str
    split: str
    images: Literal["real", "synthetic"] = "real"
    n: int
    value: float | None
    low: float | None = None
    high: float | None = None


class Confusion(_Part):
    """Rows are the truth. Cases that were not assessed are in no cell."""

    variant: str
    split: str
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    not_assessed: int


class Loss(_Part):
    """A point on the learning curves."""

    step: int
    training: float
    validation: float | None


class Adapter(_Part):
    """How an imported file takes pixels and gives its answer."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    channels_first: bool
    blue_first: bool
    layout: Layout
    outputs: tuple[int, ...]
    """The places, among the file's outputs, of those that the layout reads."""
    classes: int
    columns: tuple[int, ...]
    """The file's own class for each of the manifest's labels."""
    gives_chances: bool
    """Or logits."""
    box_order: BoxOrder | None = None
    boxes_in_pixels: bool = False


class Manifest(_Part):
    format: Literal[1] = 1
    id: Name
    title: str
    task: Task
    modality: Modality | None
    """None for a model that cannot be picked: the gate, or a second look."""
    default: bool = False
    labels: tuple[str, ...]
    pipeline: Pipeline
    input_shape: tuple[int, int, int]
    """Rows, columns and channels of the uint8 tensor `pixels`."""
    outputs: dict[str, tuple[int, ...]]
    """The shape of each output, by its name in the signature, without the batch axis."""
    anchors: tuple[AnchorLevel, ...] = ()
    thresholds: dict[str, float] = {}
    calibration: tuple[tuple[float, float], ...] = ()
    """A slope and an intercept for each logit of a grader, or for the difference within each pair of a tree."""
    second_look: Name | None = None
    """The id of the model that looks again at the gallbladder that a detector has found."""
    variants: dict[Name, Variant]
    default_variant: str
    runtime: str
    sources: tuple[Source, ...] = ()
    figures: tuple[Figure, ...] = ()
    confusions: tuple[Confusion, ...] = ()
    losses: tuple[Loss, ...] = ()
    adapter: Adapter | None = None
    """Only an imported file has one. `input_shape` and `outputs` then describe the adapter's side."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.default_variant not in self.variants:
            raise ValueError(f"the default variant {self.default_variant!r} is not among the variants")
        modality, outputs, thresholds = NEEDS[self.task]
        outputs = outputs - {"offsets"} if self.adapter else outputs
        if self.modality != modality and self.task is not Task.LABEL:
            raise ValueError(f"the task {self.task} is for the modality {modality}, not {self.modality}")
        thresholds = thresholds | {"worth_a_look"} if self.second_look else thresholds
        if missing := sorted((outputs - self.outputs.keys()) | (thresholds - self.thresholds.keys())):
            raise ValueError(f"the task {self.task} needs these outputs or thresholds: {', '.join(missing)}")
        return self


NEEDS: dict[Task, tuple[Modality | None, set[str], set[str]]] = {
    Task.GRADE: (Modality.FUNDUS, {"at_least"}, {"referable"}),
    Task.CLASSIFY: (Modality.FUNDUS, {"grades"}, set()),
    Task.TREE: (Modality.FUNDUS, {"nodes"}, set()),
    Task.DETECT: (Modality.CT, {"scores", "offsets"}, {"organ", "gallbladder", "stone"}),
    Task.SEGMENT: (Modality.ULTRASOUND, {"lumen"}, {"lumen", "found"}),
    Task.LOOK_AGAIN: (None, {"parts"}, set()),
    Task.LABEL: (None, {"labels"}, set()),
    Task.GATE: (None, {"kinds"}, {"recognised", "possible"}),
}
