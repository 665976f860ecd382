"""One variant of a model, run by LiteRT under XNNPACK."""

import hashlib
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from ..errors import TriscopeError
from ..geometry import Box
from ..intake.scan import Scan
from ..settings import cores
from ..steps.pipeline import Prepared
from ..terms import Array
from .manifest import Manifest

INPUT = "pixels"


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
            self._content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"The model file {self.path} cannot be read: {error.strerror}.") from error
        self.sha256 = hashlib.sha256(self._content).hexdigest()
        if self.sha256 != manifest.variants[variant].sha256:
            raise ModelError(f"The model file {self.path} does not have the SHA-256 hash in its manifest.")
        self._idle: queue.LifoQueue[_Runner] = queue.LifoQueue()
        self._places = threading.Semaphore(cores())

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
    def _borrowed(self) -> Iterator["_Runner"]:
        with self._places:
            try:
                runner = self._idle.get_nowait()
            except queue.Empty:
                runner = _Runner(self._content, self.manifest)
            try:
                yield runner
            finally:
                self._idle.put(runner)


class _Runner:
    def __init__(self, content: bytes, manifest: Manifest) -> None:
        try:
            self.interpreter = Interpreter(model_content=content, num_threads=1)
            self.interpreter.allocate_tensors()
            signature = self.interpreter.get_signature_runner()
            self.input = signature.get_input_details()[INPUT]
            self.outputs = {name: signature.get_output_details()[name] for name in manifest.outputs}
        except (ValueError, RuntimeError, KeyError) as error:
            raise ModelError(f"The model {manifest.id} cannot be loaded: {error}") from error
        if left := undelegated(self.interpreter):
            # int8 results differ widely between XNNPACK and the built-in kernels, and so between devices.
            raise ModelError(f"The model {manifest.id} has operators that XNNPACK does not run: {', '.join(left)}.")
        if self.input["dtype"] != np.uint8 or tuple(self.input["shape"][1:]) != manifest.input_shape:
            raise ModelError(f"The model {manifest.id} does not take the uint8 pixels that its manifest describes.")

    def __call__(self, pixels: Array) -> dict[str, Array]:
        self.interpreter.set_tensor(self.input["index"], np.atleast_3d(pixels)[None])
        self.interpreter.invoke()
        return {name: self._read(details) for name, details in self.outputs.items()}

    def _read(self, details: dict[str, Any]) -> Array:
        values = self.interpreter.get_tensor(details["index"])[0]
        if values.dtype.kind == "f":
            return np.asarray(values, np.float32)
        scale, zero = details["quantization"]
        return np.asarray((values.astype(np.float32) - zero) * np.float32(scale))


def undelegated(interpreter: Interpreter) -> list[str]:
    """The operators on the way from the input to the outputs that run outside XNNPACK."""
    operators = interpreter._get_ops_details()  # noqa: SLF001 (LiteRT has no public way to list them)
    # A delegate's node is listed after the nodes that it replaced.
    makers = {int(tensor): operator for operator in operators for tensor in operator["outputs"]}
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
