import io
import json
from urllib.error import HTTPError
from urllib.request import Request as HttpRequest

import numpy as np
import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect

from core.analysis import analyze
from core.assessment import Request
from core.records.store import Store
from core.settings import RESEARCH_USE
from core.simulation.phantoms import sector
from tests.makers import encoded, image, picture, scan_of, zipped
from tools.dashboard import direct, serving

AWKWARD = '<img src=x onerror="alert(1)"> **b** [a](b) :smile: $x$ \'; --'


def test_each_modality_goes_from_upload_to_a_case_that_outlives_a_restart(visit, real, library, home):
    expected = {name: analyze(scan_of(path.read_bytes()), Request(), library) for name, path in real.items()}
    with serving(home) as address:
        user, last = visit(address), None
        for modality, path in real.items():
            result = expected[modality].result
            user.upload(path)
            user.sees(result.summary)
            user.sees(result.model.sha256)
            user.sees("inference")
            if last:
                user.fill("Search by name or ID", "P-1")
                user.sees(f": {last}")
                user.click("Save")
            else:
                user.save_for_new("P-1", AWKWARD)
            user.click("Save")
            user.sees(f"Saved for {AWKWARD} (P-1).")
            last = result.summary
        user.page.goto("about:blank")
    assert [case.result.findings for case in Store(home).history("P-1")] == [
        each.findings for each in expected.values()
    ]

    with serving(home) as address:
        user = visit(f"{address}/patients")
        user.sees(AWKWARD)
        user.fill("Search by name or ID", "onerror")
        user.choose("Patient", "P-1")
        rows = user.page.locator("table.facts").first.locator("tr:has(td)")
        expect(rows).to_contain_text([each.result.summary for each in expected.values()])
        expect(user.viewer).to_have_attribute("data-frame", "0")
        expect(user.page.get_by_text(RESEARCH_USE)).to_have_count(1)
        user.page.goto("about:blank")


def test_the_last_step_shows_exactly_the_pixels_that_the_model_gets(user, real, library):
    user.upload(real["fundus"])
    user.sees("what the model gets")
    shown = user.page.locator(".steps img").last.evaluate("image => image.src")
    stages = analyze(scan_of(real["fundus"].read_bytes()), Request(), library).run.prepared.stages
    expect(user.page.locator(".steps img")).to_have_count(len(stages))
    np.testing.assert_array_equal(
        Image.open(io.BytesIO(user.page.request.get(shown).body())), stages[-1].picture.pixels
    )


def test_unreadable_files_are_named_and_the_others_go_on(user, real):
    cut = ("cut.jpg", real["ct"].read_bytes()[:5000])
    user.upload(cut, ("<b>x</b>.txt", b"Hello"), ("cat.png", picture(skimage.data.chelsea())), real["fundus"])
    user.sees("cut.jpg: The picture is damaged or cut off")
    user.sees(".txt: This is not a DICOM")
    user.sees("cat.png: This is not a fundus photograph, an abdominal CT or an ultrasound image.")
    user.sees("Confidence")


def test_the_example_and_overriding_its_modality(user):
    user.click("Load an example")
    user.sees("Grade ")
    user.choose("Modality", "CT")
    user.sees("This looks like a fundus photograph, not an abdominal CT.")
    user.choose("Modality", "Fundus")
    user.sees("Grade ")
    user.click("Save")
    user.sees("Nothing was saved")


def test_dicom_fills_in_the_patient_and_another_id_needs_confirmation(user):
    dataset = image(sector(), "US", PatientID="D-1", PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 100")
    user.upload(("IM1", encoded(dataset)))
    expect(user.page.get_by_label("Name", exact=True)).to_have_value("Müller, Zoë")
    user.fill("Patient ID", "D-2")
    user.sees("The scan belongs to the patient ID D-1, not D-2.")
    expect(user.page.get_by_role("button", name="Save")).to_be_disabled()
    user.click("I confirm that this is the same person")
    user.click("Save")
    user.sees("Saved for Müller, Zoë (D-2).")


def test_cases_keep_their_own_choices_while_another_is_shown(user, real):
    user.upload(
        ("right.jpg", real["fundus"].read_bytes()), ("both.zip", zipped({"us.png": real["ultrasound"].read_bytes()}))
    )
    user.click("Right")
    user.sees("(right eye)")
    user.choose("Case", "us.png")
    user.sees("Long axis")
    user.click("Patients")
    user.click("Review")
    user.choose("Case", "right.jpg")
    user.sees("(right eye)")


def test_a_folder_of_pictures_as_one_series(user, real):
    user.click("Folder")
    user.click("One series")
    user.page.set_input_files("input[type=file]", real["ct"].parent)
    expect(user.viewer.locator("output")).to_contain_text("/ 49")
    expect(user.viewer.locator(".sides")).to_be_hidden()


def test_one_healthy_eye_is_no_all_clear_until_the_other_is_accounted_for(user):
    user.click("Load an example")
    user.click("Left")
    user.save_for_new("E-1")
    user.sees("Photograph the right eye")
    user.click("No right eye")
    user.click("Record")
    user.sees(": No referral")
    user.click("Sudden loss of sight")
    user.click("Record")
    user.sees(": Needs care today")


def test_two_visits_side_by_side_with_their_trend(user, real):
    for day in ("20230101", "20240101"):
        pixels = np.asarray(Image.open(real["fundus"]))
        user.upload((day, encoded(image(pixels, "OP", PatientID="V-1", StudyDate=day, ImageLaterality="L"))))
        user.click("Save")
        user.sees("Saved for V-1")
    user.click("Patients")
    user.fill("Search by name or ID", "V-1")
    user.sees("Left eye")
    user.choose("Beside it", "2023-01-01")
    expect(user.page.locator(".viewer")).to_have_count(2)
    user.press("1")
    expect(user.page.locator(".viewer .status")).to_contain_text(["100%", "100%"])


@pytest.mark.parametrize(
    "headers", [{"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}], ids=json.dumps
)
def test_a_request_from_another_site_is_turned_away(server, headers):
    with pytest.raises(HTTPError, match="403"):
        direct.open(HttpRequest(f"{server}/triscope/viewer/viewer.js", headers=headers))


def test_frames_need_their_token_and_pages_may_load_nothing_from_elsewhere(server):
    with pytest.raises(HTTPError, match="404"):
        direct.open(f"{server}/triscope/frames/guess/0")
    assert direct.open(server).headers["Content-Security-Policy"].startswith("default-src 'self'")
