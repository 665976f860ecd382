"""The command line, as a user's script calls it."""

import json
import subprocess
import sys

from core.settings import ROOT


def triscope(*arguments, python=(), typed=None):
    command = [sys.executable, *python, "-m", "core.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300, input=typed)


def lines(run):
    return [json.loads(line) for line in run.stdout.splitlines()]
