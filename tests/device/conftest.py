"""These tests use the device that ANDROID_SERIAL names. A phone needs benchmark_model in /data/local/tmp."""

import os
import time

import pytest

from core.android.device import Device, connect, states
from core.android.health import identity_of
from tests.pages.conftest import browser, server, visit  # noqa: F401

STATE = "/data/local/tmp/stand-in"


@pytest.fixture
def device():
    serial = os.environ.get("ANDROID_SERIAL")
    if not serial:
        pytest.skip("ANDROID_SERIAL names no device")
    if ":" in serial:
        connect(serial)
    for _ in range(100):
        if states().get(serial) == "device":
            break
        time.sleep(0.05)
    found = Device(serial)
    found.remove(STATE)
    return found


@pytest.fixture
def stand_in(device):
    """Sets one of the stand-ins' states."""
    if identity_of(device).model != "Stand-in":
        pytest.skip("only the stand-ins can be made to do this")
    device.run("mkdir", "-p", STATE)
    return lambda name, value="": device.run("sh", "-c", f"echo {value} > {STATE}/{name}")
