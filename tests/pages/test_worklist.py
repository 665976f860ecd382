import re
import zipfile
from datetime import date

import pydicom
from playwright.sync_api import expect

from core.exchange import pacs
from core.records.follow_up import FollowUp, Referral, follow_up_of, plan
from core.records.signing import sign
from core.records.worklist import waiting
from core.simulation.phantoms import sector
from tests.clinic import AWKWARD, orthanc, save_frame
from tests.makers import encoded, image
from tools.dashboard import serving


def test_from_a_days_files_to_signed_cases(visit, store, home, real, series_folder):
    files = [real["fundus"], *sorted(series_folder.iterdir())]
    with serving(home) as address:
        user, held = visit(f"{address}/worklist"), []
        user.sees("Nothing waits")
        user.page.route("**/frames/**", lambda route: held.append(route))
        user.page.locator("input[type=file]").set_input_files(files)
        user.sees("Waiting: 2")
        rows = user.page.locator("table.facts").last.locator("tr:has(td)")
        expect(rows).to_contain_text([re.compile("Not filed: train_IDRiD_102"), "Negative"])
        user.click("New patient")
        user.fill("Patient ID", "W-1")
        user.fill("Name", AWKWARD)
        user.click("File it")
        user.choose("Your grade", "4 Proliferative")
        user.page.get_by_label("Signed by").fill("Doctor **One**")
        user.page.get_by_label("Note").fill(AWKWARD)
        button = user.page.get_by_role("button", name="Sign and next")
        user.page.keyboard.press("Alt+s")
        user.settle()
        expect(button).to_be_disabled()
        assert len(waiting(store)) == 2

        for route in held:
            route.continue_()
        user.page.unroute("**/frames/**")
        expect(button).to_be_enabled()
        user.page.keyboard.press("Alt+s")
        user.sees("Amended and signed by Doctor **One**")
        user.sees("Waiting: 1")
        expect(button).to_be_enabled()
        user.click("Reject")
        user.sees("Say in the note why")
        button.click()
        user.sees("Nothing waits")
        signed = store.history("W-1")[-1]
        assert (signed.result.findings.grade, signed.signature.note, follow_up_of(store, "W-1").referral) == (
            4,
            AWKWARD,
            "needed",
        )

        user.click("Second reading")
        user.choose("Case", "W-1")
        user.sees_image()
        assert "Amended" not in user.page.locator("body").inner_text()
        user.click("Cannot tell")
        user.page.get_by_label("Signed by").fill("Doctor Two")
        user.click("Add and next")
        assert [(each.reader, each.blind) for each in store.case(signed.case_id).readings] == [("Doctor Two", True)]
        user.click("Agreement")
        user.sees("in the last 2 signed cases")
        plan(store, "W-1", follow_up_of(store, "W-1"), FollowUp(Referral.SENT, date(2020, 1, 1)))
        user.click("Overdue")
        with user.page.expect_download() as download:
            user.click("CSV")
        assert "\"'=1+1" in download.value.path().read_text("utf-8")

        user.page.goto(f"{address}/research")
        for label in ("Yes: withhold it", "No: clear it"):
            user.page.get_by_role("button", name=label).click()
            user.settle()
        user.sees("1 cleared, 0 to be checked, 1 withheld")
        with user.page.expect_download() as download:
            user.click("Download the cleared cases")
        assert "fundus/labels.csv" in zipfile.ZipFile(download.value.path()).namelist()
        user.page.goto("about:blank")


def test_two_people_on_one_case_and_putting_records_right(visit, store, home, library):
    case, _ = save_frame(store, library, "A"), save_frame(store, library, "B")
    with serving(home) as address:
        user = visit(f"{address}/worklist")
        user.page.get_by_label("Signed by").fill("Second")
        expect(user.page.get_by_role("button", name="Sign and next")).to_be_enabled()
        sign(store, case.case_id, "First")
        user.page.get_by_role("button", name="Sign and next").click()
        user.sees("First has just signed this case")
        assert len(waiting(store)) == 1

        user.click("Patients")
        user.fill("Search by name or ID", "A")
        user.click("Amend")
        user.page.get_by_label("Note").fill("On second thoughts")
        user.page.get_by_role("button", name=re.compile("^Sign")).click()
        user.sees("(replaced by a later version)")
        user.click("Merge a duplicate")
        user.page.get_by_label("Search by name or ID").nth(1).fill("B")
        user.page.keyboard.press("Enter")
        user.click("I confirm that they are one person")
        user.click("Merge")
        assert ([each.patient_id for each in store.search()], len(store.history("A"))) == (["A"], 3)
        user.click("Erase")
        user.fill("Type the patient's ID to confirm", "A")
        user.click("Erase for good")
        user.sees("There are no patients yet")
        assert list((home / "originals").glob("*/*")) == []
        user.page.goto("about:blank")


def test_from_the_pacs_and_back(visit, store, home, tmp_path):
    with orthanc(tmp_path) as settings, serving(home) as address:
        (home / "site.toml").write_text(settings)
        with pacs.client() as client:
            frame = encoded(image(sector(), "US", PatientID="PX", PatientName="<i>Pacs^**Person**"))
            client.store_instances([pydicom.dcmread(pydicom.filebase.DicomBytesIO(frame))])
        user = visit(f"{address}/pacs")
        user.fill("Name", "pacs")
        user.sees("<i>Pacs, **Person**")
        user.click("Pull")
        user.click("Worklist")
        user.page.get_by_label("Signed by").fill("Doctor")
        user.page.get_by_role("button", name="Sign and next").click()
        user.sees("Nothing waits")
        user.click("Patients")
        user.fill("Search by name or ID", "PX")
        user.click("Send to the PACS")
        user.sees("The PACS has stored")
        assert "SR" in pacs.search(store)[0].modalities
        user.page.goto("about:blank")
