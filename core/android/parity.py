"""Whether a device gives the answers that this computer gives, for the same tensors."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from ..agreement import disagreements
from ..analysis import Analysis, analyze
from ..errors import RefusedError, TriscopeError
from ..result import ModelUsed
from ..runtime.library import Library
from ..runtime.model import Model, Runner, dequantised, invoke
from ..terms import Array
from .bench import BackendError, Bench, push
from .device import FOLDER, DeviceError
from .log import Backend
from .measurements import Parity

MOST_FRAMES = 64
OUTPUT = f"{FOLDER}/output.bin"
Invoke = Callable[[Model, Runner, Array], bytes]
"""Runs a model's file on an input somewhere, and gives all its outputs' bytes in the interpreter's order."""


@dataclass
class Remote:
    invoke: Invoke
    largest: dict[str, float] = field(default_factory=dict)
    """The largest difference from this computer so far, by the model's name."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    broken: TriscopeError | None = None


class Elsewhere(Model):
    """A model whose inferences run remotely. Each also runs here, to be compared."""

    def __init__(self, model: Model, remote: Remote) -> None:
        second_look = model.second_look and Elsewhere(model.second_look, remote)
        super().__init__(model.path.parent, model.manifest, model.variant, second_look)
        self._remote, self._runner = remote, Runner(self.content, self.manifest)

    @contextmanager
    def _borrowed(self) -> Iterator[Callable[[Array], dict[str, Array]]]:
        with self._remote.lock:
            # A series' other slices are already waiting their turn.
            if self._remote.broken:
                raise self._remote.broken
            try:
                yield self._compared
            except TriscopeError as error:
                self._remote.broken = error
                raise

    def _compared(self, pixels: Array) -> dict[str, Array]:
        runner = self._runner
        tensor = runner.tensor(pixels)
        here, sent = (
            invoke(runner.interpreter, runner.input, runner.outputs, tensor),
            self._remote.invoke(self, runner, tensor),
        )
        ends = np.cumsum([0, *(each.nbytes for each in here)])
        if len(sent) != ends[-1]:
            raise BackendError(f"The outputs of {self.name} have {len(sent):,} bytes there, and {ends[-1]:,} here.")
        there = [
            np.frombuffer(sent, each.dtype, each.size, start).reshape(each.shape)
            for each, start in zip(here, ends, strict=False)
        ]
        gaps = [
            np.abs(dequantised(one, details) - dequantised(other, details)).max()
            for one, other, details in zip(here, there, runner.outputs, strict=True)
        ]
        self._remote.largest[self.name] = float(np.max([*gaps, self._remote.largest.get(self.name, 0)]))
        if not np.isfinite(gaps).all():
            raise RefusedError("It gave something that is not a number.")
        return runner.read(there)


def differences(analysis: Analysis, library: Library, remote: Remote) -> list[str]:
    """What the clinical result differs on, when the same scan is analysed with the remote outputs."""
    remote.broken = None
    try:
        there = analyze(analysis.scan, analysis.request, library, model=Elsewhere(analysis.model, remote))
    except RefusedError:
        return ["Everything"]
    return disagreements(analysis.result, there.result)


def check(bench: Bench, backend: Backend, analyses: Sequence[Analysis], library: Library) -> Parity:
    """`analyses` are one model's. Only the classic program takes an input and saves the outputs."""
    if any(each.scan.frames.count > MOST_FRAMES for each in analyses):
        raise TriscopeError(
            f"Each slice or frame is a run of its own on the device, so a scan may have {MOST_FRAMES} at most."
        )
    graphs, ran_on = dict[str, str](), list[str]()

    def on_device(model: Model, runner: Runner, tensor: Array) -> bytes:
        graph = graphs[model.name] = graphs.get(model.name) or push(bench.device, model)[0]
        sent, name = bench.device.put(tensor.tobytes(), "input.bin")[0], str(runner.input["name"])
        try:
            # The program says nothing when it cannot write, so an old file must not be there.
            bench.device.remove(OUTPUT)
            log, _ = bench.run(
                graph,
                backend,
                1,
                *("--num_runs=1", "--min_secs=0", "--warmup_runs=1", "--warmup_min_secs=0"),
                f"--input_layer={name}",
                f"--input_layer_shape={','.join(map(str, tensor.shape))}",
                f"--input_layer_value_files={name.replace(':', '::')}:{sent}",
                f"--output_filepath={OUTPUT}",
            )
            if "input_layer" in log.ignored_flags or not bench.device.sha256(OUTPUT):
                raise BackendError(
                    "The program took no input, or saved no output. Free some space, or use a newer one."
                )
            ran_on.append(bench.ran_on(log, backend))
            return bench.device.get(OUTPUT)
        finally:
            # A patient's pixels do not stay on the device.
            with suppress(DeviceError):
                bench.device.remove(sent, OUTPUT)

    remote = Remote(on_device)
    found = [differences(each, library, remote) for each in analyses]
    if not remote.largest:
        raise TriscopeError("The model does not run on these images, so there is nothing to compare.")
    largest = float(np.max(list(remote.largest.values())))
    return Parity(
        device=bench.identity,
        model=ModelUsed.of(analyses[0].model),
        asked=backend,
        ran_on="; ".join(dict.fromkeys(ran_on)),
        program=bench.program.kind,
        program_sha256=bench.program.sha256,
        cases=len(found),
        same=sum(not each for each in found),
        largest_difference=largest if math.isfinite(largest) else None,
        differing_on=tuple(dict.fromkeys(name for each in found for name in each)),
    )
