"""The review page in a real browser, against the real command. `make browser` runs these."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def chromium():
    name = os.environ.get("VIDSPAN_BROWSER") or next(filter(shutil.which, BROWSERS), None)
    if name is None:
        pytest.fail("This needs Chromium or Chrome on PATH, or its path in VIDSPAN_BROWSER.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(name) or name)


class Tab:
    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    def press(self, keys):
        """`"1 ArrowRight*5 1"`."""
        for key, _, times in (each.partition("*") for each in keys.split()):
            for _ in range(int(times or 1)):
                self.page.keyboard.press(key)

    def answer(self, text):
        """Types into the open dialog, and sends it."""
        self("dialog input").fill(text)
        self.press("Enter")

    def shows(self, frame):
        expect(self("#picture:not(.stale)")).to_have_attribute("data-frame", str(frame))

    def saved(self):
        expect(self("#saved")).to_have_text("Saved")

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")


class Review:
    """Of the videos in `folder / "videos"`."""

    def __init__(self, folder, context):
        self.folder, self.context, self.errors = folder, context, []
        self.table, self.process, self.port = folder / "labels" / "labels.csv", None, 0
        self.table.parent.mkdir()

    def start(self, is_saved=True):
        options = ["--labels", self.table, "--port", str(self.port), "--no-browser"]
        command = [sys.executable, "-m", "vidspan", "review", self.folder / "videos", *options]
        self.process = subprocess.Popen([*command, "--no-pretrained"], stdout=subprocess.PIPE)
        self.address = self.process.stdout.readline().decode().strip()
        self.port = int(self.address.split(":")[2].split("/")[0])
        return self.tab(is_saved)

    def tab(self, is_saved=True):
        page, home = self.context.new_page(), f"http://127.0.0.1:{self.port}/"
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", lambda r: r.url.startswith(home) or self.errors.append(r.url))
        page.goto(self.address)
        tab = Tab(page)
        if is_saved:
            tab.saved()
        return tab

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


@pytest.fixture
def review(chromium, tmp_path):
    context = chromium.new_context(viewport={"width": 1360, "height": 820})
    made = Review(tmp_path, context)
    yield made
    context.close()
    made.kill()
    assert made.errors == []
