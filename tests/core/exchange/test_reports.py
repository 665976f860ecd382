import csv
import io
import json
import re
import shutil
import subprocess
import zipfile
from datetime import date

import cv2
import highdicom as hd
import numpy as np
import pydicom
import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from PIL import Image

from core.analysis import analyze
from core.assessment import Request
from core.errors import TriscopeError
from core.evaluation.sources.opening import open_data_set
from core.exchange import pacs, research
from core.exchange.evidence import Image as Stored
from core.exchange.formats import Format, report_files
from core.geometry import fill
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.volumes import Plane
from core.jobs import inbox
from core.records.audit import trail
from core.records.patients import Patient
from core.records.signing import sign
from core.records.store import Store
from core.records.worklist import waiting
from tests.clinic import AWKWARD, NAME, amend, orthanc, save_frame
from tests.commands import triscope
from tests.makers import encoded, image, scan_of, tissue_region

PATIENT = Patient(patient_id="R-1", name=NAME, birth_date=date(1961, 2, 3), sex="female")
KINDS = ["fundus", "ct", "ultrasound", "ultrasound picture", "cine"]


def run(*command, typed=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, input=typed, capture_output=True)
    return (done.stdout + done.stderr).decode(errors="replace")


@pytest.fixture(scope="module")
def site(tmp_path_factory, library, real, series_folder, data):
    """A signed case of each kind. The photograph has an earlier visit."""
    store, pixels = Store(tmp_path_factory.mktemp("site")), np.array(Image.open(real["ultrasound"]).convert("L"))
    own = {
        "PatientID": "R-1",
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": NAME.replace(", ", "^"),
        "StudyDate": "20260304",
    }
    own["SequenceOfUltrasoundRegions"] = [tissue_region(0.04, 0.04, pixels.shape[1] - 1, len(pixels) - 1)]
    scans = {
        "earlier": scan_of((data / "fundus/deepdrid/1_l1.jpg").read_bytes()),
        "fundus": scan_of(real["fundus"].read_bytes()),
        "ct": read_one([File.at(path) for path in sorted(series_folder.iterdir())]),
        "ultrasound": scan_of(image(pixels, "US", **own)),
        "ultrasound picture": scan_of(real["ultrasound"].read_bytes()),
        "cine": scan_of(
            image(
                np.stack([pixels // 9, pixels]), "US", SOPClassUID=pydicom.uid.UltrasoundMultiFrameImageStorage, **own
            )
        ),
    }
    cases = {}
    for number, (kind, scan) in enumerate(scans.items(), 1):
        analysis = analyze(scan, Request(eye="left" if number < 3 else None), library)
        patient = Patient.of(scan.identity) if kind == "ct" else PATIENT
        case = store.save(analysis, patient, taken_on=date(2026, number, 4))
        stone = (
            analysis.findings.detections[0].model_dump()
            | {"slice": analysis.findings.frame, "label": "granular_stone", "box": (150, 200, 162, 212)}
            if kind == "ct"
            else None
        )
        edits = {"boxes": [*analysis.findings.detections, stone]} if stone else {}
        cases[kind] = amend(store, library, case, AWKWARD + "\nم", "Иванов^ 李", **edits)
    return store, cases


def files_of(site, kind, format_name):
    return report_files(site[0], site[1][kind].case_id, Format(format_name))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_pdf_says_it_all_and_text_stays_text(site, kind):
    case, pdf = site[1][kind], files_of(site, kind, "pdf")["report.pdf"]
    text = " ".join(run("pdftotext", "-raw", "-", "-", typed=pdf).split())
    wanted = [
        case.result.summary,
        AWKWARD,
        "Иванов^ 李",
        "[U+0645]",
        case.result.model.sha256,
        "Source of the advice",
        "not a medical device",
    ]
    wanted += {
        "fundus": [NAME, "Last visit, 2026-01-04"],
        "ct": ["Stone 1: density", "The model's own answer"],
        "ultrasound": [NAME, "Short axis"],
    }[kind]
    assert [each for each in wanted if each.replace(" ", "") not in text.replace(" ", "")] == []
    assert ("Draft" in text, "Error" in text) == (False, False)


def test_a_report_says_when_it_is_not_final(store, library, tmp_path):
    draft = save_frame(store, library)

    def standing(case):
        assert triscope("report", case.case_id, "--format", "pdf", "-o", tmp_path / "r.pdf").returncode == 0
        fhir = json.loads(report_files(store, case.case_id, Format.FHIR)["report.json"])
        return run("pdftotext", tmp_path / "r.pdf", "-"), fhir["status"]

    text, status = standing(draft)
    assert (text.count("Draft: not signed"), status) == (2, "preliminary")
    signed = sign(store, draft.case_id, "Doctor")
    text, status = standing(sign(store, signed.case_id, "Doctor", "Wrong organ", reject=True, as_signed=True))
    assert ("No result" in text, "Advice" in text, status) == (True, False, "cancelled")
    text, status = standing(signed)
    assert ("Replaced by a later version" in text, status) == (True, "entered-in-error")
    assert trail(store.database)[0][2:4] == ("exported a report", "P1")
    assert triscope("report", "absent", "-o", tmp_path / "r.pdf").returncode == 1


@pytest.mark.parametrize("kind", KINDS)
def test_fhir_validates(site, kind):
    report = DiagnosticReport.model_validate_json(files_of(site, kind, "fhir")["report.json"])
    assert (report.status, report.conclusion) == ("final", site[1][kind].result.summary)
    assert {each.reference for each in (report.subject, *report.result)} == {f"#{each.id}" for each in report.contained}
    assert any(AWKWARD in (each.valueString or "") for each in report.contained[1:])


@pytest.mark.parametrize("kind", KINDS)
def test_dicom_passes_dciodvfy(site, kind, tmp_path):
    files = files_of(site, kind, "dicom")
    assert ("seg.dcm" in files, len(files) - ("seg.dcm" in files)) == (
        kind not in KINDS[:2],
        1 + (kind not in ("ct", "ultrasound")),
    )
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        said = run("dciodvfy", tmp_path / name)
        assert re.search("ComprehensiveSR|Segmentation|SCImage", said)
        assert [line for line in said.splitlines() if line.startswith(("Error", "Abort"))] == [], name
    report = hd.sr.srread(tmp_path / "sr.dcm")
    assert (
        report.VerificationFlag,
        AWKWARD in str([each.value for each in report.iterall() if each.keyword == "TextValue"]).replace("\\'", "'"),
    ) == ("VERIFIED", True)
    assert kind == "ct" or report.PatientName == NAME.replace(", ", "^")


def test_a_mark_is_stored_in_the_files_own_orientation():
    stored = np.zeros((30, 50))
    stored[7, 11] = 1
    dataset = pydicom.Dataset()
    dataset.Rows, dataset.Columns = stored.shape
    for across, down in (((1, 0, 0), (0, 1, 0)), ((-1, 0, 0), (0, -1, 0)), ((0, 1, 0), (-1, 0, 0))):
        plane = Plane(np.array(across), np.array(down))
        upright = np.argwhere(plane.upright(stored))[:, ::-1] + 0.5
        assert Stored(dataset, None, plane).stored(upright).tolist() == [[11.5, 7.5]]


def test_the_round_trip_through_orthanc(site, store, home, tmp_path, series_folder, library):
    with orthanc(tmp_path) as settings:
        (home / "site.toml").write_text(settings)
        with pacs.client() as client:
            client.store_instances([pydicom.dcmread(path) for path in series_folder.iterdir()])
            client.store_instances([pydicom.dcmread(site[0].scan(site[1]["ultrasound"].case_id).files[0].open())])
            assert [each.identity.name for each in pacs.search(store, "müller")] == [NAME]
            assert (len(pacs.search(store)), pacs.search(store, patient_id="R-1", since=date(2026, 3, 5))) == (2, [])
            for study in pacs.search(store):
                inbox.do_job(store, inbox.receive(store, pacs.pull(store, study.uid)), lambda *_: None)
            pulled = {each.case.result.modality: each.case for each in waiting(store)}
            assert {kind: case.result.findings for kind, case in pulled.items()} == {
                kind: site[1][kind].model_result.findings for kind in ("ct", "ultrasound")
            }
            with pytest.raises(TriscopeError, match="once it is signed"):
                pacs.send(store, pulled["ct"].case_id)

            for kind in KINDS[:3]:
                pacs.send(site[0], site[1][kind].case_id)
                for content in files_of(site, kind, "dicom").values():
                    sent = pydicom.dcmread(io.BytesIO(content))
                    back = client.retrieve_instance(sent.StudyInstanceUID, sent.SeriesInstanceUID, sent.SOPInstanceUID)
                    assert [back.get(name) for name in ("PatientName", "ContentSequence", "PixelData")] == [
                        sent.get(name) for name in ("PatientName", "ContentSequence", "PixelData")
                    ]
            assert np.array_equal(
                back.pixel_array, fill(site[1]["ultrasound"].result.findings.outline, back.Columns, back.Rows)
            )
            count = len(client.search_for_instances())
            pacs.send(site[0], site[1]["ct"].case_id)
            assert (len(client.search_for_instances()), len(pacs.search(store))) == (count, 3)
        (home / "site.toml").write_text(settings.replace("secret", "wrong"))
        with pytest.raises(TriscopeError, match="Check the user and password"):
            pacs.search(store, "Secret")
    with pytest.raises(TriscopeError, match="cannot be reached") as caught:
        pacs.search(store, "Secret")
    assert "Secret" not in str(caught.value) + str(trail(store.database))


def test_research_gets_only_checked_pixels_and_no_identity(site, tmp_path):
    store, cases = site
    with pytest.raises(TriscopeError, match="No signed case is cleared"):
        research.export(store, io.BytesIO())
    for kind in KINDS[:4]:
        research.clear(store, cases[kind].case_id, research.shared(store, cases[kind])[0], clean=kind != KINDS[3])
    with (tmp_path / "r.zip").open("wb") as file:
        assert research.export(store, file) == 3
    with zipfile.ZipFile(tmp_path / "r.zip") as archive:
        texts = [
            *archive.namelist(),
            *(archive.read(name).decode("utf-8-sig") for name in archive.namelist() if not name.endswith(".png")),
        ]
        archive.extractall(tmp_path / "out")
    secrets = [
        "R-1",
        "Иван",
        "2026-",
        "1961-",
        "DROP",
        cases["ct"].patient_id,
        *(case.case_id for case in cases.values()),
    ]
    assert [each for each in secrets if each in "".join(texts)] == []
    (row,) = csv.DictReader(io.StringIO((tmp_path / "out/fundus/labels.csv").read_text("utf-8-sig")))
    assert (row["age_from"], row["grade"]) == ("60", str(cases["fundus"].result.findings.grade))
    assert [len(open_data_set(tmp_path / "out" / kind).examples) for kind in KINDS[:3]] == [1, 22, 1]


def test_text_around_the_sector_is_blanked_before_anyone_checks(store, library, real):
    pixels = np.pad(np.array(Image.open(real["ultrasound"]).convert("L")), ((60, 0), (0, 0)))
    cv2.putText(pixels, "DOE JANE 1961", (5, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    case = store.save(analyze(scan_of(encoded(image(pixels, "US"))), Request(), library), Patient(patient_id="P1"))
    shared = research.shared(store, case)[0].frame()
    assert (pixels[:30].any(), shared[:30].any(), shared.sum() > 0.9 * pixels[60:].sum()) == (True, False, True)
