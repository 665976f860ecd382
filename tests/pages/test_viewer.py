import re

import numpy as np
import pytest
from playwright.sync_api import expect

from core.intake.files import File
from core.intake.gather import read_one
from core.simulation.phantoms import ellipse, sector
from tests.makers import encoded, image


@pytest.fixture
def ct(user, series_folder):
    paths = sorted(series_folder.iterdir())
    user.upload(*paths)
    return read_one([File.at(path) for path in paths])


def number_in(user, row):
    text = user.page.locator("tr", has_text=row).first.locator("td").last.inner_text()
    return float(re.search(r"[\d.]+", text)[0])


def test_scrolling_windowing_and_zooming_need_no_rerun(user, ct):
    user.page.evaluate("""() => {
      window.reruns = 0;
      const send = WebSocket.prototype.send;
      WebSocket.prototype.send = function (...message) { window.reruns++; send.apply(this, message); };
    }""")
    user.press("Home")
    user.page.mouse.move(*user.at(120.5, 250.5))
    for _ in range(3):
        user.page.mouse.wheel(0, -100)
    expect(user.viewer.locator("output")).to_have_text("4 / 22")
    x, y, hu = map(int, re.findall(r"-?\d+", user.viewer.locator(".readout").inner_text()))
    assert (x, y) == pytest.approx((120, 250), abs=1)
    assert hu == ct.frame(3)[y, x]
    expect(user.viewer.locator(".sides")).to_have_text("ALPR")

    user.press("h")
    liver = ct.frame(3)[249:252, 119:122]
    user.viewer.get_by_label("Window preset").select_option("Bone")
    expect(user.viewer.locator(".status")).to_contain_text("W 1800 L 400")
    assert user.colour_at(120.5, 250.5)[0] == pytest.approx((liver.mean() + 500) / 1800 * 255, abs=5)
    user.drag((250, 250), (200, 200), button="right")
    width, level = map(int, re.findall(r"-?\d+", user.viewer.locator(".status").inner_text())[:2])
    assert (width < 1800, level < 400) == (True, True)

    user.press("1")
    assert np.subtract(user.at(110, 0), user.at(10, 0))[0] == pytest.approx(100)
    before = user.at(256, 256)
    user.drag((256, 256), (296, 226))
    assert np.subtract(user.at(256, 256), before) == pytest.approx((40, -30), abs=1)
    user.press("Space")
    expect(user.viewer.locator("output")).not_to_have_text("4 / 22")
    user.press("?")
    expect(user.viewer.locator(".help")).to_be_visible()
    assert user.page.evaluate("window.reruns") == 0


def test_a_calliper_is_measured_in_python_and_undone(user, ct):
    user.press("m")
    user.drag((100, 200), (228, 200))
    assert number_in(user, "Calliper 1") == pytest.approx(100, abs=1)
    user.drag((228, 200), (164, 200))
    assert number_in(user, "Calliper 1") == pytest.approx(50, abs=1)
    user.press("Control+z")
    assert number_in(user, "Calliper 1") == pytest.approx(100, abs=1)
    user.press("Control+z")
    expect(user.page.get_by_text("Calliper 1")).to_have_count(0)


def test_a_box_is_drawn_moved_and_deleted_and_the_count_follows(user, ct):
    user.sees("No stone seen")
    user.press("b")
    user.drag((180, 170), (200, 190))
    user.sees("1 stone,")
    user.sees("Corrected by the user")
    user.drag((190, 180), (250, 280))
    boxes = user.viewer.evaluate("root => root.getRootNode().viewer.data.editing.edits.boxes")
    assert boxes[-1]["box"] == pytest.approx([240, 270, 260, 290], abs=1)
    user.viewer.get_by_label("Label of the box").select_option("muddy_stone")
    user.sees("A layer of sand or sludge")
    user.press("Delete")
    user.sees("No stone seen")


def test_moving_the_roi_runs_the_model_again(user, real):
    user.upload(real["ultrasound"])
    user.sees("Long axis")
    user.press("r")
    x0, y0, _, y1 = user.viewer.evaluate("root => root.getRootNode().viewer.marks.roi")
    user.drag((x0, y0), (x0 + 20, y1 - 130))
    user.sees("Gallbladder not found")
    user.press("Control+z")
    user.sees("Long axis")


def test_an_outline_is_reshaped_and_drawn_and_measured_at_a_drawn_scale(user):
    user.upload(("phantom", encoded(image(sector(), "US", PatientID="U-1"))))
    before = number_in(user, "Long axis")
    user.press("o")
    user.drag((251, 139), (279, 149))
    assert number_in(user, "Long axis") == pytest.approx(before + 30, abs=4)
    user.drag(*ellipse((200, 220), 120, 60, 0, points=40))
    assert (number_in(user, "Long axis"), number_in(user, "Short axis")) == pytest.approx((120, 60), abs=2)
    user.press("m")
    user.drag((50, 50), (50, 250))
    user.fill("Or the last line's length, mm", "100")
    user.sees("Gallbladder 60 × 30 mm")
    user.save_for_new("U-1")
    user.click("Patients")
    user.fill("Search by name or ID", "U-1")
    user.sees("Gallbladder 60 × 30 mm")
    user.sees("The model's own answer")


def test_a_cine_loop_plays(user):
    user.upload(("loop", encoded(image(np.stack([sector(), sector() // 2, sector() // 3]), "US", FrameTime=200))))
    user.viewer.get_by_role("button", name="Play").click()
    for frame in ("2", "0"):
        user.page.wait_for_function(
            "([root, frame]) => root.dataset.frame === frame", arg=[user.viewer.element_handle(), frame]
        )
    expect(user.viewer.get_by_role("button", name="Play")).to_have_attribute("aria-pressed", "true")


def test_red_free_and_a_linked_step(user, real):
    user.upload(real["fundus"])
    user.press("h")
    red, green, _ = user.colour_at(480, 320)
    user.press("g")
    assert red > green + 30
    assert user.colour_at(480, 320) == pytest.approx([green] * 3, abs=2)
    user.choose("Show beside it", "what the model gets")
    user.press("+")
    user.drag((480, 320), (400, 300))
    script = "roots => roots.map(root => root.getRootNode().viewer.toScreen([300, 200]))"
    own, beside = user.page.locator(".viewer").evaluate_all(script)
    assert own == pytest.approx(beside, abs=1)


def test_two_fingers_zoom_on_a_phone(visit, server):
    user = visit(server, viewport={"width": 390, "height": 844}, has_touch=True)
    user.upload(("phantom", encoded(image(sector(), "US"))))
    (x, y), before = user.at(200, 150), user.viewer.evaluate("root => root.getRootNode().viewer.view.zoom")
    touch = user.page.context.new_cdp_session(user.page)
    for kind, apart in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", None)):
        fingers = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1)] if apart else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    user.settle()
    assert user.viewer.evaluate("root => root.getRootNode().viewer.view.zoom") == pytest.approx(2 * before, rel=0.05)
