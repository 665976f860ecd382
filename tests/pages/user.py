"""What a person does in the dashboard."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

TO_PAGE = """(root, point) => {
  const { left, top } = root.querySelector("canvas").getBoundingClientRect();
  const [x, y] = root.getRootNode().viewer.toScreen(point);
  return [left + x, top + y];
}"""


class User:
    def __init__(self, page, address):
        self.page, self.problems = page, []
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("request", self._check)
        page.on("console", lambda line: "Content Security" in line.text and self.problems.append(line.text))
        page.goto(address)
        self.viewer = page.locator(".viewer").first

    def _check(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            self.problems.append(f"A request left this computer: {request.url}")

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def settle(self):
        """Wait until a rerun that was just asked for has begun and ended."""
        self.page.wait_for_timeout(250)
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")

    def upload(self, *files):
        """Paths, or pairs of a name and its bytes."""
        pairs = [(each.name, each.read_bytes()) if isinstance(each, Path) else each for each in files]
        self.sees("Load an example")
        self.settle()
        uploader = self.page.locator("input[type=file]").element_handle()
        uploader.set_input_files([{"name": name, "mimeType": "", "buffer": content} for name, content in pairs])
        self.page.wait_for_function("input => !input.isConnected", arg=uploader)
        self.settle()

    def fill(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label).click()
        self.page.get_by_role("option", name=option).first.click()
        self.settle()

    def click(self, name):
        self.page.get_by_text(name, exact=True).filter(visible=True).first.click()
        self.settle()

    def save_for_new(self, patient_id, name=""):
        self.click("New patient")
        self.fill("Patient ID", patient_id)
        self.fill("Name", name)
        self.click("Save")
        self.sees("Saved for")

    def sees_image(self):
        expect(self.viewer).to_have_attribute("data-frame", re.compile(r"\d"))

    def at(self, x, y):
        """Where a source pixel is on the page."""
        self.sees_image()
        self.viewer.locator("canvas").scroll_into_view_if_needed()
        return self.viewer.evaluate(TO_PAGE, [x, y])

    def drag(self, *points, button="left"):
        first, *rest = (self.at(*point) for point in points)
        self.page.mouse.move(*first)
        self.page.mouse.down(button=button)
        for point in rest:
            self.page.mouse.move(*point, steps=2)
        self.page.mouse.up(button=button)
        self.settle()

    def press(self, key):
        self.sees_image()
        self.viewer.press(key)
        self.settle()

    def colour_at(self, x, y):
        """What the canvas shows at a source pixel."""
        script = """(root, point) => {
          const [x, y] = root.getRootNode().viewer.toScreen(point).map((value) => value * devicePixelRatio);
          return [...root.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
        }"""
        return self.viewer.evaluate(script, [x, y])
