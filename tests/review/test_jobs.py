"""The study's steps as the page runs them. `summarize` stands for all, since it starts quickly."""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions
from vidspan.review.edits import Edit
from vidspan.review.jobs import MARK, Call
from vidspan.review.labels import id_of
from vidspan.review.opening import open_review, usual_table
from vidspan.review.runner import Runner
from vidspan.review.steps import Choices
from vidspan.review.workspace import LABELS, SUBJECTS, Workspace

COLUMN = "dose $(x) 'mg'"
CHOSEN = Choices(source="labels", by=[COLUMN], tests=True)


def opened(folder):
    study = Workspace(open_review(folder, usual_table(folder), ReadOptions()))
    return study, Runner(study)


def finish(runner, step="summarize", chosen=CHOSEN):
    runner.start(step, chosen)
    runner._jobs[step].wait()
    return runner.status()[step]


@pytest.fixture(scope="module")
def summarised(tmp_path_factory, flat_video):
    folder = tmp_path_factory.mktemp("a study")
    labels, recordings = ["video,start,end,label"], [f"video,subject,{COLUMN}"]
    for number, seconds in enumerate([1, 2, 5, 7]):
        flat_video(folder / f"{number}.mp4", range(100))
        labels.append(f"{number}.mp4,1,{1 + seconds},groom")
        recordings.append(f"{number}.mp4,m{number},{'high' if number > 1 else 'low'}")
    (folder / "labels.csv").write_text("\n".join(labels))
    (folder / "recordings.csv").write_text("\n".join(recordings))
    assert (job := finish(opened(folder)[1])["job"])["state"] == "done", job
    return folder


@pytest.fixture
def moved(summarised, tmp_path):
    return shutil.copytree(summarised, tmp_path / "moved", copy_function=shutil.copy)


def test_the_shown_command_repeats_the_job(moved, cli, monkeypatch):
    _, runner = opened(moved)
    result, tables = runner.result("summarize"), [*moved.glob("*.results/[st]*.csv")]
    before = [path.read_bytes() for path in tables]
    assert len(before) == 2 and {row["n"] for row in result["tables"]["Tests"]} == {4}
    for path in tables:
        path.unlink()
    monkeypatch.chdir(moved)
    # Within single quotes, PowerShell doubles one.
    line = result["line"].replace("''", "'\\''") if sys.platform == "win32" else result["line"]
    assert cli(*shlex.split(line)[1:]).status == 0
    assert [path.read_bytes() for path in tables] == before


def test_text_stays_text_in_powershell():
    call = Call("summarize", ["a b.csv"], {}, {"by": ["it's $x", "\u2019;"], "tests": None})
    shown = "vidspan summarize 'a b.csv' --by 'it''s $x' --by '\u2019\u2019;'"
    assert call.line(is_windows=True) == shown


def test_a_bar_leads_to_its_bouts_in_a_moved_study(moved):
    _, runner = opened(moved)
    assert [*runner.result("summarize")["bars"].values()] == [("groom", "high"), ("groom", "low")]
    count, bouts = runner.bouts("groom", "high")
    found = [(bout["video"], bout["start"], bout["end"]) for bout in bouts]
    assert (count, found) == (2, [(id_of(moved / "2.mp4"), 1, 6), (id_of(moved / "3.mp4"), 1, 8)])


def test_results_are_out_of_date_while_what_they_came_from_differs(moved):
    study, runner = opened(moved)

    def changed(**edit):
        with study.table.opened() as (_, version):
            study.table.save(Edit.model_validate({"version": version, **edit}))
        return runner.status()["summarize"]["changed"]

    video = id_of(moved / "0.mp4")
    bout = {"video": video, "start": 8, "end": 9, "label": "groom"}
    assert changed() == []
    assert changed(add=[bout]) == [LABELS]
    assert changed(remove=[bout]) == []
    assert changed(after={"places": {video: [{"facts": [{"subject": "x"}]}]}}) == [SUBJECTS]


def test_only_results_are_served(moved):
    record = moved / "labels.results" / ".vidspan" / "page-summarize.json"
    stored = json.loads(record.read_text())
    record.write_text(json.dumps(stored | {"files": [*stored["files"], "labels.csv"]}))
    _, runner = opened(moved)
    assert runner.file("labels.results/tests.csv").read_text().startswith("label,")
    (link := moved / "labels.results" / "summary.csv").unlink()
    with suppress(OSError):  # Windows may allow no links.
        link.symlink_to(moved / "recordings.csv")
    for name in "labels.csv", "labels.results/../labels.csv", "labels.results/summary.csv", "\0":
        with pytest.raises(InputError, match="not among"):
            runner.file(name)


def test_a_job_that_is_cancelled_or_fails_leaves_the_earlier_results(moved, monkeypatch):
    (_, runner), real = opened(moved), subprocess.Popen
    earlier = runner.status()["summarize"]["result"]

    def stand_in(script):
        command = [sys.executable, "-c", script]
        monkeypatch.setattr(subprocess, "Popen", lambda _, **options: real(command, **options))

    stand_in("import threading; threading.Event().wait()")
    runner.start("summarize", CHOSEN)
    with pytest.raises(InputError, match="Another step"):
        runner.start("train", Choices())
    runner.cancel()
    assert runner.status()["summarize"]["job"]["state"] == "cancelled"

    progress = MARK + json.dumps({"stage": "Reading", "share": 0.25})
    stand_in(f"print('a line'); print({progress!r}); exit(9)")
    job = (status := finish(runner))["job"]
    assert (job["state"], job["said"], job["share"]) == ("failed", ["a line"], 0.25)
    assert "status 9" in job["error"] and status["result"] == earlier


def test_a_step_says_what_it_lacks(moved):
    (moved / "recordings.csv").write_text("video,subject\n0.mp4,m0\n")
    _, runner = opened(moved)
    for step, chosen, lack in [
        ("predict", Choices(), "final model first"),
        ("summarize", Choices(), "every recording first"),
        ("summarize", Choices(source="labels"), "1.mp4 has no subject"),
    ]:
        with pytest.raises(InputError, match=lack):
            runner.start(step, chosen)
