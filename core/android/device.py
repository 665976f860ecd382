"""A device behind adb. Every call has a time limit, and every argument is quoted."""

import hashlib
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import adbutils

from ..errors import TriscopeError, UsageError

FOLDER = "/data/local/tmp/triscope"
LOCK = f"{FOLDER}.lock"
CALL_SECONDS, TICK_SECONDS = 30, 0.3
MOST_OUTPUT = 16_000_000
SPARE_KB = 20_000
END = "triscope-exit:"
ADDRESS = r"([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}"
NO_DEVICE = (
    "No device is connected. Turn on USB debugging in its developer options and plug it in, or connect by its address."
)
ADVICE = {
    "unauthorized": "It has not authorised this computer. Unlock it, and allow USB debugging when it asks.",
    "offline": "It is offline. Plug it in again, or connect to its address again.",
    "no": "This user may not open it. Add Android's udev rules, or join the group plugdev.",
}


class DeviceError(TriscopeError):
    pass


@dataclass(frozen=True)
class Finished:
    status: int
    output: str


class _Client(adbutils.AdbClient):  # type: ignore[misc]
    def make_connection(self, timeout: float | None = None) -> adbutils.AdbConnection:
        """adbutils would wait ten minutes for a shell."""
        return super().make_connection(min(timeout or CALL_SECONDS, CALL_SECONDS))


@contextmanager
def _adb() -> Iterator[adbutils.AdbClient]:
    try:
        yield _Client()
    except (adbutils.AdbError, OSError, subprocess.TimeoutExpired) as error:
        raise DeviceError(
            f"adb cannot be started or does not answer ({error}). Install Android's platform tools, "
            "and put adb on the PATH or name it in ADBUTILS_ADB_PATH."
        ) from error


def states() -> dict[str, str]:
    """By serial. A device that can be used has the state `device`."""
    with _adb() as adb:
        return {each.serial: each.state for each in adb.list()}


def advice_on(state: str) -> str | None:
    return (
        None if state == "device" else ADVICE.get(state, f"Its state is {state}. Start Android on it, and try again.")
    )


def connect(address: str, pairing_code: str | None = None) -> str:
    """For wireless debugging. Pairing has a port of its own, and comes first."""
    if not re.fullmatch(ADDRESS, address) or not re.fullmatch(r"\d{6}", pairing_code or "000000"):
        raise UsageError(
            "Give the address as the device shows it, such as 192.168.1.20:5555, and a code as six digits."
        )
    with _adb() as adb, adb.make_connection() as link:
        link.send_command(f"host:pair:{pairing_code}:{address}" if pairing_code else f"host:connect:{address}")
        link.check_okay()
        answer = str(link.read_string_block())
    if not answer.startswith(("connected", "already connected", "Successfully paired")):
        raise DeviceError(f"{answer.rstrip('.')}. Check that wireless debugging is on, and that the device is paired.")
    return answer


class Device:
    def __init__(self, serial: str) -> None:
        known = states()
        if serial not in known:
            raise DeviceError(
                f"There is no device {serial!r}. " + (f"There are: {', '.join(known)}." if known else NO_DEVICE)
            )
        if advice := advice_on(known[serial]):
            raise DeviceError(f"{serial} cannot be used. {advice}")
        self.serial, self._device = serial, _Client().device(serial)

    def run(self, *arguments: str, seconds: float = CALL_SECONDS, tick: Callable[[], None] = lambda: None) -> Finished:
        """`tick` is called while waiting, and may raise. The program on the device then ends with the connection."""
        deadline, received = time.monotonic() + seconds, bytearray()
        with self._connected(), self._device.open_shell(f"{shlex.join(arguments)} 2>&1; echo {END}$?") as link:
            link.conn.settimeout(TICK_SECONDS)
            while len(received) < MOST_OUTPUT:
                tick()
                if time.monotonic() > deadline:
                    raise DeviceError(f"{arguments[0]} did not end on {self.serial} within {seconds:g} seconds.")
                try:
                    block = link.conn.recv(1 << 16)
                except TimeoutError:
                    continue
                if not block:
                    break
                received += block
            output, _, status = received.decode(errors="replace").replace("\r\n", "\n").rpartition(END)
            return Finished(int(status), output)

    def sha256(self, path: str) -> str | None:
        done = self.run("sha256sum", path, seconds=4 * CALL_SECONDS)
        if done.status == 127:
            raise DeviceError(f"{self.serial} has no sha256sum to check files with. It needs Android 8 or later.")
        return None if done.status else done.output.split()[0]

    def put(self, content: bytes, name: str) -> tuple[str, bool]:
        """Where the bytes are on the device, and whether they had to be sent. They are checked there either way."""
        sha256 = hashlib.sha256(content).hexdigest()
        path = f"{FOLDER}/{sha256}-{name}"
        if self.sha256(path) == sha256:
            return path, False
        self.run("mkdir", "-p", FOLDER)
        self._check_room(len(content))
        try:
            with self._connected():
                self._device.sync.push(content, path, 0o700)
        except DeviceError:
            self.remove(path)
            raise DeviceError(
                f"{name} could not be written to {self.serial}. Free some space on it, and try again."
            ) from None
        if self.sha256(path) != sha256:
            self.remove(path)
            raise DeviceError(f"{name} arrived damaged on {self.serial}. Try another cable.")
        return path, True

    def get(self, path: str) -> bytes:
        with self._connected():
            return bytes(self._device.sync.read_bytes(path))

    def remove(self, *paths: str) -> None:
        self.run("rm", "-rf", *paths)

    def clean(self) -> None:
        with self.alone():
            self.remove(FOLDER)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """The lock is on the device, so it holds between computers. It lasts as long as this connection."""
        script = f"exec 9>>{LOCK}; flock -n 0 <&9; echo {END}$?; read nothing"
        with self._connected():
            link = self._device.open_shell(script)
        with link:
            with self._connected(), link.conn.makefile("rb") as stream:
                status = next(line for line in stream if END.encode() in line).split(b":")[-1].strip()
            if status != b"0":
                busy = "Someone else is using it. Wait until they have finished."
                raise DeviceError(
                    f"{self.serial} cannot be locked. {busy if status == b'1' else 'It needs Android 8 or later.'}"
                )
            try:
                yield
            finally:
                # adbd takes a second to act on a closed connection, and the next user may be quicker.
                with suppress(OSError, adbutils.AdbError):
                    link.send(b"\n")
                    link.read_until_close()

    def _check_room(self, size: int) -> None:
        free = re.search(r"(\d+)\s+\d+%", self.run("df", "-k", FOLDER).output)
        if free and int(free[1]) < size / 1024 + SPARE_KB:
            raise DeviceError(
                f"The storage of {self.serial} is full: {int(free[1]) // 1024} MB are free. "
                "Free some space, or remove Triscope's own files with `triscope devices --clean`."
            )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (adbutils.AdbError, OSError, EOFError, ValueError, StopIteration) as error:
            raise DeviceError(
                f"The connection to {self.serial} was lost. Check the cable or the network, and try again."
            ) from error
