import hashlib
import json
import os
import threading
import time

import adbutils
import pytest

from core.android import bench, programs
from core.android.device import FOLDER, DeviceError
from core.android.health import identity_of
from core.android.measurements import stored
from core.android.timing import Sweep, run_sweep
from core.errors import TriscopeError
from core.jobs.worker import CancelledError
from core.records.database import Database
from tests.commands import triscope

MODEL = "ultrasound-unet"


def running(device):
    return device.run("pgrep", "-f", "benchmark_model.*[-]-graph").output.split()


def sweep(device, library, home, report=lambda *_: None, **options):
    order = Sweep(**{"device": device.serial, "models": [MODEL], "threads": [1], "runs": 2, **options})
    return list(run_sweep(order, library, Database(home), report))


def once_running(device, act):
    def report(*_):
        if not done.is_set() and (processes := running(device)):
            done.set()
            act(processes)

    done = threading.Event()
    return report


def test_it_is_listed_with_its_health(device):
    (entry,) = (each for each in json.loads(triscope("devices", "--json").stdout) if each["serial"] == device.serial)
    assert (entry["state"], entry["problem"]) == ("device", None)
    assert all(entry[name] for name in ("model", "chip", "abis", "android", "battery_percent", "temperature_c"))


def test_arguments_are_quoted_and_calls_end(device):
    odd = "a b; echo $(id) `id` '\"*"
    assert device.run("echo", odd).output == odd + "\n"
    with pytest.raises(DeviceError, match="did not end"):
        device.run("sleep", "30", seconds=0.5)


def test_a_push_goes_by_bytes_and_not_by_name_or_size(device):
    assert triscope("devices", "--clean", device.serial).returncode == 0

    def push():
        return json.loads(triscope("push", "--model", "ct-ssdlite", "--device", device.serial, "--json").stdout)

    first, second_look = push()
    assert (first["sent"], second_look["model"]) == (True, "ct-second-look:int8")
    assert hashlib.sha256(device.get(first["path"])).hexdigest() == first["sha256"]
    device.run("dd", "if=/dev/zero", f"of={first['path']}", "bs=1", "count=8", "conv=notrunc")
    assert [each["sent"] for each in push()] == [True, False]
    (one, _), (other, sent) = device.put(b"one", "m.tflite"), device.put(b"two", "m.tflite")
    assert (sent, device.get(one), device.get(other)) == (True, b"one", b"two")
    device.clean()
    assert device.run("ls", FOLDER).status != 0


def test_timing_by_command(device, home):
    done = triscope("time", "--model", MODEL, "--device", device.serial, "--runs", 3, "--threads", 1, "--json")
    (line,) = json.loads(done.stdout)
    assert (line["ran_on"], line["inference_only"], len(line["program_sha256"])) == ("xnnpack", True, 64)
    assert 0 < line["min_ms"] <= line["median_ms"] <= line["p95_ms"] <= line["max_ms"]
    assert min(line["startup_ms"], line["first_ms"], line["operators"][0]["time_ms"]) > 0
    assert [each.line() for each in stored(Database(home))] == [line]


def test_a_fallback_a_failure_and_heat_are_each_named(device, stand_in, library, home, monkeypatch):
    monkeypatch.setattr(bench, "MOST_REST_SECONDS", 0)
    stand_in("hot", 99)
    with pytest.raises(TriscopeError, match="did not run on nnapi: Failed to apply NNAPI"):
        sweep(device, library, home, backends=["nnapi", "gpu"], runs=1)
    (timing,) = stored(Database(home))
    assert (timing.asked, timing.ran_on, timing.throttled, timing.drain_mah) == ("gpu", "cpu, not gpu", True, 0.5)
    assert timing.device.name == "Stand-in (emulated: not a phone's time)"


def test_it_waits_for_a_hot_device_to_cool(device, stand_in):
    stand_in("hot", 2)
    with bench.Bench.on(device.serial, programs.Kind.CLASSIC, lambda: None) as held:
        assert held.rested(None).temperature_c == 30.1


def test_a_killed_run_leaves_an_error_and_no_record(device, library, home):
    with pytest.raises(DeviceError, match="killed"):
        sweep(device, library, home, once_running(device, lambda found: device.run("kill", "-9", found[-1])), runs=9999)
    assert stored(Database(home)) == []


def test_cancel_ends_the_program_and_frees_the_device(device, library, home):
    def cancel(_processes):
        with pytest.raises(DeviceError, match="Someone else"):
            sweep(device, library, home.with_name("another site"))
        raise CancelledError

    with pytest.raises(CancelledError):
        sweep(device, library, home, once_running(device, cancel), runs=9999)
    for _ in range(50):
        time.sleep(0.1 * bool(running(device)))
    with device.alone():
        assert (running(device), stored(Database(home))) == ([], [])


def test_unplugged_half_way(device, stand_in, library, home):
    with pytest.raises(DeviceError, match=r"connection .* was lost"):
        sweep(device, library, home, once_running(device, lambda _: adbutils.adb.disconnect(device.serial)), runs=9999)
    assert stored(Database(home)) == []


def test_full_storage_and_a_wrong_abi_say_what_to_do(device, stand_in, tmp_path):
    stand_in("full")
    with pytest.raises(DeviceError, match=r"is full.*--clean"):
        device.put(os.urandom(9), "m.tflite")
    (tmp_path / "program").write_bytes(b"\x7fELF".ljust(18) + b"\x28\x00 warmup_runs BENCHMARK RESULTS")
    done = triscope("time", "--model", MODEL, "--device", device.serial, "--program-file", tmp_path / "program")
    assert (done.returncode, "litert2 program for armeabi-v7a" in done.stderr) == (1, True)
    with pytest.raises(DeviceError, match="is for armeabi-v7a, and Stand-in runs arm64-v8a"):
        programs.install(programs.Kind.LITERT, device, identity_of(device))


def test_parity_on_a_real_image_and_no_pixel_stays(device, real):
    done = triscope("parity", real["ultrasound"], "--model", MODEL, "--device", device.serial, "--json")
    (line,) = json.loads(done.stdout)
    assert (done.returncode, line["same"], line["cases"], line["ran_on"]) == (0, 1, 1, "xnnpack")
    assert line["largest_difference"] < 3
    assert ".bin" not in device.run("ls", FOLDER).output


def test_in_the_browser_wrong_outputs_are_caught(device, stand_in, visit, server, real):
    stand_in("wrong")
    user = visit(f"{server}/device")
    user.click("Look for devices")
    user.sees("QEMU Cortex-A76")
    user.choose("Device", device.serial)
    user.choose("Models", f"{MODEL}:int8")
    user.page.keyboard.press("Escape")
    user.fill("Runs", "1")
    user.click("Start timing")
    user.page.get_by_text("Slowest operators").wait_for(timeout=120_000)
    user.sees("Stand-in (emulated: not a phone's time)")
    assert user.page.locator(".js-plotly-plot").count() == 0
    user.click("Same answers")
    user.upload(real["ultrasound"])
    user.page.get_by_role("button", name="Compare").click()
    user.page.get_by_role("cell", name="0 of 1").wait_for(timeout=120_000)
    user.sees("Assessed")
