import csv
import itertools
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import vidspan
from vidspan.engines.loading import read_model
from vidspan.store.spec import ModelSpec
from vidspan.training import saving
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.loop import budget, validation
from vidspan.training.loop import trainer as loop
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.curves import curves_figure
from vidspan.training.settings import Settings
from vidspan.training.start import build_candidates, choose_start
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View


@pytest.fixture(scope="module")
def model(sideways, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "model"
    vidspan.train(sideways, out, epochs=14, **tiny)
    return out


def _table(path, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


def test_learns_what_only_motion_shows(model, sideways):
    classifier = vidspan.load(model)
    videos = sorted(sideways.glob("test/*/*.mp4"))
    right = [classifier.predict(video).label == video.parent.name for video in videos]
    assert np.mean(right) > 0.9


def test_writes_curves_and_nothing_left_over(model):
    names = {path.name for path in model.iterdir()}
    assert {"curves.csv", "curves.png", "settings.toml", "model.json"} <= names
    assert "checkpoint" not in names
    with (model / "curves.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["epoch"]) for row in rows] == list(range(1, 15))
    assert float(rows[-1]["training_loss"]) < float(rows[0]["training_loss"])
    assert read_model(model)[1].training.kept_step == int(rows[-1]["step"])


def test_stored_settings_and_seed_give_the_same_model(sideways, tiny, tmp_path, same_weights):
    vidspan.train(sideways, tmp_path / "a", epochs=2, **tiny)
    vidspan.train(sideways, tmp_path / "b", config=tmp_path / "a" / "settings.toml", workers=2)
    vidspan.train(sideways, tmp_path / "c", config=tmp_path / "a" / "settings.toml", seed=1)
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


def test_command_prints_json_and_says_what_it_picked(cli, sideways, tmp_path):
    out = tmp_path / "model"
    ran = cli(
        "train", sideways, "--out", out, "--epochs", 1, "--no-pretrained", "--folds", 1, "--json"
    )
    assert ran.status == 0
    net, spec = read_model(out)
    assert ran.json()["model"] == str(out) and ran.json()["span"] == net.span
    assert "10 frames a second" in ran.err and spec.sampler.fps == 10
    assert f"{spec.view.width}×{spec.view.height}" in ran.err


def test_the_schedule_ends_with_the_budget(sideways, tiny, tmp_path, monkeypatch):
    """On a clock that ticks when it is read."""
    ticks = itertools.count(time.monotonic(), 0.5)
    monkeypatch.setattr(budget, "time", type("Clock", (), {"monotonic": ticks.__next__}))
    result = vidspan.train(sideways, tmp_path, time="2m", lr=0.01, **tiny)
    assert 108 <= result.seconds <= 132
    with (tmp_path / "curves.csv").open(encoding="utf-8-sig") as file:
        rates = [float(row["learning_rate"]) for row in csv.DictReader(file)]
    assert max(rates) > 0.008 and rates[-1] < 1e-4


def test_overwrites_only_when_told(model, sideways, tiny, tmp_path, same_weights):
    out = shutil.copytree(model, tmp_path / "model")
    with pytest.raises(vidspan.InputError, match="--overwrite"):
        vidspan.train(sideways, out, epochs=1, **tiny)
    with pytest.raises(vidspan.InputError):
        vidspan.train(tmp_path / "nowhere", out, epochs=1, overwrite=True, **tiny)
    assert same_weights(model, out)
    vidspan.train(sideways, out, epochs=1, overwrite=True, **tiny)
    assert not same_weights(model, out)


def test_init_keeps_frozen_layers_and_takes_new_classes(model, sideways, tmp_path):
    videos = sorted(sideways.glob("train/*/*.mp4"))
    rows = [(video, "abc"[number % 3]) for number, video in enumerate(videos)]
    table = _table(tmp_path / "labels.csv", [("video", "label"), *rows])
    vidspan.train(table, tmp_path / "new", init=model, epochs=1, freeze="backbone")
    (old, old_spec), (new, spec) = read_model(model), read_model(tmp_path / "new")
    assert spec.classes == ("a", "b", "c")
    assert (spec.view, spec.sampler.fps) == (old_spec.view, old_spec.sampler.fps)
    for name, tensor in old.motion.state_dict().items():
        assert torch.equal(tensor, new.motion.state_dict()[name])


@pytest.mark.parametrize(("zero_norms", "silent"), [(None, 12), (True, 12), (False, 0)])
def test_how_many_of_r3d50s_blocks_start_switched_off(zero_norms, silent):
    settings = Settings(model="r3d50", width=0.03, zero_norms=zero_norms)
    net = build_candidates(
        choose_start(settings), settings, Task(("a", "b")), Sampler(), fresh=True
    ).lead
    assert sum(not block.last_norm.weight.any() for block in net.blocks()) == silent


@pytest.mark.parametrize("settings", [{"span": 9, "pretrained": False}, {"model": "tsn50"}])
def test_zero_norms_is_refused_where_it_would_do_nothing(settings):
    with pytest.raises(vidspan.InputError, match="from scratch"):
        choose_start(Settings(zero_norms=False, **settings))


def test_several_rows_for_a_video_train_a_multi_label_model(sideways, tiny, tmp_path):
    videos = sorted(sideways.glob("train/*/*.mp4"))
    rows = [(video, video.parent.name) for video in videos] + [(v, "odd") for v in videos[::2]]
    table = _table(tmp_path / "labels.csv", [("video", "label"), *rows])
    assert vidspan.train(table, tmp_path / "model", epochs=1, **tiny).metric == "map"
    assert read_model(tmp_path / "model")[1].multi_label


def test_mixed_shapes_rates_and_a_broken_file(cli, film, tmp_path):
    shapes = [((24, 32), 10, 12), ((40, 20), 30, 40), ((16, 16), 24, 1), ((20, 48), 7, 3)]
    for label in "ab":
        (tmp_path / "data" / label).mkdir(parents=True)
        for n, (size, fps, frames) in enumerate(shapes * 2):
            video = film([1] * frames, [ord(label), n], size)
            write_video(tmp_path / "data" / label / f"{n}.mp4", video, fps)
    (tmp_path / "data" / "a" / "broken.mp4").write_bytes(b"")
    flags = "--epochs", 1, "--width", 0.25, "--span", 33, "--no-pretrained", "--json"
    ran = cli("train", tmp_path / "data", "--out", tmp_path / "model", *flags)
    assert ran.status == 1
    assert list(ran.json()["failed"]) == [str(tmp_path / "data" / "a" / "broken.mp4")]
    spec = read_model(tmp_path / "model")[1]
    assert spec.training.videos["train"] == 16
    assert spec.view.width == spec.view.height and spec.sampler.fps == 10


@pytest.mark.parametrize(
    "settings",
    [
        {"span": 1},
        {"span": "video", "augment": "speed,erase,mix,flip,rotate,reverse"},
        {"span": 9, "sampler": "video", "frames": 6, "schedule": "plateau", "validation": 0.3},
        {"model": "bagnet9", "optimizer": "sgd", "schedule": "step", "micro_batch": 4},
        {"model": "tfc_tsn50", "frames": 4, "augment": "crop"},
        {"model": "v3d50", "sampler": "clip", "frames": 4, "stride": 2, "test_clips": 2},
        {"model": "v4d50", "units": 2, "resize": "40,36", "validation": 0},
    ],
    ids=str,
)
def test_models_and_samplers_train_and_predict(settings, sideways, tmp_path):
    small = "span" in settings
    common = {"width": 0.25 if small else 1 / 16, "size": 32, "batch_size": 16, "folds": 1}
    vidspan.train(sideways, tmp_path, epochs=1, pretrained=False, **common, **settings)
    model = vidspan.load(tmp_path)
    left, right = (model.logits(sideways / f"test/{side}/0.mp4") for side in ("left", "right"))
    assert np.isfinite(left).all() and not np.array_equal(left, right)
    usual = {"tfc_tsn50": "video", "v4d50": "hybrid"}.get(settings.get("model"), "consecutive")
    assert model.spec.sampler.kind == settings.get("sampler", usual)
    used = Settings(**model.spec.training.settings)
    for name in settings.keys() - {"span"}:
        assert getattr(used, name) == getattr(Settings(**settings), name)


def test_validation_takes_only_the_stretches_that_its_time_allows(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def scan(self, scorer, sections):
        clock.now += 0.01 * sections[0].frames

    monkeypatch.setattr(validation.Validator, "_scan", scan)
    monkeypatch.setattr(validation.Validator, "_scorer", lambda *_: None)
    monkeypatch.setattr(validation, "time", SimpleNamespace(monotonic=lambda: clock.now))
    spec, hardware = ModelSpec(("a", "b"), View(8, 8), Sampler()), Hardware(None, False)
    validator = validation.Validator(spec, Task(spec.classes), None, hardware)
    sections = [SimpleNamespace(frames=100)] * 50
    found = [validator.affordable(None, sections, seconds) for seconds in (0, 20.5, 999)]
    assert found == [(n, pytest.approx(n)) for n in (12, 20, 50)]


def test_segments_supervise_the_timeline(recordings, tiny, tmp_path, cli):
    assert vidspan.train(recordings, tmp_path, epochs=20, **tiny).metric == "frame_map"
    assert cli("evaluate", tmp_path, recordings, "--json").json()["frame_map"] > 0.85
    assert read_model(tmp_path)[1].competing


def test_without_a_network_the_message_gives_both_ways_on(cli, sideways, tmp_path):
    ran = cli("train", sideways, "--out", tmp_path / "model", "--epochs", 1)
    assert ran.status == 2
    assert "--weights FILE" in ran.err and "--no-pretrained" in ran.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "bagnet8"}, "bagnet9"),
        ({"span": 9, "layout": "table1"}, "BagNets"),
        ({"freeze": "motion.towr", "pretrained": False}, "motion.tower"),
        ({"device": "cdua"}, "device"),
        ({"paths": "motion,flwo"}, "flow"),
        ({"span": 1, "paths": "motion,flow"}, "span of"),
        ({"encoder": "dinov2-small", "pretrained": False}, "--no-pretrained"),
        ({"model": "tsn50", "encoder": "dinov2-small"}, "small models"),
        ({"init": "nowhere"}, "nowhere"),
    ],
)
def test_refusals_leave_nothing_behind(settings, message, sideways, tmp_path):
    with pytest.raises(vidspan.InputError, match=message):
        vidspan.train(sideways, tmp_path / "model", epochs=1, **settings)
    assert not (tmp_path / "model").exists()


def test_one_class_is_refused(sideways, tmp_path):
    rows = [(video, "left") for video in sideways.glob("train/left/*.mp4")]
    with pytest.raises(vidspan.InputError, match="only the class 'left'"):
        vidspan.train(_table(tmp_path / "a.csv", [("video", "label"), *rows]), tmp_path / "model")


def test_steps_go_through_the_compiler_and_in_bf16_if_asked(
    sideways, tmp_path, monkeypatch, same_weights
):
    settings = {"model": "bagnet9", "width": 0.0625, "size": 32, "frames": 9, "epochs": 1}
    settings |= {"batch_size": 32, "validation": 0, "precision": "bf16", "device": "cpu"}
    vidspan.train(sideways, tmp_path / "plain", **settings)
    calls = []
    monkeypatch.setattr(torch, "compile", lambda own: lambda *x: calls.append(own) or own(*x))
    vidspan.train(sideways, tmp_path / "compiled", compile=True, **settings)
    weights = (tmp_path / name / "model.safetensors" for name in ("plain", "compiled"))
    assert len(calls) == 1 and len({file.read_bytes() for file in weights}) == 1
    vidspan.train(sideways, tmp_path / "exact", **settings | {"precision": "float32"})
    assert not same_weights(tmp_path / "plain", tmp_path / "exact")


def test_the_loss_has_a_curve_where_validation_is_rare(sideways, tiny, tmp_path, monkeypatch):
    drawn, draw = [], curves_figure
    monkeypatch.setattr(saving, "curves_figure", lambda *a: drawn.append(a[0]) or draw(*a))
    monkeypatch.setattr(loop, "_PER_PAUSE", 1e9)
    clock = itertools.count(0, 0.25)
    monkeypatch.setattr(Budget, "sync", lambda _: next(clock))
    vidspan.train(sideways, tmp_path, time=40, **tiny)
    validated = [point for point in drawn[0] if point.validation_score is not None]
    assert len(drawn[0]) >= 8 and 1 <= len(validated) <= 2
    assert len((tmp_path / "curves.csv").read_text().splitlines()) == 1 + len(validated)
    assert Image.open(tmp_path / "curves.png").width >= 500
