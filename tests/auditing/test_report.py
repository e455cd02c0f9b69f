"""In a real browser. Without one these are skipped, unless VIDSPAN_BROWSER names it."""

import os
import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

import vidspan
from vidspan.data.labelled import LabelledVideo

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
    assert "This model scores 95.8%" in shown.page.locator(".finding").first.inner_text()


def test_names_stay_text(shown):
    page = shown.page
    assert page.locator(".classes tbody th").all_text_contents() == list(NAMES.values())
    assert page.locator(".matrix thead th").all_text_contents() == list(NAMES.values())
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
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
