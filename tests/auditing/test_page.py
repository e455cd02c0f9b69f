"""In a real browser. Without one these are skipped, unless VIDSPAN_BROWSER names it."""

import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

import vidspan
from vidspan.evaluation.confusion import Confusion
from vidspan.labels.labelled import LabelledVideo
from vidspan.plots import class_colours, short_names
from vidspan.reports.page import Page, write_page
from vidspan.reports.page.findings import NOTHING_LEARNT, Score, of_score
from vidspan.reports.page.weak_classes import rank_classes
from vidspan.store.records import TrainingRecord

NAMES = {
    "darker": '<img src="x" onerror="document.title=1">',
    "lighter": "</script></td><script>document.title=1</script> & {{ 7 * 7 }}" + "w" * 60,
}
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def shown(ramps, slope, tmp_path_factory):
    browser = os.environ.get("VIDSPAN_BROWSER") or next(filter(shutil.which, BROWSERS), None)
    if browser is None:
        pytest.skip("needs Chromium or Chrome on PATH, or its path in VIDSPAN_BROWSER")
    # The first is given the wrong label, so that there is a mistake to show.
    paths = sorted(ramps.rglob("*.mp4"))
    labels = ["lighter", *(path.parent.name for path in paths[1:])]
    videos = [LabelledVideo(p, (NAMES[n],), "test") for p, n in zip(paths, labels, strict=True)]
    report = tmp_path_factory.mktemp("report") / "report.html"
    vidspan.audit(lambda clip: [slope(clip)] * 4, videos, report, classes=list(NAMES.values()))

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=shutil.which(browser) or browser)
        page = started.new_context(offline=True).new_page()
        seen = SimpleNamespace(page=page, address=report.as_uri(), requests=[], errors=[])
        page.on("request", lambda request: seen.requests.append(request.url))
        page.on("pageerror", lambda error: seen.errors.append(error))
        page.on("console", lambda line: line.type == "error" and seen.errors.append(line.text))
        page.goto(seen.address)
        yield seen
        started.close()


def test_it_needs_nothing_but_itself(shown):
    assert [url for url in shown.requests if not url.startswith("data:")] == [shown.address]
    assert not shown.errors
    assert "23 of 24 test videos right" in shown.page.locator(".lead").inner_text()


def test_names_stay_text(shown):
    page = shown.page
    assert page.locator(".classes tbody bdi").all_text_contents() == list(NAMES.values())[::-1]
    assert page.locator(".matrix thead th").all_text_contents() == short_names(NAMES.values())[::-1]
    fills = page.locator(".track polygon").evaluate_all(
        "all => all.map(e => getComputedStyle(e).fill)"
    )
    wanted = class_colours(NAMES.values()).values()
    assert {*fills} == {"rgb({}, {}, {})".format(*bytes.fromhex(each[1:])) for each in wanted}
    assert (page.locator("img:not([src^=data])").count(), page.locator("script").count()) == (0, 1)
    assert page.title().endswith("relies on")


@pytest.mark.parametrize("width", [360, 1440])
def test_it_fits_and_a_click_on_a_timeline_seeks_its_video(shown, width):
    page = shown.page
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    track, video = (page.locator(f".player {part}").first for part in (".track", "video"))
    for share in 0.75, 0.25:
        video.evaluate(
            "v => { v.done = new Promise(r => v.addEventListener('seeked', r)); "
            "v.late = new Promise(r => setTimeout(r, 20000, false)) }"
        )
        track.click(position={"x": share * track.bounding_box()["width"], "y": 5})
        assert video.evaluate("v => Promise.race([v.done.then(() => true), v.late])")
        assert video.evaluate("v => [v.currentTime / v.duration, v.duration, v.videoWidth]") == (
            pytest.approx([share, 1.6, 32], abs=0.02)
        )
    assert page.locator("video").last.evaluate("v => v.currentTime") == 0


def test_the_keys_of_a_timeline(shown):
    page = shown.page
    track, video = (page.locator(f".player {part}").first for part in (".track", "video"))
    track.focus()
    top = page.evaluate("scrollY")
    for paused in False, True:
        page.keyboard.press("Space")
        assert video.evaluate("v => v.paused") == paused
    for key in "End", "ArrowRight", "ArrowRight":
        page.keyboard.press(key)
        video.evaluate("v => v.seeking && new Promise(r => v.addEventListener('seeked', r))")
    page.wait_for_timeout(200)
    assert video.evaluate("v => v.currentTime / v.duration") > 0.97
    assert page.evaluate("scrollY") == top


def test_a_large_confusion_table_keeps_its_headings_and_fits_the_paper(shown, tmp_path):
    names = [f"class number {n}" for n in range(22)]
    confusion = Confusion(names, "videos")
    for n, name in enumerate(names):
        confusion.add([name], [names[-n]], 1234)
    headline = of_score(Score("top1", 0.5, 0.4, 0.6, 0.1, 99, 99), "It", "video")
    ranked = rank_classes(dict.fromkeys(names, 0.5), confusion)
    empty = {"data": None, "worst": [], "wrong": 0, "notes": [], "problems": []}
    parts = {
        "findings": [headline, NOTHING_LEARNT],
        "names": names,
        "classes": ranked,
        "confusion": confusion,
    }
    content = Page(metric="top1", chance=0.1, records=TrainingRecord(), **parts, **empty)
    write_page(tmp_path / "page.html", "report.html", content)
    page = shown.page.context.new_page()
    page.set_viewport_size({"width": 680, "height": 500})
    page.goto((tmp_path / "page.html").as_uri())
    box = page.locator("#confusion .scroll")
    assert min(box.evaluate("e => (e.scrollTo(1e4, 1e4), [e.scrollLeft, e.scrollTop])")) > 100
    for heading, side in ("thead th", "y"), ("tbody th", "x"):
        place = box.locator(heading).last.bounding_box()[side]
        assert place == pytest.approx(box.bounding_box()[side], abs=3)
    page.emulate_media(media="print")
    last = box.locator("thead th").last.bounding_box()
    assert box.evaluate("e => e.scrollLeft") == 0
    assert last["x"] + last["width"] <= 680
