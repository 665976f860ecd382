from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

from core.records.store import Store
from core.simulation.phantoms import ellipse, sector
from core.study.cohort import simulated
from core.study.table import as_csv
from tests.makers import encoded, image
from tools.dashboard import serving


def scale_by_hand(user):
    user.press("m")
    user.drag((50, 50), (50, 250))
    user.fill("Or the last line's length, mm", "100")


def tick(user, sign, answer):
    user.page.get_by_role("radiogroup", name=sign).get_by_text(answer, exact=True).click()


def test_from_a_cohort_and_two_views_to_an_assessment(visit, home):
    cohort = replace(simulated(), simulated=False)
    with serving(home) as address:
        user = visit(f"{address}/study")
        user.click("A simulated cohort")
        user.sees("They are simulated")
        expect(user.page.get_by_role("button", name="Adopt for this site")).to_be_disabled()
        user.click("A table")
        for rows, message in ((12, "is too small"), (200, "127 patients")):
            content = "\n".join(as_csv(cohort).splitlines()[:rows]).encode()
            user.page.locator("input[type=file]").set_input_files(
                {"name": "<b>.csv", "mimeType": "", "buffer": content}
            )
            user.sees(message)
        user.sees("Width rule, 35 mm")
        expect(user.page.locator(".js-plotly-plot")).to_be_visible()
        user.choose("Classifier", "Logistic regression")
        user.click("Adopt for this site")
        user.sees("The site's classifier")

        user.click("Review")
        user.upload(("long", encoded(image(sector(), "US", PatientID="U-1"))))
        user.click("Longitudinal")
        user.press("o")
        user.drag(*ellipse((200, 170), 180, 84, 0, points=40))
        scale_by_hand(user)
        user.sees("Gallbladder 90 × 42 mm, distended")
        user.save_for_new("U-1")
        user.sees("There is no outlined transverse view")

        user.upload(("across", encoded(image(np.ascontiguousarray(sector()[:, ::-1]), "US", PatientID="U-1"))))
        user.click("Transverse")
        user.press("o")
        user.page.mouse.click(*user.at(200, 120))
        user.sees("Corrected by the user")
        user.drag((252, 101), (240, 106))
        scale_by_hand(user)
        user.click("Save")
        user.sees("Volume")
        user.sees("Width rule: distended")
        user.sees("Logistic regression, adopted on")
        user.sees("Tokyo Guidelines: cannot tell yet")
        for sign in ("Murphy's sign", "Fever"):
            tick(user, sign, "Yes")
        user.click("Record")
        user.sees("Tokyo Guidelines: suspected")
        tick(user, "Long axis from 8 cm", "Yes")
        user.click("Record")
        user.sees("Tokyo Guidelines: definite")
        user.page.goto("about:blank")
    along, across = Store(home).history("U-1")
    assert (along.result.findings.view, across.result.findings.view) == ("longitudinal", "transverse")
    assert 44 < across.result.findings.long_axis_mm < 53
