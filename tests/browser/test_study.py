"""Tracks, and a whole study from no labels to a figure with its test."""

import csv
import json
import os
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.subjects import pair
from vidspan.labels.readers import read_labels
from vidspan.tracking import Swap, read_tracks, write_tracks

MARKUP = "<b>drug</b>"
LONG = 600_000
# A job does not begin while that file exists, so it is still there to be cancelled.
WAITING = "import os, time\nwhile os.path.exists({!r}): time.sleep(0.05)"


def run(tab, step):
    """Starts a step, and gives its section once the job has ended."""
    section = tab(f"section:has([data-step={step}])")
    section.locator("form .primary").click()
    return ended(section)


def ended(section):
    job = section.locator(".job")
    expect(job).to_have_attribute("data-state", re.compile("done|failed"), timeout=LONG)
    assert job.get_attribute("data-state") == "done", job.text_content()
    expect(section.locator(".result .command")).to_be_visible()
    return section


def test_from_no_labels_to_a_figure_with_its_test(review, monkeypatch):
    hold = review.folder / "hold"
    hold.with_name("sitecustomize.py").write_text(WAITING.format(str(hold)))
    monkeypatch.setenv("PYTHONPATH", str(review.folder), prepend=os.pathsep)
    folder = review.folder / "videos"
    for number in range(2):
        pair(folder / f"day{number}.mp4", 6, number)
    review.table = folder / "labels.csv"
    review.pretend()
    tab = review.start()
    tab.shows(0)
    tab.press("u")
    tab("[name=subjects]").fill("2")
    expect(run(tab, "track").locator("img")).to_have_count(2)
    tab.screenshot("study-1-tracks")
    tab("#by-track").click()
    for number, treatment in enumerate(["saline", MARKUP] * 2):
        name = f"day{number // 2}.mp4 [track {number % 2 + 1}]"
        tab(f"[aria-label='subject of {name}']").fill(f"m{number}")
        tab(f"[aria-label='treatment of {name}']").fill(treatment)
    tab.press("Enter")
    tab.saved()
    tab.screenshot("study-2-subjects")

    tab("#screens [data-action=label]").click()
    tab.press("k")
    tab.answer("walk, spin")
    for first, second in "12", "21", "12":
        tab.shows(0)
        tab.press(f"{first} Shift+ArrowRight*2 {second} Shift+ArrowRight*2 {second}")
        tab.press("Control+a c Home PageDown")
    tab.saved()
    assert [dict(video.columns).get("subject") for video in read_labels(review.table)] == [
        f"m{number}" for number in range(4)
    ]

    tab.press("u")
    hold.touch()
    tab("[data-step=train] .primary").click()
    expect(tab(".job .left")).to_contain_text("left")
    tab.page.close()
    tab = review.tab()
    expect(tab("#busy")).to_contain_text("Training")
    tab.press("u")
    tab(".job button", has_text="Cancel").scroll_into_view_if_needed()
    tab.screenshot("study-3-training")
    tab(".job button", has_text="Cancel").click()
    expect(tab(".job[data-state=cancelled]")).to_be_visible()
    hold.unlink()
    tab("[name=network]").uncheck()
    trained = run(tab, "train")
    expect(trained.locator(".methods")).to_contain_text("vidspan")
    with tab.page.expect_popup() as opened:
        trained.get_by_text("Open the report").click()
    expect(opened.value.locator("h1")).to_be_visible()
    opened.value.close()
    tab.screenshot("study-4-model")
    run(tab, "predict")

    summary = run(tab, "summarize")
    expect(summary.locator("code").last).to_contain_text("--by subject --by treatment")
    with tab.page.expect_download() as download:
        summary.locator("a[download='tests.csv']").click()
    with download.value.path().open(newline="") as file:
        assert {"walk", "spin"} <= {row["label"] for row in csv.DictReader(file)}
    expect(tab("#study b")).to_have_count(0)

    # What so small a training set gives depends on the machine, and what was labelled does not.
    tab("[name=source]").select_option("labels")
    tab("[name=tests]").uncheck()
    summary.locator("form .primary").click()
    expect(summary.locator(".result code")).to_contain_text("summarize labels.csv", timeout=LONG)
    summary.scroll_into_view_if_needed()
    tab.screenshot("study-5-figure")
    summary.frame_locator("iframe").locator("#bar-0-1[cursor]").click()
    tab.is_in("From the figure")
    expect(tab("#queue li")).to_have_text([re.compile(f"day{n}.*k 1.*saline") for n in "01"])
    tab.screenshot("study-6-bouts")

    tab.press("Escape Home Shift+1 u")
    for step in "train", "predict", "summarize":
        expect(tab(f"section:has([data-step={step}]) .outdated")).to_contain_text("out of date")
    expect(tab("section:has([data-step=track]) .outdated")).to_be_hidden()
    expect(summary.locator("iframe")).to_be_in_viewport()
    tab.screenshot("study-7-out-of-date")


def test_tracks_are_selected_named_and_swapped_with_their_labels(review):
    scene = pair(review.folder / "videos" / "one.mp4", 4, 1)
    file = review.folder / "tracks" / "one.csv"
    write_tracks(file, replace(scene.tracks, swaps=(Swap(50, "1", "2"),)))
    review.pretend()
    tab = review.start("--tracks", file.parent)
    tab.shows(0)
    tab.press("k")
    tab.answer("a")
    tab("#overlay [data-given='2'] rect").click()
    tab("dialog .primary").click()
    expect(tab("#overlay .selected")).to_have_text("2")
    tab.press("Shift+ArrowRight 1 Shift+ArrowRight*2 ArrowLeft 1 e")
    tab.answer(MARKUP)
    expect(tab("#overlay .selected")).to_have_text(MARKUP)

    def stored():
        tab.saved()
        tracks, videos = read_tracks(file), read_labels(review.table)
        bouts = {v.track: [(s.start_seconds, s.end_seconds) for s in v.segments] for v in videos}
        assert {v.track: [*v.scored] for v in videos} == bouts
        return bouts, tracks.named(MARKUP).centres[[49, 50], 0].tolist()

    def places(*names):
        found = (scene.tracks.named(n).centres[49 + k, 0] for k, n in enumerate(names))
        return pytest.approx([*found], abs=0.1)

    assert stored() == ({"1": [], MARKUP: [(1, 3)]}, places("2", "2"))
    tab.press("Home j")
    tab.shows(50)
    tab.press("y")
    assert stored() == ({"1": [(2, 3)], MARKUP: [(1, 2)]}, places("2", "1"))
    tab.screenshot("tracks")
    tab.press("Control+z")
    assert stored() == ({"1": [], MARKUP: [(1, 3)]}, places("2", "2"))

    tab.press("z")
    canvas = tab("dialog canvas")
    scale = canvas.bounding_box()["width"] / 160
    for x, y in (10, 10), (50, 10), (30, 40), (10, 10):
        canvas.click(position={"x": x * scale, "y": y * scale})
    tab("dialog input").fill("nest")
    tab.screenshot("zones")
    tab.press("Enter")
    expect(tab("#overlay .zone")).to_have_text("nest")
    zones = json.loads(review.table.with_name("zones.json").read_text())
    assert zones == {"zones": [{"name": "nest", "points": [[10, 10], [50, 10], [30, 40]]}]}


def test_training_gets_the_subjects_of_a_recordings_table(review, flat_video):
    folder = review.folder / "videos"
    flat_video(folder / "one.mp4", range(20))
    (folder / "recordings.csv").write_text("video,subject\none.mp4,m1\n")
    review.table = folder / "labels.csv"
    review.table.write_text("video,start,end,label\none.mp4,0,1,a\n")
    review.pretend()
    review.context.route("**/api/run?*", lambda route: route.fulfill(body="null"))
    tab = review.start()
    tab.press("u")
    with tab.page.expect_request("**/api/run?*"):
        tab("[data-step=train] .primary").click()
    assert review.rows("label", "subject") == ["[scored] m1", "a m1"]
