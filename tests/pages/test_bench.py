import re
import shutil

import pytest
import tensorflow as tf
from playwright.sync_api import expect

from core.evaluation.bench import Bench
from core.records.database import Database
from tests.foreign import classifier, converted, unit_examples
from tools.dashboard import serving

GRADER = "fundus-mobilenetv2"


def start(user, *models):
    for model in models:
        user.choose("Models", model)
        user.page.keyboard.press("Escape")
    user.page.locator(".st-key-start button").click()


def progress(user, at_least):
    shown = user.page.get_by_text(re.compile(r": \d+ of \d+\."))
    user.page.wait_for_function(
        "n => +(document.body.innerText.match(/: (\\d+) of \\d+\\./)?.[1] ?? 0) >= n", arg=at_least, timeout=60_000
    )
    return int(re.search(r": (\d+) of", shown.inner_text())[1])


def click_cell(user, row, column, size):
    cell = user.page.locator(".barlayer .point").nth(row * size + column)
    cell.scroll_into_view_if_needed()
    box = cell.bounding_box()
    user.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=80)
    user.settle()


def test_two_models_through_a_reload_and_a_crash_to_one_case(visit, sets, tmp_path):
    rows = [f"{row.file};{row['patient']};{row.grade};{row['source']}" for row in sets["fundus"].split("val")[::3]]
    (tmp_path / "labels.csv").write_text("\n".join(["Bild;Patient;Grade;Source", *rows, "gone.jpg;x;1;"]))
    with serving(tmp_path / "home") as address:
        user = visit(f"{address}/evaluate")
        user.fill("Path", str(tmp_path / "labels.csv"))
        user.choose("Column of the file", "bild")
        user.sees("There is no such file.")
        start(user, f"{GRADER}:int8", f"{GRADER}:float16")
        progress(user, 10)
        user.page.reload()
        assert progress(user, 60) < 2 * len(rows)
        user.page.goto("about:blank")
    assert sum(len(each.runs) for each in Bench(Database(tmp_path / "home")).evaluations()) < 2

    with serving(tmp_path / "home") as address:
        user = visit(f"{address}/evaluate")
        expect(user.page.get_by_text("Leaderboard")).to_be_visible(timeout=120_000)
        expect(user.page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=120_000)
        user.sees(f"{GRADER}:float16 was tuned on {len(rows)} of these")
        user.settle()
        count = user.page.locator(".barlayer .point").nth(2).text_content()
        click_cell(user, 0, 2, 5)
        user.sees(f"Truth 0, answer 2: {count} image")
        user.page.get_by_role("img", name="Open this case").first.click()
        user.sees_image()
        expect(user.page.get_by_role("dialog")).to_contain_text(re.compile("labelled 0.*Grade 2", re.DOTALL))
        user.page.keyboard.press("Escape")

        user.click("Curves")
        user.page.get_by_role("slider").press("End")
        user.page.get_by_role("radio", name="Missed").click()
        user.sees("Missed at 1.000")
        user.click("Against another")
        user.sees("McNemar")
        user.choose("Subgroups by", "source")
        user.sees("By source")
        with user.page.expect_download() as download:
            user.click("HTML report")
        download.value.save_as(tmp_path / "run.html")
    report = visit((tmp_path / "run.html").as_uri())
    expect(report.page.locator(".barlayer .point")).to_have_count(50)


def test_a_zip_of_masks_shows_the_truth_beside_the_answer(visit, server, sets, tmp_path):
    for row in [row for row in sets["ct"].split("val") if row["gallbladder"] == "1"][8:12]:
        for column, folder in (("file", "images"), ("mask", "masks")):
            (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(row.path(column), tmp_path / "set" / folder)
    user = visit(f"{server}/evaluate")
    user.click("Upload a zip")
    user.page.locator("input[type=file]").set_input_files(shutil.make_archive(tmp_path / "ct", "zip", tmp_path / "set"))
    user.sees("4 images of 4 patients.")
    start(user, "ct-ssdlite:int8")
    user.sees("Mean AP50")
    user.settle()
    click_cell(user, 0, 0, 3)
    user.page.get_by_role("img", name="Open this case").first.click()
    user.sees_image()
    marks = "root => root.getRootNode().viewer.data.boxes.map(each => each.label)"
    assert user.viewer.evaluate(marks) == ["gallbladder", "liver"]
    expect(user.page.locator(".viewer")).to_have_count(2)


def test_import_a_float_and_an_int8_model_and_compare_them(visit, server, real):
    network, user = classifier(), visit(f"{server}/models")
    user.sees("Measured: int8 on real test images")
    files = {
        "broken": converted(network)[:900],
        "plain": converted(network),
        "small": converted(network, int8=tf.int8, examples=unit_examples()),
    }
    for name, content in files.items():
        user.click("Import a .tflite file")
        user.page.locator("input[type=file]").set_input_files({"name": "m.tflite", "mimeType": "", "buffer": content})
        user.fill("Id", name)
        user.fill("Labels, in the order of the outputs", "0, 1, 2, 3, 4")
        user.choose("Input scaling", "0..1")
        user.click("Try it and import")
        user.sees("Nothing was imported" if name == "broken" else f"Imported classifier: {name}")
        user.page.keyboard.press("Escape")
    user.choose("Fundus", "small:int8")

    user.click("Compare")
    user.upload(real["fundus"])
    user.choose("Models", "plain:float32")
    user.page.keyboard.press("Escape")
    expect(user.page.locator(".viewer .title")).to_have_text(["small:int8", f"{GRADER}:int8", "plain:float32"])
    grades = user.page.get_by_role("row", name=re.compile("^Grade")).get_by_role("cell").all_inner_texts()
    assert grades[1] == grades[3] != grades[2]
    assert grades[0] == "Grade (they disagree)"
    user.sees("Steps of plain:float32")
    user.press("+")
    zooms = user.page.locator(".viewer").evaluate_all("roots => roots.map(root => root.getRootNode().viewer.view.zoom)")
    assert zooms == pytest.approx([1.25] * 3)
