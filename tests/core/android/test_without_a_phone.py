import hashlib
import json
import socket
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from filelock import FileLock

from core.android import programs
from core.android.device import Device, DeviceError, connect
from core.android.export import exported
from core.android.health import identified, survey
from core.android.measurements import stored
from core.errors import TriscopeError, UsageError
from core.records.database import Database
from tests.commands import triscope

PHONE = (
    "[ro.product.model]: [Pixel 8]\n[ro.product.cpu.abilist]: [arm64-v8a,armeabi-v7a]\n[ro.board.platform]: [zuma]\n"
)
PROGRAM = b"\x7fELF".ljust(18) + b"\xb7\x00 warmup_runs"


@contextmanager
def served(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("", "turn on usb debugging"),
        ("P\tunauthorized\n", "allow usb debugging"),
        ("P\toffline\n", "plug it in again"),
        ("P\tno permissions (user in plugdev group)\n", "udev"),
        ("Q\toffline\n", "there are: q"),
    ],
)
def test_each_state_says_what_to_do(monkeypatch, listing, message):
    class Adb(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(99)
            self.request.sendall(f"OKAY{len(listing):04x}{listing}".encode())

    with served(socketserver.TCPServer(("127.0.0.1", 0), Adb)) as port:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        with pytest.raises(DeviceError, match=f"(?i){message}"):
            Device("P")
        assert [bool(each["problem"]) for each in survey()] == [True] * bool(listing)


def test_without_adb(monkeypatch, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(unused.getsockname()[1]))
        monkeypatch.setenv("ADBUTILS_ADB_PATH", str(tmp_path / "absent"))
        done = triscope("devices", "--json")
        with pytest.raises(UsageError):
            connect("no address; reboot")
    assert (done.returncode, done.stdout, "Install Android's platform tools" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("properties", "machine", "emulated"),
    [
        (PHONE, "aarch64", False),
        (PHONE, "armv8l", False),
        (PHONE, "x86_64", True),
        (PHONE + "[ro.boot.qemu]: [1]", "aarch64", True),
        ("getprop: not found", "aarch64", True),
    ],
)
def test_only_a_real_phone_counts_as_one(properties, machine, emulated):
    assert identified("P", properties, machine).emulated is emulated


def test_a_program_is_downloaded_for_the_abi_and_its_hash_is_kept(monkeypatch):
    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(PROGRAM) + 9 * (self.path == "/cut"))
            self.end_headers()
            self.wfile.write(b"<html>".ljust(len(PROGRAM)) if self.path == "/page" else PROGRAM)

    phone, classic = identified("P", PHONE, "aarch64"), programs.Kind.CLASSIC
    with served(HTTPServer(("127.0.0.1", 0), Files)) as port:
        for name, message in (("cut", "broke off"), ("page", "not benchmark_model")):
            monkeypatch.setattr(programs, "ADDRESSES", {(classic, "arm64-v8a"): f"http://127.0.0.1:{port}/{name}"})
            with pytest.raises(TriscopeError, match=message):
                programs.download(classic, phone)
        assert programs.kept() == {}
        monkeypatch.setattr(programs, "ADDRESSES", {(classic, "arm64-v8a"): f"http://127.0.0.1:{port}/whole"})
        programs.download(classic, phone)
        with pytest.raises(DeviceError, match="publishes no litert2"):
            programs.download(programs.Kind.LITERT, phone)
    assert programs.kept() == {(classic, "arm64-v8a"): hashlib.sha256(PROGRAM).hexdigest()}


def test_this_computer_is_timed_by_one_user_at_a_time(home):
    command = ("time", "--model", "ct-ssdlite", "--device", "host", "--threads", 1, "--json")
    lines = json.loads(triscope(*command).stdout)
    assert [(each["model"]["id"], each["ran_on"]) for each in lines] == [
        ("ct-ssdlite", "xnnpack"),
        ("ct-second-look", "xnnpack"),
    ]
    assert all(
        each["runs"] >= 50 and 0 < each["median_ms"] <= each["p95_ms"] and each["memory_mb"] > 0 for each in lines
    )
    assert triscope(*command, "--backend", "gpu").returncode == 2
    with FileLock(home / "timing.lock"):
        assert "Someone else" in triscope(*command).stderr
    assert len(stored(Database(home))) == 2


def test_an_export_is_enough_to_get_the_golden_tensors(library, tmp_path):
    assert triscope("models", "export", "ct-ssdlite", "-o", tmp_path).returncode == 0
    for model in (library.model("ct-ssdlite"), library.model("ct-ssdlite").second_look):
        folder = tmp_path / model.manifest.id
        described = json.loads((folder / "android.json").read_text())
        assert (folder / "model.tflite").read_bytes() == model.path.read_bytes()
        pixels = cv2.imread(folder / described["steps"][-1]["golden"], cv2.IMREAD_UNCHANGED)
        assert pixels.tobytes() == (folder / "golden/input.bin").read_bytes()
        run = Interpreter(str(folder / "model.tflite")).get_signature_runner()
        for name, values in run(pixels=np.reshape(pixels, described["input"]["shape"])).items():
            assert values.tobytes() == (folder / f"golden/{name}.bin").read_bytes()


def test_an_export_marks_what_needs_opencv_contrib(library):
    name = "fundus-mobilenetv2-published"
    steps = json.loads(exported(library.model(name))[f"{name}/android.json"])["steps"]
    assert [each["kind"] for each in steps if each["needs_opencv_contrib"]] == ["retina_filter"]
