"""The review page in a real browser, against the real command. `make browser` runs these."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from vidspan.review.labels import id_of

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCREENSHOTS = Path(__file__).parents[2] / "build" / "screenshots"
# The learner is never started, which saves loading PyTorch. A test may add to `window.told`.
WITH_A_MODEL = """
    const send = fetch;
    window.told = {model: "m", version: 1, read_share: 1, notes: [], warnings: [], job: {}};
    window.fetch = async (address, options) => {
        if (address.includes("/api/predictions")) {
            const found = await (await send(address, options)).json();
            setTimeout(() => document.body.append(document.createElement("data")));
            return {ok: true, json: async () => found};
        }
        if (!address.includes("/api/status")) return send(address, options);
        const answer = await send(address.replace("/status", "/labels"), options);
        return answer.ok ? Response.json({...told, table: (await answer.json()).version}) : answer;
    };
"""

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

    def __call__(self, selector, **filters):
        return self.page.locator(selector, **filters)

    def press(self, keys):
        """`"1 ArrowRight*5 1"`."""
        for key, _, times in (each.partition("*") for each in keys.split()):
            for _ in range(int(times or 1)):
                self.page.keyboard.press(key)

    def answer(self, text):
        """Types into the open dialog, and sends it."""
        self("dialog input").first.fill(text)
        self.press("Enter")

    def shows(self, frame):
        expect(self("#picture:not(.stale)")).to_have_attribute("data-frame", str(frame))

    def saved(self):
        expect(self("#saved")).to_have_text("Saved")

    def has_predictions(self, count):
        """The stand-in for the learner leaves an element for each of its answers."""
        expect(self("body > data").nth(count - 1)).to_be_attached()

    def is_in(self, mode):
        expect(self("#mode")).to_have_text(mode)

    def at(self, seconds, lane, length=10):
        """A point of the timeline: in a class's lane, or with -1 on the ruler."""
        box = self("#timeline").bounding_box()
        height = (box["height"] - 64) / max(2, self("#classes li").count())
        y = 28 if lane < 0 else 64 + lane * height
        return box["x"] + 116 + (box["width"] - 128) * seconds / length, box["y"] + y

    def drag(self, start, end):
        for point, button in (start, self.page.mouse.down), (end, self.page.mouse.up):
            self.page.mouse.move(*point)
            button()

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")


class Review:
    """Of the videos in `folder / "videos"`."""

    def __init__(self, folder, context):
        self.folder, self.context, self.errors = folder, context, []
        self.table, self.process, self.port = folder / "labels" / "labels.csv", None, 0
        self.table.parent.mkdir()
        self.answers = {}

    def pretend(self, **answers):
        """Stands in for the learner. An answer may be a function of the video's name."""

        def answer(route):
            address = urlsplit(route.request.url)
            found, query = (
                self.answers[address.path.rpartition("/")[2]],
                dict(parse_qsl(address.query)),
            )
            names = {id_of(path): path.stem for path in (self.folder / "videos").iterdir()}
            route.fulfill(
                body=json.dumps(found(names[query["video"]]) if callable(found) else found)
            )

        if not self.answers:
            self.context.route(re.compile(r"/api/(predictions|queue|similar)\?"), answer)
            self.context.add_init_script(WITH_A_MODEL)
        self.answers = {"predictions": None, "queue": [], "similar": []} | self.answers | answers

    def entry(self, name, start, end, label=None, disputed=None):
        video = id_of(self.folder / "videos" / f"{name}.mp4")
        place = {"video": video, "arena": None, "start": start, "end": end}
        return place | {"label": label, "disputed": disputed, "reason": "a reason"}

    def rows(self, *columns):
        """The table's cells of these columns, or else its times and labels, as sorted text."""
        with self.table.open(newline="") as file:
            found = [*csv.DictReader(file)]
        columns = columns or ("start", "end", "label")
        return sorted(" ".join(filter(None, map(row.get, columns))) for row in found)

    def start(self, *more, is_saved=True):
        options = ["--port", str(self.port), "--no-browser", *more]
        options += ["--labels", self.table] * (self.table.parent.name != "videos")
        command = [sys.executable, "-m", "vidspan", "review", self.folder / "videos", *options]
        self.process = subprocess.Popen([*command, "--no-pretrained"], stdout=subprocess.PIPE)
        self.address = self.process.stdout.readline().decode().strip()
        self.port = int(self.address.split(":")[2].split("/")[0])
        return self.tab(is_saved)

    def tab(self, is_saved=True):
        page, home = self.context.new_page(), f"http://127.0.0.1:{self.port}/"
        page.on("dialog", lambda dialog: dialog.accept())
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


@pytest.fixture
def begin(review, flat_video):
    """Starts on videos of ten seconds at 10 frames a second, with the classes a and b."""

    def start(table=None, *options, videos=("one",), frames=100, **answers):
        for name in videos:
            flat_video(review.folder / "videos" / f"{name}.mp4", range(frames))
        (review.table.parent / ".labels.csv.review").write_text('{"classes": ["a", "b"]}')
        if table:
            review.table.write_text(table.replace("@", "../videos/"))
        review.pretend(**answers)
        tab = review.start(*options)
        expect(tab("#retrain")).to_contain_text("Retrain")
        expect(tab("#mode")).not_to_have_text("No picture")
        return tab

    return start
