"""`--video-fps` is handed from call to call, so no part of a job may read a video without it."""

import time

import pytest

import vidspan
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import read_labels
from vidspan.review.learner import Footage, Learner, quick_settings
from vidspan.review.pictures import Pictures
from vidspan.review.refit import refit
from vidspan.store.folder import read_folder
from vidspan.video import decode
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video

READ = vidspan.ReadOptions(video_fps=10)


@pytest.fixture(scope="module")
def table(tmp_path_factory, footage):
    folder, rows = tmp_path_factory.mktemp("rate"), ["video,start_frame,end_frame,label,split"]
    for number, split in enumerate(["train"] * 4 + ["test"]):
        write_video(folder / f"{number}.mp4", footage(200)[number * 30 :][:60], 30)
        rows += [f"{number}.mp4,10,25,a,{split}", f"{number}.mp4,35,50,b,{split}"]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


@pytest.fixture
def rates(monkeypatch, tmp_path):
    """At which videos have been opened or looked up."""
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    seen, scan, info = [], decode._scan, FrameCache.info
    monkeypatch.setattr(decode, "_scan", lambda path, fps: seen.append(fps) or scan(path, fps))
    monkeypatch.setattr(
        FrameCache,
        "info",
        lambda cache, path, video_fps=None: seen.append(video_fps) or info(cache, path, video_fps),
    )
    return seen


def test_checks_and_summaries(table, rates, tmp_path):
    files = {name: tmp_path / f"{name}.png" for name in ("sheet", "leaks")}
    assert vidspan.check(table, read=READ, **files).seconds["median"] == 6
    vidspan.check(table.with_name("0.mp4"), read=READ).plot()
    row = vidspan.summarize(table, read=READ).rows[0]
    assert (row["latency_seconds"], row["scored_seconds"]) == (1, 6)
    assert set(rates) == {10}


def test_a_model_remembers_it_and_a_job_may_give_another(table, rates, tmp_path):
    quick = {"span": 9, "epochs": 1, "pretrained": False, "int8": False, "folds": 1}
    vidspan.train(table, model := tmp_path / "model", read=READ, **quick)
    videos = [table.with_name("4.mp4")]
    for rate, read in (10, vidspan.ReadOptions()), (15, vidspan.ReadOptions(video_fps=15)):
        out, loaded = tmp_path / str(rate), vidspan.load(model, precision="float32")
        vidspan.evaluate(loaded, table, read=read)
        vidspan.predict(loaded, videos, segments=out / "found.csv", read=read)
        vidspan.suggest(loaded, videos, labels=table, read=read)
        vidspan.embed(videos, out, model=loaded, read=read)
        if rate == 15:
            vidspan.audit(loaded, table, out=out / "audit.html", read=read)
        assert set(rates) == {rate}
        assert loaded.spec.view.video_fps == 10
        rates.clear()


def test_the_review(table, rates, tmp_path):
    video = LabelledVideo(table.with_name("0.mp4"), ())
    pictures = Pictures(video_fps=10)
    assert pictures.clock(video.path) and pictures.clip(video.path, None)
    assert pictures.frames(video.path, None, 16, [3])
    pictures.nearby(video.path, None, 16, 3)
    pictures.close()
    labels = read_labels(table, READ)[:4]
    learner = Learner(Footage(labels), tmp_path, pretrained=False, video_fps=10)
    learner.start()
    until(lambda: learner.status().read_share == 1)
    refit(labels, tmp_path / "model", READ, **quick_settings(None, False), span=17)
    learner.use(read_folder(tmp_path / "model"))
    until(lambda: learner.status().read_share == 1)
    assert learner.suggest(labels[:1], 2) and learner.status().model
    learner.close()
    assert set(rates) == {10}


def until(is_reached):
    deadline = time.monotonic() + 120
    while not is_reached():
        assert time.monotonic() < deadline
        time.sleep(0.02)
