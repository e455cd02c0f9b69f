"""The model's side as the page asks it, over a real table."""

import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest

from vidspan.labels.readers import ReadOptions
from vidspan.review.assistant import Assistant
from vidspan.review.edits import Edit, Settings
from vidspan.review.labels import id_of
from vidspan.review.opening import open_review
from vidspan.review.workspace import Workspace


@pytest.fixture
def reviewing(squares, tmp_path):
    """Starts a review of a folder's videos, and writes its table if rows are given."""
    assistants = []
    for video in squares.videos:
        (tmp_path / "study").mkdir(exist_ok=True)
        shutil.copy(video, tmp_path / "study")

    def start(rows=(), folder="study"):
        path = tmp_path / folder / "labels.csv"
        if rows:
            path.write_text("\n".join(["video,start,end,label", *rows]), encoding="utf-8")
        table = open_review([path.parent], path, ReadOptions())
        assistants.append(assistant := Assistant(Workspace(table, pretrained=False)))
        if rows:
            assistant.retrain()
            assistant._retraining.wait()
            assert assistant.status()["job"]["state"] == "done", assistant.status()
        deadline = time.monotonic() + 600
        while (status := assistant.status())["training"] or status["read_share"] < 1:
            assert time.monotonic() < deadline and not status["error"], status
            time.sleep(0.02)
        return table, assistant

    yield start
    for assistant in assistants:
        assistant.close()


def rename(table, old, new):
    with table.opened() as (labels, version):
        rows = [r.as_json() | {"video": r.video} for r in labels.rows.all if r.label == old]
        classes = [new if name == old else name for name in labels.extras.classes]
        after = {
            "classes": classes,
            "renames": [*labels.extras.renames, (old, new, new in labels.extras.classes)],
        }
    changes = {"remove": rows, "add": [row | {"label": new} for row in rows], "after": after}
    table.save(Edit.model_validate({"version": version, **changes}))


def test_queues_outlast_a_restart_in_a_moved_folder_and_follow_the_classes(
    reviewing, squares, tmp_path
):
    rows = [f"{name}.mp4,{a},{b},{label}" for name in "abc" for a, b, label in squares.bouts]
    _, first = reviewing([*rows[:-1], "c.mp4,26,29,grow", "a.mp4,6,6,grow"])
    first.close()
    (tmp_path / "study").rename(tmp_path / "moved")
    table, assistant = reviewing(folder="moved")
    video = id_of(tmp_path / "moved" / "c.mp4")

    rename(table, "grow", "swell")
    worst = next(each for each in assistant.queue("disputed") if each["start"] == 26)
    assert (worst["video"], worst["label"]) == (video, "slide")
    assert worst["disputed"] == {"start": 26, "end": 29, "label": "swell"}
    assert worst["reason"] == "labelled swell, but the model sees slide"

    with table.opened() as (_, version):
        table.save(Edit(version=version, after=Settings(classes=["swell", "slide", "grow"])))
    assert worst in assistant.queue("disputed")

    rename(table, "slide", "swell")
    assert not [each for each in assistant.queue("disputed") if each["start"] == 26]
    assert [
        name
        for name, _ in assistant.predictions(tmp_path / "moved" / "c.mp4", curves=True)["curves"]
    ] == ["swell"]
    assert assistant.status()["held_out"]["per_class"] == [("swell", None)]


def test_bouts_alone_give_no_score_to_trust_and_similar_passes_over_a_rejection(
    reviewing, squares, tmp_path
):
    """As the page writes them: each says only that its own class was looked for there."""
    bouts = [(f"{name}.mp4,{a},{b}", label) for name in "ab" for a, b, label in squares.bouts]
    table, assistant = reviewing([f"{at},{m}{c}" for at, c in bouts for m in ("", "[scored] ")])
    status = assistant.status()
    assert status["held_out"] is None and "confirm them with C" in " ".join(status["warnings"])

    example = tmp_path / "study" / "a.mp4", 8, 11, "grow"
    best = assistant.similar(*example)[0]
    assert (best["video"], best["label"]) == (id_of(tmp_path / "study" / "c.mp4"), "grow")
    rejection = {key: best[key] for key in ("video", "start", "end")} | {"label": "[scored] grow"}
    table.save(Edit.model_validate({"version": status["table"], "add": [rejection]}))
    later = [each for each in assistant.similar(*example) if each["video"] == best["video"]]
    assert all(each["end"] <= best["start"] or each["start"] >= best["end"] for each in later)


def test_a_cancelled_retraining_keeps_the_earlier_model(squares, squares_model, monkeypatch):
    real, waiting = subprocess.Popen, [sys.executable, "-c", "import time; time.sleep(10**6)"]
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: real(waiting, **options))
    table = open_review(squares.videos, squares.table, ReadOptions())
    with closing(Assistant(Workspace(table, pretrained=False))) as assistant:
        assistant.retrain()
        assert assistant.status()["training"]
        assistant.cancel()
        status = assistant.status()
    assert (status["training"], status["job"]["state"]) == (False, "cancelled")
    assert status["model"] == str(squares_model)
