"""The trial run, which works out a file's tensors. It has its own process: a broken file can crash LiteRT."""

import hashlib
import os
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ..analysis import assess
from ..assessment import Request
from ..ct.findings import ANY_STONE, Label, label_named
from ..errors import TriscopeError
from ..fundus.findings import GRADES, grade_named
from ..geometry import resize
from ..intake.scan import Scan
from ..runtime.foreign import parts, scaled
from ..runtime.library import MANIFEST
from ..runtime.manifest import Adapter, Layout, Manifest, Task, Variant
from ..runtime.model import Details, Model, ModelError, dequantised, invoke, operators_of, quantised
from ..terms import Array, Modality, bare
from .form import Form, Kind

SIDES_PX = range(16, 4097)
MOST_MEMORY = 4 * 1024**3
LUMEN = ("lumen", "gallbladder")


@dataclass(frozen=True)
class Meaning:
    task: Task
    output: str
    labels: tuple[str, ...]
    columns: tuple[int, ...]


def described(path: Path, form: Form) -> Manifest:
    content = path.read_bytes()
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    into, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    (height, width, channels), channels_first = _input_shape(into)
    mean, deviation = form.scaling.mean_and_deviation
    if len(mean) > channels:
        raise ModelError("ImageNet's scaling is for three channels, and the file takes one.")
    layout, places, classes = _layout(form, interpreter)
    meaning = _meaning(form, classes)
    adapter = Adapter(
        mean=mean,
        deviation=deviation,
        channels_first=channels_first,
        blue_first=form.blue_first,
        layout=layout,
        outputs=places,
        classes=classes,
        columns=meaning.columns,
        gives_chances=False,
        box_order=form.box_order
        or ("yxyx" if layout is Layout.POST_PROCESSED else None)
        or ("cxcywh" if layout is Layout.YOLO else None),
    )
    if layout is Layout.BOXES_AND_SCORES and not form.box_order:
        raise ModelError("The file does not say in which order a box's four numbers come. Give the box order.")
    _check_scaling(form, adapter, into[0], channels)

    def answer(pixels: Array) -> tuple[Array, Array | None]:
        tensors = invoke(interpreter, into[0], outputs, quantised(scaled(pixels, adapter), into[0])[None])
        return parts([dequantised(tensors[place][0], outputs[place]) for place in places], layout, classes)

    scores, boxes = zip(*map(answer, _pictures(height, width, channels)), strict=True)
    if not np.isfinite(scores).all():
        raise ModelError("In the trial run the file gave something that is not a number. Check the input scaling.")
    chances = bool(np.min(scores) >= 0 and np.max(scores) <= 1.001)
    if form.kind is not Kind.DETECTOR and classes > 1:
        chances = chances and bool(np.allclose(np.sum(scores, axis=-1), 1, atol=0.02 + classes / 256))
        if not chances and np.min(scores) >= 0 and "LOGISTIC" in _makers(interpreter, outputs[places[0]]):
            raise ModelError(
                "The file gives each class a chance of its own. Triscope needs classes that exclude each other."
            )
    in_pixels = boxes[0] is not None and layout is not Layout.POST_PROCESSED and bool(np.abs(boxes).mean() > 2)
    variant = "float32" if into[0]["dtype"] == np.float32 else np.dtype(into[0]["dtype"]).name
    stored = {each["dtype"] for each in interpreter.get_tensor_details()}
    variant = "int8" if np.int8 in stored else "float16" if np.float16 in stored else variant
    return Manifest(
        id=form.id,
        title=f"Imported {form.kind}",
        task=meaning.task,
        modality=form.modality,
        labels=meaning.labels,
        pipeline=form.pipeline(height, width, channels),
        input_shape=(height, width, channels),
        outputs={meaning.output: (*scores[0].shape[:-1], len(meaning.labels))},
        thresholds=dict.fromkeys(
            {Kind.DETECTOR: ("organ", "gallbladder", "stone"), Kind.SEGMENTER: ("lumen", "found")}.get(form.kind, ()),
            form.threshold,
        ),
        variants={variant: Variant(file=path.name, sha256=hashlib.sha256(content).hexdigest())},
        default_variant=variant,
        runtime=f"ai-edge-litert {version('ai-edge-litert')}, XNNPACK where it can",
        adapter=adapter.model_copy(update={"gives_chances": chances, "boxes_in_pixels": in_pixels}),
    )


def _input_shape(inputs: list[Details]) -> tuple[tuple[int, int, int], bool]:
    shape = inputs[0]["shape"].tolist() if inputs else []
    if len(inputs) == 1 and len(shape) == 4 and shape[0] == 1:
        for channels_first, (height, width, channels) in ((False, shape[1:]), (True, (*shape[2:], shape[1]))):
            if channels in (1, 3) and height in SIDES_PX and width in SIDES_PX:
                return (height, width, channels), channels_first
    raise ModelError(
        f"The file takes {_shapes(inputs)}. Triscope needs one grey or colour picture, of a fixed size from "
        f"{SIDES_PX[0]} to {SIDES_PX[-1]} pixels."
    )


def _layout(form: Form, interpreter: Interpreter) -> tuple[Layout, tuple[int, ...], int]:
    """The layout, the places of its outputs, and how many scores the file gives for each thing."""
    outputs, count = interpreter.get_output_details(), len(form.labels)
    shapes = [tuple(each["shape"].tolist()[1:]) for each in outputs]
    sizes = {count, 1} if count == 2 or form.kind is Kind.SEGMENTER else {count}
    options: list[tuple[Layout, tuple[int, ...], int]] = []
    for place, shape in enumerate(shapes):
        if form.kind is Kind.CLASSIFIER and count > 1 and max(shape, default=1) == np.prod(shape) in sizes:
            options.append((Layout.VECTOR, (place,), int(np.prod(shape))))
        elif form.kind is Kind.SEGMENTER and len(shape) in (2, 3):
            last = shape[2] if shape[2:] else 1
            if last in sizes and min(shape[:2]) > 4:
                options.append((Layout.MAP, (place,), last))
            elif shape[2:] and shape[0] in sizes:
                options.append((Layout.MAP_CHANNELS_FIRST, (place,), shape[0]))
        elif form.kind is Kind.DETECTOR and len(shape) == 2 and len(shapes) == 1 and min(shape) - count in (4, 5):
            options.append((Layout.YOLO, (place,), count))
        elif form.kind is Kind.DETECTOR and shape[1:] == (4,):
            others = (other for other, each in enumerate(shapes) if other != place and each == (shape[0], count))
            options += [(Layout.BOXES_AND_SCORES, (place, other), count) for other in others]
    if len(options) == 2 and options[0][0] is Layout.BOXES_AND_SCORES:
        # Four classes look like four corners, and only a name tells them apart.
        signatures = interpreter.get_signature_list()
        named = interpreter.get_signature_runner().get_output_details() if len(signatures) == 1 else {}
        boxes = [details["index"] for name, details in named.items() if "box" in name.lower()]
        options = [each for each in options if outputs[each[1][0]]["index"] in boxes]
    indices = [each["index"] for each in outputs]
    for operator in operators_of(interpreter) if form.kind is Kind.DETECTOR else ():
        if operator["op_name"] == "TFLite_Detection_PostProcess" and set(operator["outputs"]) <= set(indices):
            options = [(Layout.POST_PROCESSED, tuple(map(indices.index, operator["outputs"])), count)]
    if len(options) != 1:
        raise ModelError(f"The file gives {_shapes(outputs)}, which does not fit a {form.kind} with {count} labels.")
    return options[0]


def _meaning(form: Form, classes: int) -> Meaning:
    if form.kind is Kind.SEGMENTER:
        columns = [1] if classes == 1 else [place for place, name in enumerate(form.labels) if bare(name) in LUMEN]
        if not columns:
            raise ModelError(f"One label must be {' or '.join(LUMEN)}: that is what Triscope measures.")
        return Meaning(Task.SEGMENT, "lumen", ("lumen",), tuple(columns))
    if form.kind is Kind.DETECTOR:
        named = [Label.GRANULAR_STONE.value if each == ANY_STONE else each for each in map(label_named, form.labels)]
        labels = tuple(each for each in named if each)
        if not labels or len(set(labels)) < len(labels):
            raise ModelError(
                f"Name each class once. Triscope uses these, and passes over others: {', '.join(Label)}, stone."
            )
        return Meaning(Task.DETECT, "scores", labels, tuple(map(named.index, labels)))
    grades = [grade_named(name) for name in form.labels]
    if form.modality is Modality.FUNDUS and len(grades) == len(GRADES) and set(grades) == set(range(len(GRADES))):
        return Meaning(Task.CLASSIFY, "grades", GRADES, tuple(map(grades.index, range(len(GRADES)))))
    return Meaning(Task.LABEL, "labels", form.labels, tuple(range(len(form.labels))))


def _check_scaling(form: Form, adapter: Adapter, into: Details, channels: int) -> None:
    """A quantised input shows the range that it was made for."""
    ramp = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1).repeat(channels, axis=2)
    values = scaled(ramp, adapter)
    stored = quantised(values, into)
    if len(np.unique(stored)) < 64 or np.mean(np.abs(dequantised(stored, into) - values) > np.ptp(values) / 50) > 0.4:
        low, high = dequantised(np.array([np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max], stored.dtype), into)
        raise ModelError(
            f"The file takes numbers from {low:.3g} to {high:.3g}, so its scaling cannot be {form.scaling}."
        )


def _pictures(height: int, width: int, channels: int) -> list[Array]:
    """Blotches, from coarse to fine and from dark to bright."""
    random = np.random.default_rng(0)
    blotches = (
        random.integers(top, size=(side, side, channels), dtype=np.uint8)
        for side, top in ((2, 60), (4, 256), (16, 160), (64, 256))
    )
    return [np.atleast_3d(resize(each, width, height)) for each in blotches]


def _makers(interpreter: Interpreter, output: Details) -> set[str]:
    """The last two operators before an output."""
    operators = [each for each in operators_of(interpreter) if each["op_name"] != "DELEGATE"]
    last = [each for each in operators if output["index"] in each["outputs"]]
    before = [each for each in operators if any(set(each["outputs"]) & set(other["inputs"]) for other in last)]
    return {each["op_name"] for each in (*last, *before)}


def _shapes(tensors: list[Details]) -> str:
    return " and ".join(" × ".join(map(str, each["shape"])) for each in tensors) or "nothing"


def main() -> None:
    """Reads the form from standard input. Writes the manifest beside the file, or prints why it cannot."""
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    path, form = Path(sys.argv[1]), Form.model_validate_json(sys.stdin.buffer.read())
    try:
        manifest = described(path, form)
        model = Model(path.parent, manifest, manifest.default_variant)
        assess(Scan.of(_pictures(300, 400, 3)[2]), model, Request(), lambda *_: None)
    except (TriscopeError, ValueError, RuntimeError, MemoryError) as error:
        cause = str(error) if isinstance(error, TriscopeError) else f"LiteRT cannot run the file: {str(error)[:300]}"
        sys.stdout.buffer.write(cause.encode())
        sys.exit(1)
    path.with_name(MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
