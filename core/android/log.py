"""What `benchmark_model` printed: the classic program or LiteRT 2's, bare, after `INFO:` or through logcat."""

import re
from enum import StrEnum

from ..assessment import Value

NUMBER = r"(\d+(?:\.\d+)?(?:e[+-]?\d+)?)"
MOST_OPERATORS = 10
FAILURE = r"(?:ERROR: |\b[EF] \w+ *: |CANNOT LINK EXECUTABLE )(.+)"


class Backend(StrEnum):
    XNNPACK = "xnnpack"
    GPU = "gpu"
    NNAPI = "nnapi"
    NPU = "npu"


class Share(StrEnum):
    WHOLE = "whole"
    PART = "part"
    NONE = "none"


DELEGATES = {
    Backend.XNNPACK: "xnnpack",
    Backend.GPU: "gpu|opencl|litert_cl|litert_gl|ml_?drift",
    Backend.NNAPI: "nnapi",
    Backend.NPU: "dispatch|qnn|npu|neuron|external",
}


class Operator(Value):
    kind: str
    name: str
    time_ms: float


class Times(Value):
    """Inference alone. None where the program did not print it."""

    startup_ms: float | None = None
    first_ms: float | None = None
    runs: int | None = None
    mean_ms: float | None = None
    median_ms: float | None = None
    p95_ms: float | None = None
    min_ms: float | None = None
    max_ms: float | None = None
    std_ms: float | None = None
    memory_mb: float | None = None


class Log(Value):
    times: Times
    shares: dict[Backend, Share]
    """How much of the graph each delegate that is mentioned took."""
    ignored_flags: str
    failure: str | None
    """Why there is no time."""

    def ran_on(self, asked: Backend, *, whole_or_nothing: bool = False) -> str:
        """An accelerator is named only on the program's word.

        `whole_or_nothing` says that it would have failed otherwise.
        """
        sure = whole_or_nothing and not re.search("full_delegation|use_", self.ignored_flags) and not self.failure
        share = self.shares.get(asked, Share.WHOLE if sure else None)
        if share is Share.WHOLE:
            return asked.value
        if share is Share.PART:
            return f"{asked} in part, and cpu"
        return "cpu" if asked is Backend.XNNPACK else f"cpu, not {asked}" if self.shares else f"not shown to be {asked}"


def parse(text: str) -> Log:
    # The profile that may follow has lines like those of the runs.
    text = re.split(r"Profiling Info|=+ Run Order", text)[0]

    def number(*patterns: tuple[str, float]) -> float | None:
        found = ((re.search(pattern.replace("#", NUMBER), text), unit) for pattern, unit in patterns)
        return next((round(float(match[1]) * unit, 4) for match, unit in found if match), None)

    counts = [dict(re.findall(rf"(\w+)={NUMBER}", line)) for line in re.findall(r"count=\d+.*", text)]
    warm_up, timed = [*counts, {}, {}][:2]

    def timed_ms(*names: str) -> float | None:
        # A single run has only `curr`.
        value = next((timed[name] for name in names if name in timed), None)
        return None if value is None else round(float(value) / 1000, 4)

    first_us = warm_up.get("first") or warm_up.get("curr")
    times = Times(
        startup_ms=number((r"Init: #", 1e-3), (r"Initialized session in #", 1), (r"Model initialization: +#", 1)),
        first_ms=float(first_us) / 1000
        if first_us
        else number((r"First inference: #", 1e-3), (r"Warmup \(first\): +#", 1)),
        runs=timed.get("count") or number((r"Inference \(avg\):.*\(# runs", 1)),
        mean_ms=timed_ms("avg", "curr") or number((r"Inference \(avg\): +# ms", 1), (r"Inference \(avg\): #", 1e-3)),
        median_ms=timed_ms("median"),
        p95_ms=timed_ms("p95"),
        min_ms=timed_ms("min", "curr") or number((r"Inference \(min\): +#", 1)),
        max_ms=timed_ms("max", "curr") or number((r"Inference \(max\): +#", 1)),
        std_ms=timed_ms("std") or number((r"Inference \(std\): +#", 1)),
        memory_mb=number((r"overall=#", 1), (r"Overall footprint: +#", 1)),
    )
    errors = re.findall(FAILURE, text)
    failed = times.mean_ms is None or "Benchmarking failed" in text
    return Log(
        times=Times() if failed else times,
        shares=_shares(text),
        ignored_flags=" ".join(re.findall(r"Unconsumed cmdline flags: *(.*)", text)),
        failure=(" ".join(errors[:2])[:400] or "The log ends before any time is given.") if failed else None,
    )


def _shares(text: str) -> dict[Backend, Share]:
    """The program's closing word on a delegate overrules the counts before it."""
    said: list[tuple[str, Share]] = []
    counted = [
        *re.findall(r"Replacing (\d+) out of (\d+) node\(s\) with delegate \((.+?)\)", text),
        *(
            (taken, total, name)
            for name, taken, total in re.findall(r"(\w+) delegate: (\d+) nodes delegated out of (\d+)", text)
        ),
    ]
    said += [
        (name, Share.NONE if taken == "0" else Share.WHOLE if taken == total else Share.PART)
        for taken, total, name in counted
    ]
    for name, how in re.findall(
        r"Explicitly applied (\w+) delegate, and the model graph will be (completely|partially)", text
    ):
        said.append((name, Share.WHOLE if how == "completely" else Share.PART))
    said += [(name, Share.NONE) for name in re.findall(r"Though (\w+) delegate is explicitly applied", text)]
    said += [("gpu", Share.NONE)] * ("GPU acceleration is unsupported" in text)
    return {
        backend: share for name, share in said for backend, names in DELEGATES.items() if re.search(names, name.lower())
    }


def slowest_operators(text: str) -> tuple[Operator, ...]:
    """From the profile of the timed runs. A delegate's own line is left out where its operators have theirs."""
    found, columns = dict[tuple[str, str], Operator](), list[str]()
    for line in text.rpartition("Regular Benchmark Runs")[2].splitlines():
        cells = [cell.strip() for cell in line.split("\t")[1:]]
        if cells and cells[0].lower() == "[node type]":
            columns = cells if "[Name]" in cells else []
        elif columns and len(cells) == len(columns) and re.fullmatch(NUMBER, ms := cells[columns.index("[avg ms]")]):
            found[cells[0], cells[-1]] = Operator(kind=cells[0], name=cells[-1][:120], time_ms=float(ms))
    inner = [each for each in found.values() if "Delegate" not in each.kind]
    split_up = len(inner) > 2 * (len(found) - len(inner))
    return tuple(sorted(inner if split_up else found.values(), key=lambda each: -each.time_ms)[:MOST_OPERATORS])
