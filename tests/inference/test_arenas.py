"""Two arenas of one picture, which show opposite things, through every command."""

import json
import shutil
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import vidspan
from vidspan.datasets.marks import training_marks
from vidspan.labels.readers import read_labels
from vidspan.store.records import TrainingRecord
from vidspan.training.settings import read_settings
from vidspan.video import decode
from vidspan.video.encode import write_video

QUICK = {"span": 9, "width": 0.25, "size": 16, "batch_size": 4, "epochs": 20}
QUICK |= {"pretrained": False, "paths": "motion", "precision": "float32"}
CROPS = {"left": "0,0,16,16", "right": "16,0,16,16"}


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """In each video one arena brightens and the other darkens."""
    root, rng, rows = tmp_path_factory.mktemp("study"), np.random.default_rng(0), []
    for day in range(6):
        scenes, levels = rng.integers(0, 60, (2, 16, 16, 3), np.uint8), np.arange(20, 180, 16)
        ramps = [levels, levels[::-1]][:: 1 if day % 2 else -1]
        halves = [
            scene + ramp[:, None, None, None] for scene, ramp in zip(scenes, ramps, strict=True)
        ]
        write_video(path := root / f"{day}.mp4", np.concatenate(halves, 2).astype(np.uint8), 10)
        for (arena, crop), ramp in zip(CROPS.items(), ramps, strict=True):
            label = "up" if ramp[0] < ramp[-1] else "down"
            rows.append([path, arena, crop, f"{arena}{day // 3}", "=<b>$1$", label])
    return pd.DataFrame(rows, columns=["video", "arena", "crop", "subject", "drug", "label"])


@pytest.fixture(scope="module")
def faulty(labels):
    first = labels.iloc[[0]]
    outside = first.assign(arena="wide", crop="30,0,16,16")
    missing = first.assign(video=first.video[0].with_name("gone.mp4"))
    return pd.concat([labels, outside, missing, first.assign(crop="1,1,8,8")], ignore_index=True)


@pytest.fixture(scope="module")
def validated(faulty, tmp_path_factory):
    sources = [faulty[faulty.arena == "right"], faulty[faulty.arena != "right"]]
    return vidspan.crossval(sources, tmp_path_factory.mktemp("out"), by="arena", **QUICK)


def assert_faults(messages):
    messages = sorted(messages, key=lambda text: text[text.index("index") :])
    for text, fault, row in zip(messages, ("outside", "", "repeated"), (12, 13, 14), strict=True):
        assert fault in text and f"index {row})" in text


def test_check_names_faulty_rows_and_writes_the_rest_back(labels, faulty, tmp_path):
    report = vidspan.check(faulty, table=tmp_path / "t.csv")
    assert_faults(each.problem for each in report.problems if each.blocking)
    json.dumps(asdict(report))
    for again in report.to_pandas(), tmp_path / "t.csv":
        own = [v for v in read_labels(again) if v.arena != "wide" and v.path.exists()]
        assert [(v.key, v.crop, v.labels, v.columns) for v in own] == [
            (v.key, v.crop, v.labels, v.columns) for v in read_labels(labels)
        ]
    assert "'=<b>" in (tmp_path / "t.csv").read_text()


def test_a_copy_leaks_only_in_the_same_arena(labels, tmp_path):
    one = labels[:2].drop(columns="subject")
    copy = one.assign(video=shutil.copy(one.video[0], tmp_path / "copy.mp4"))
    both = pd.concat([one, copy]).assign(split=["train", "test", "test", "test"])
    report = vidspan.check(both, leaks=tmp_path / "leaks.png")
    found = [(leak.video[-8:], leak.arena, leak.other_arena) for leak in report.leaks]
    assert found == [("copy.mp4", "left", "left")]


def test_crossval_learns_each_arena_and_repeats_its_columns(labels, validated):
    assert_faults(validated.failed.values())
    assert [(each.group, each.videos) for each in validated.per_group] == [
        ("left", 6),
        ("right", 6),
    ]
    assert validated.score == 1 and "12 arenas of 6 videos" in validated.methods
    names = ["arena", "crop", "subject", "drug"]
    table = validated.to_pandas()
    assert (
        table[[*names, "predicted"]].to_numpy().tolist() == labels.iloc[:, 1:].to_numpy().tolist()
    )
    written = pd.read_csv(validated.report.with_name("predictions.csv"))
    assert list(written) == list(table) and set(written.drug) == {"'=<b>$1$"}


def test_evaluate_and_audit_do_the_other_rows(labels, faulty, validated):
    model = vidspan.load(validated.model)
    result = vidspan.evaluate(model, faulty, split="all", by="subject")
    assert_faults(each.problem for each in result.problems)
    assert (result.videos, result.to_pandas().correct.sum()) == (14, 12)
    assert result.to_pandas("groups").videos.sum() == 14
    assert result.to_pandas("classes").set_index("class").videos.sum() == 14

    audited = vidspan.audit(model, faulty.drop(range(2, 12)), split="all")
    assert_faults(each.problem for each in audited.problems)
    assert audited.videos == 2
    assert audited.to_pandas().set_index("probe").score[["original", "reverse"]].tolist() == [1, 0]
    assert audited.plot().axes[0].get_yticklabels()[0].get_text() == "original"

    marks = training_marks(read_labels(labels[:1]))
    seen = vidspan.Classifier(
        model.net, replace(model.spec, training=TrainingRecord(trained_on=marks))
    )
    assert vidspan.evaluate(seen, labels).trained_on == [f"{labels.video[0]} [left]"]
    assert read_settings(None, {"init": model}).init == validated.model


def test_users_text_stays_text_in_a_notebook(labels):
    report = vidspan.check(labels[:2].assign(label=["<b>", "$^$"]))
    assert "&lt;b&gt;" in report._repr_html_() and "<b>" not in report._repr_html_()
    assert report.plot()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(vidspan.InputError, match="Did you mean 'classes'"):
        report.to_pandas("clases")


def test_evaluate_decodes_a_video_once_for_its_arenas(labels, validated, monkeypatch):
    monkeypatch.setenv("VIDSPAN_CACHE_GB", "0")
    opened, pick = [], decode.pick_frames
    monkeypatch.setattr(decode, "pick_frames", lambda *a, **k: opened.append(a[0]) or pick(*a, **k))
    assert vidspan.evaluate(vidspan.load(validated.model), labels).score == 1
    assert opened == [*labels.video.unique()]
