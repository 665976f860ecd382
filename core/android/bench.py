"""A device with its benchmark program, held by one user."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..runtime.model import Model
from .device import Device, DeviceError
from .health import Condition, Identity, condition_of, identity_of
from .log import Backend, Log, parse
from .programs import Kind, Program, install

RUN_SECONDS = 300
LEAST_REST_SECONDS, MOST_REST_SECONDS = 3, 180
COOL_WITHIN_C = 1
# As a shell reports SIGHUP, SIGINT, SIGKILL and SIGTERM.
KILLED = (129, 130, 137, 143)
CANNOT_RUN = (126, 127)


class BackendError(DeviceError):
    """This model does not run this way. Others may."""


def files_of(model: Model) -> list[Model]:
    return [model, *filter(None, [model.second_look])]


def push(device: Device, model: Model) -> tuple[str, bool]:
    return device.put(model.content, f"{model.manifest.id}-{model.variant}.tflite")


@dataclass(frozen=True)
class Bench:
    device: Device
    identity: Identity
    program: Program
    tick: Callable[[], None]

    @classmethod
    @contextmanager
    def on(cls, serial: str, kind: Kind, tick: Callable[[], None]) -> Iterator["Bench"]:
        device = Device(serial)
        with device.alone():
            identity = identity_of(device)
            yield cls(device, identity, install(kind, device, identity), tick)

    def run(self, graph: str, backend: Backend, threads: int, *flags: str) -> tuple[Log, str]:
        own = f"--graph={graph}", f"--num_threads={threads}", *self.program.kind.flags(backend)
        done = self.device.run(self.program.path, *own, *flags, seconds=RUN_SECONDS, tick=self.tick)
        if done.status in KILLED:
            raise DeviceError(
                f"The program was killed on {self.identity.model} half-way, so that run is not stored. "
                "Close other apps to free memory, and try again."
            )
        if done.status in CANNOT_RUN:
            raise DeviceError(
                f"{self.identity.model} cannot start {self.program.path}. "
                f"It needs an executable program for {', '.join(self.identity.abis)}."
            )
        log = parse(done.output)
        if log.failure or done.status:
            raise BackendError(log.failure or f"The program ended with status {done.status}.")
        return log, done.output

    def ran_on(self, log: Log, backend: Backend) -> str:
        return log.ran_on(backend, whole_or_nothing=self.program.kind is Kind.LITERT and backend is not Backend.XNNPACK)

    def rested(self, at_first: Condition | None) -> Condition:
        """Wait until the device is about as cool as it was at first. One that stays hot is timed, and flagged."""
        start = time.monotonic()
        while True:
            now, waited = condition_of(self.device), time.monotonic() - start
            warmer = at_first and (now.temperature_c or 0) > (at_first.temperature_c or 0) + COOL_WITHIN_C
            if waited >= MOST_REST_SECONDS or not (now.is_hot or warmer or (at_first and waited < LEAST_REST_SECONDS)):
                return now
            self.tick()
            time.sleep(1)
