"""What an Android project needs: a model's file, its steps, and a golden picture to test them on."""

import json
from collections.abc import Iterator
from importlib.metadata import version

import cv2
import numpy as np

from ..analysis import assess
from ..assessment import Request
from ..intake.scan import Scan
from ..runtime.anchors import anchors_of
from ..runtime.library import CARD, MANIFEST
from ..runtime.model import Details, Model, Runner, invoke
from ..settings import RESEARCH_USE
from ..simulation import phantoms
from ..steps.dim import RetinaFilter
from ..steps.grey import Window, windowed
from ..terms import Array, Modality
from .bench import files_of

README = f"""{RESEARCH_USE}

There is a folder for each model file. A CT detector may have a second one, which looks again at the gallbladder.

model.tflite       The very bytes that Triscope runs. Run them under XNNPACK: other kernels give other int8 results.
labels.txt         One label a line, in the order of the outputs.
android.json       The runtime's version, the tensors, and each step with its parameters.
manifest.json      Thresholds, calibration and measured figures. CARD.md explains them.
anchors.bin        For a detector: centre x, centre y, width and height of each anchor, as float32.
golden/source.png  A drawing, not a patient. Put it through your own steps, and compare with what follows.
golden/N-STEP.png  The output of each step, and its mask where it has one.
golden/input.bin   The input tensor, exactly.
golden/NAME.bin    Each output tensor, exactly. Tensors are row-major and little-endian.
golden/result.json The findings that follow from those outputs.

A step that is marked needs_opencv_contrib is not in OpenCV's own Android package. Build OpenCV with contrib for it.
Resizing averages areas when it shrinks (INTER_AREA), because bilinear sampling erases small lesions.
"""


def exported(model: Model) -> dict[str, bytes]:
    """Each file by its path."""
    assert model.manifest.modality is not None
    source = _golden(model.manifest.modality)
    findings, _ = assess(Scan.of(source), model, Request(), lambda *_: None)
    files = {
        "README.txt": README.encode(),
        f"{model.manifest.id}/golden/result.json": findings.model_dump_json(indent=1).encode(),
    }
    return files | {
        f"{each.manifest.id}/{name}": content for each in files_of(model) for name, content in _of_file(each, source)
    }


def _of_file(model: Model, source: Array) -> Iterator[tuple[str, bytes]]:
    manifest, runner = model.manifest, Runner(model.content, model.manifest)
    yield "model.tflite", model.content
    yield "labels.txt", "".join(f"{label}\n" for label in manifest.labels).encode()
    yield from ((name, path.read_bytes()) for name in (MANIFEST, CARD) if (path := model.path.with_name(name)).exists())
    if manifest.anchors:
        yield "anchors.bin", anchors_of(manifest.anchors, *manifest.input_shape[1::-1]).astype("<f4").tobytes()
    yield "golden/source.png", _png(source)
    prepared, steps = manifest.pipeline.prepare(Scan.of(source)), []
    for number, stage in enumerate(prepared.stages, 1):
        parameters = stage.step.model_dump(mode="json")
        name = f"golden/{number}-{parameters['kind']}"
        yield f"{name}.png", _png(stage.picture.pixels)
        if stage.picture.mask is not None:
            yield f"{name}-mask.png", _png(stage.picture.mask * np.uint8(255))
        about = {"does": " ".join((stage.step.__doc__ or stage.step.title).split()), "golden": f"{name}.png"}
        steps.append(parameters | about | {"needs_opencv_contrib": isinstance(stage.step, RetinaFilter)})
    tensor = runner.tensor(prepared.picture.pixels)
    yield "golden/input.bin", tensor.tobytes()
    names = {place: name for name, place in runner.places.items()}
    outputs = {names.get(place, f"output{place}"): details for place, details in enumerate(runner.outputs)}
    for name, values in zip(outputs, invoke(runner.interpreter, runner.input, runner.outputs, tensor), strict=True):
        yield f"golden/{name}.bin", values.tobytes()
    described = {
        "model": model.name,
        "sha256": model.sha256,
        "runtime": {"litert": version("ai-edge-litert"), "delegate": "XNNPACK", "opencv": cv2.__version__},
        "steps": steps,
        "input": _tensor(runner.input),
        "outputs": {
            name: {"place": place, **_tensor(details)} for place, (name, details) in enumerate(outputs.items())
        },
    }
    yield "android.json", json.dumps(described, indent=1).encode()


def _tensor(details: Details) -> dict[str, object]:
    scale, zero_point = details["quantization"]
    return {
        "shape": details["shape"].tolist(),
        "type": np.dtype(details["dtype"]).name,
        "scale": scale or None,
        "zero_point": zero_point,
    }


def _golden(modality: Modality) -> Array:
    if modality is Modality.CT:
        return windowed(phantoms.abdomen(512, 12), Window().low_hu, Window().high_hu)
    return phantoms.retina(600) if modality is Modality.FUNDUS else phantoms.sector()


def _png(pixels: Array) -> bytes:
    return cv2.imencode(".png", pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
