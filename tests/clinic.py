"""Cases to work with, and a PACS."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pytest

from core.analysis import analyze
from core.assessment import Request
from core.edits import Edits
from core.records.patients import Patient
from core.records.signing import Amendment, reopened, sign
from core.simulation.phantoms import sector
from tests.makers import image, scan_of
from tools.dashboard import free_port, wait_for

AWKWARD = '=1+1 <img src=x onerror="alert(1)"> **b** [a](b) {nb} ../x \'; DROP TABLE cases; --'
NAME = "Żółć-Müller, Иванна 张伟"
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def save_frame(store, library, patient_id="P1", day=date(2026, 1, 5), **attributes):
    """A drawn ultrasound frame, which its header carries past the gate."""
    scan = scan_of(image(sector(), "US", PatientID=patient_id, StudyDate=f"{day:%Y%m%d}", **attributes))
    return store.save(analyze(scan, Request(), library), Patient.of(scan.identity))


def amend(store, library, case, note="", signer="Doctor", **edits):
    amendment = Amendment(reopened(store, case, library), case.request, Edits(**edits))
    return sign(store, case.case_id, signer, note, amendment=amendment, as_signed=bool(case.signature))


@contextmanager
def orthanc(folder):
    """The `[pacs]` part of site.toml for an Orthanc that answers only this computer, and only with its password."""
    if not shutil.which("Orthanc") or not PLUGIN.exists():
        pytest.skip("Orthanc with its DICOMweb plug-in is not installed")
    port = free_port()
    settings = {
        **dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(folder)),
        "HttpPort": port,
        "DicomServerEnabled": False,
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {"triscope": "secret"},
        "Plugins": [str(PLUGIN)],
        "DefaultEncoding": "Utf8",
        "DicomWeb": {"Enable": True},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with subprocess.Popen(["Orthanc", folder / "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/system", server)
            yield f'[pacs]\nurl = "http://127.0.0.1:{port}/dicom-web"\nuser = "triscope"\npassword = "secret"\n'
        finally:
            server.kill()
