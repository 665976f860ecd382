"""The time and the peak memory of whole commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from core.settings import ROOT

REPEATS = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*arguments: object) -> Cost:
    """Of `python -m ARGUMENTS`. GNU time starts it, because a child's peak memory begins at that of its parent."""
    command = ["/usr/bin/time", "--format=%M", sys.executable, "-m", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True)
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


def in_turns(commands: Sequence[Sequence[object]], repeats: int = REPEATS) -> list[Cost]:
    """The median for each command."""
    rounds = [[cost(*command) for command in commands] for _ in range(repeats)]
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
