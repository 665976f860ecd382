"""One variant of a model, run by LiteRT under XNNPACK."""

import hashlib
import json
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ..errors import RefusedError, TriscopeError
from ..geometry import Box
from ..intake.scan import Scan
from ..settings import cores
from ..steps.pipeline import Prepared
from ..terms import Array
from .foreign import adapted, scaled
from .manifest import Manifest

INPUT = "pixels"
SEEN, SEEN_DIGITS = "seen.json", 12
Details = dict[str, Any]
"""What LiteRT says of a tensor or an operator."""


class ModelError(TriscopeError):
    """A bundle that cannot be used."""


@dataclass(frozen=True)
class Run:
    """One frame's way through a model."""

    prepared: Prepared
    outputs: dict[str, Array]
    inference_ms: float

    @property
    def timings_ms(self) -> dict[str, float]:
        steps = {stage.step.model_dump()["kind"]: stage.time_ms for stage in self.prepared.stages}
        return {**steps, "inference": self.inference_ms}


class Model:
    """Safe to call from many threads: each call borrows an interpreter, and there is at most one a core."""

    def __init__(self, folder: Path, manifest: Manifest, variant: str, second_look: "Model | None" = None) -> None:
        self.manifest, self.variant, self.second_look = manifest, variant, second_look
        self.path = folder / manifest.variants[variant].file
        try:
            self.content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"The model file {self.path} cannot be read: {error.strerror}.") from error
        self.sha256 = hashlib.sha256(self.content).hexdigest()
        if self.sha256 != manifest.variants[variant].sha256:
            raise ModelError(f"The model file {self.path} does not have the SHA-256 hash in its manifest.")
        self._idle: queue.LifoQueue[Runner] = queue.LifoQueue()
        self._places = threading.Semaphore(cores())

    @property
    def name(self) -> str:
        return f"{self.manifest.id}:{self.variant}"

    @property
    def size_bytes(self) -> int:
        """With its second look."""
        return len(self.content) + (self.second_look.size_bytes if self.second_look else 0)

    def seen(self) -> dict[str, str]:
        """The split of each file that it learnt from or was tuned on, by the start of the file's SHA-256."""
        path = self.path.with_name(SEEN)
        splits = json.loads(path.read_bytes()) if path.exists() else {}
        return {start: split for split, starts in splits.items() for start in starts.split()}

    def run(self, scan: Scan, index: int = 0, roi: Box | None = None) -> Run:
        prepared = self.manifest.pipeline.prepare(scan, index, roi)
        with self._borrowed() as runner:
            start = time.perf_counter()
            outputs = runner(prepared.picture.pixels)
        return Run(prepared, outputs, (time.perf_counter() - start) * 1000)

    def infer(self, pixels: Array) -> dict[str, Array]:
        """float32 outputs by name, without their batch axis, for uint8 pixels of the model's size."""
        with self._borrowed() as runner:
            return runner(pixels)

    @contextmanager
    def _borrowed(self) -> Iterator[Callable[[Array], dict[str, Array]]]:
        with self._places:
            try:
                runner = self._idle.get_nowait()
            except queue.Empty:
                runner = Runner(self.content, self.manifest)
            try:
                yield runner
            finally:
                self._idle.put(runner)


class Runner:
    """One interpreter, for one thread at a time."""

    def __init__(self, content: bytes, manifest: Manifest) -> None:
        self.manifest, self.places = manifest, dict[str, int]()
        try:
            self.interpreter = Interpreter(model_content=content, num_threads=1)
            self.interpreter.allocate_tensors()
            self.input, self.outputs = self.interpreter.get_input_details()[0], self.interpreter.get_output_details()
            if manifest.adapter:
                return
            named, indices = (
                self.interpreter.get_signature_runner().get_output_details(),
                [each["index"] for each in self.outputs],
            )
            self.places = {name: indices.index(named[name]["index"]) for name in manifest.outputs}
        except (ValueError, RuntimeError, KeyError) as error:
            raise ModelError(f"The model {manifest.id} cannot be loaded: {error}") from error
        if left := undelegated(self.interpreter):
            # int8 results differ widely between XNNPACK and the built-in kernels, and so between devices.
            raise ModelError(f"The model {manifest.id} has operators that XNNPACK does not run: {', '.join(left)}.")
        if self.input["dtype"] != np.uint8 or tuple(self.input["shape"][1:]) != manifest.input_shape:
            raise ModelError(f"The model {manifest.id} does not take the uint8 pixels that its manifest describes.")

    def __call__(self, pixels: Array) -> dict[str, Array]:
        return self.read(invoke(self.interpreter, self.input, self.outputs, self.tensor(pixels)))

    def tensor(self, pixels: Array) -> Array:
        """The file's input, exactly."""
        pixels = np.atleast_3d(pixels)
        return (quantised(scaled(pixels, self.manifest.adapter), self.input) if self.manifest.adapter else pixels)[None]

    def read(self, tensors: Sequence[Array]) -> dict[str, Array]:
        """The file's outputs, exactly and in its own order, as `Model.infer` gives them."""
        values = [dequantised(each[0], details) for each, details in zip(tensors, self.outputs, strict=True)]
        if not self.manifest.adapter:
            return {name: values[place] for name, place in self.places.items()}
        if not all(np.isfinite(values[place]).all() for place in self.manifest.adapter.outputs):
            raise RefusedError(f"The model {self.manifest.id} gave something that is not a number for this image.")
        return adapted(values, self.manifest)


def invoke(interpreter: Interpreter, into: Details, outputs: Sequence[Details], tensor: Array) -> list[Array]:
    interpreter.set_tensor(into["index"], tensor)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in outputs]


def quantised(values: Array, details: Details) -> Array:
    (scale, zero), kind = details["quantization"], details["dtype"]
    if np.issubdtype(kind, np.integer):
        values = np.rint(values / (scale or 1) + zero).clip(np.iinfo(kind).min, np.iinfo(kind).max)
    return np.ascontiguousarray(values, kind)


def dequantised(values: Array, details: Details) -> Array:
    scale, zero = details["quantization"]
    floats = np.asarray(values, np.float32)
    return floats if values.dtype.kind == "f" or not scale else np.asarray((floats - zero) * np.float32(scale))


def operators_of(interpreter: Interpreter) -> list[Details]:
    return list(interpreter._get_ops_details())  # noqa: SLF001 (LiteRT has no public way to list them)


def undelegated(interpreter: Interpreter) -> list[str]:
    """The operators on the way from the input to the outputs that run outside XNNPACK."""
    # A delegate's node is listed after the nodes that it replaced.
    makers = {int(tensor): operator for operator in operators_of(interpreter) for tensor in operator["outputs"]}
    wanted, seen, names = [details["index"] for details in interpreter.get_output_details()], set(), set()
    while wanted:
        operator = makers.get(int(wanted.pop()))
        if operator and operator["index"] not in seen:
            seen.add(operator["index"])
            # A delegate's inputs include constants that it unpacks itself.
            if not (operator["op_name"] == "DEQUANTIZE" and operator["operand_types"][0] == np.float16):
                names.add(operator["op_name"])
            wanted += list(operator["inputs"])
    return sorted(names - {"DELEGATE"})


def sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))))


def softmax(logits: Array) -> Array:
    odds = np.exp(logits.ravel() - logits.max())
    return np.asarray(odds / odds.sum())
