"""A real server on loopback, and Chromium on it. The browser tests and the benchmarks share this."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import Browser, sync_playwright

from core.settings import ROOT

CHECKOUT = (sys.executable, "-m", "core.cli")
direct = build_opener(ProxyHandler({}))


@contextmanager
def serving(home: Path, command: Sequence[str] = CHECKOUT, cwd: Path = ROOT, start: str = "serve") -> Iterator[str]:
    """The address of a fresh server, which is killed afterwards."""
    port = free_port()
    environment = {**os.environ, "TRISCOPE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true", "PYTHONPATH": ""}
    with subprocess.Popen([*command, start, "--port", str(port)], cwd=cwd, env=environment) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/_stcore/health", server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(address: str, server: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(address, timeout=5).close()
        except HTTPError:
            return
        except OSError:
            time.sleep(0.1)
        else:
            return
    raise RuntimeError("The server did not start.")


def chromium_path() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium_path()) as browser:
        yield browser
