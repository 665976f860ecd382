"""Google's two `benchmark_model` programs: getting one, keeping it, and calling it."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ..download import download as fetch
from ..errors import TriscopeError, UsageError
from ..settings import home
from .device import Device, DeviceError
from .health import Identity
from .log import Backend

NAME = "benchmark_model"
MOST_BYTES = 200_000_000
MACHINES = {183: "arm64-v8a", 40: "armeabi-v7a", 62: "x86_64", 3: "x86"}


class Kind(StrEnum):
    CLASSIC = "classic"
    LITERT = "litert2"

    @property
    def backends(self) -> tuple[Backend, ...]:
        return Backend.XNNPACK, Backend.GPU, Backend.NNAPI if self is Kind.CLASSIC else Backend.NPU

    def flags(self, backend: Backend) -> list[str]:
        if backend not in self.backends:
            raise UsageError(f"The {self} program has no {backend} back end. It has: {', '.join(self.backends)}.")
        if self is Kind.CLASSIC:
            # NNAPI has a CPU driver of its own, which would pass for an accelerator.
            return [f"--use_{backend}=true", *["--disable_nnapi_cpu=true"] * (backend is Backend.NNAPI)]
        if backend is Backend.XNNPACK:
            return ["--use_cpu=true"]
        # LiteRT 2 would fall back to the CPU without a word.
        return [f"--use_{backend}=true", "--use_cpu=false", "--require_full_delegation=true"]

    @property
    def profiling(self) -> str:
        return "--enable_op_profiling=true" if self is Kind.CLASSIC else "--use_profiler=true"


_NIGHTLY = "https://storage.googleapis.com/tensorflow-nightly-public/prod/tensorflow/release/lite/tools/nightly/latest"
ADDRESSES = {
    (Kind.CLASSIC, "arm64-v8a"): f"{_NIGHTLY}/android_aarch64_{NAME}",
    (Kind.CLASSIC, "armeabi-v7a"): f"{_NIGHTLY}/android_arm_{NAME}",
    (Kind.LITERT, "arm64-v8a"): f"https://storage.googleapis.com/litert/binaries/2.3.1/android_arm64/{NAME}",
}


@dataclass(frozen=True)
class Program:
    """On a device."""

    kind: Kind
    path: str
    sha256: str


def keep(content: bytes) -> tuple[Kind, str]:
    """Keep a program for later runs, in place of the last of its kind and ABI."""
    if len(content) > MOST_BYTES:
        raise TriscopeError(f"That file is past the limit of {MOST_BYTES // 1_000_000} MB for a program.")
    abi = MACHINES.get(int.from_bytes(content[18:20], "little")) if content.startswith(b"\x7fELF") else None
    if abi is None or b"warmup_runs" not in content:
        raise TriscopeError(f"That file is not {NAME} for Android. It is a bare program, not an APK or an archive.")
    kind = Kind.LITERT if b"BENCHMARK RESULTS" in content else Kind.CLASSIC
    path = _path(kind, abi)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".partial").write_bytes(content)
    path.with_suffix(".partial").replace(path)
    return kind, abi


def download(kind: Kind, identity: Identity) -> None:
    address = next((ADDRESSES[kind, abi] for abi in identity.abis if (kind, abi) in ADDRESSES), None)
    if address is None:
        raise DeviceError(
            f"Google publishes no {kind} program for {', '.join(identity.abis) or 'this device'}. Supply one as a file."
        )
    try:
        keep(fetch(address, MOST_BYTES))
    except TriscopeError as error:
        raise TriscopeError(f"{error} You can get the program another way, and supply it as a file.") from error


def kept() -> dict[tuple[Kind, str], str]:
    """The SHA-256 of each program on this computer."""
    paths = {(kind, abi): _path(kind, abi) for kind in Kind for abi in MACHINES.values()}
    return {key: hashlib.sha256(path.read_bytes()).hexdigest() for key, path in paths.items() if path.exists()}


def install(kind: Kind, device: Device, identity: Identity) -> Program:
    """The program that is kept for the device's ABI, or else one that is on the device already."""
    for abi in identity.abis:
        if _path(kind, abi).exists():
            content = _path(kind, abi).read_bytes()
            return Program(kind, device.put(content, NAME)[0], hashlib.sha256(content).hexdigest())
    for path in (*device.run("sh", "-c", f"command -v {NAME}").output.split()[:1], f"/data/local/tmp/{NAME}"):
        sha256 = device.sha256(path)
        if sha256 and (device.run("grep", "-q", "BENCHMARK RESULTS", path).status == 0) is (kind is Kind.LITERT):
            return Program(kind, path, sha256)
    others = [abi for each, abi in kept() if each is kind]
    have = f"The {kind} program here is for {', '.join(others)}" if others else f"There is no {kind} {NAME} yet"
    raise DeviceError(
        f"{have}, and {identity.model} runs {', '.join(identity.abis)}. "
        "Download the program for it, or supply it as a file."
    )


def _path(kind: Kind, abi: str) -> Path:
    return home() / "android" / f"{kind}-{abi}"
