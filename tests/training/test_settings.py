import inspect
import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from vidspan import InputError
from vidspan.cli.train import command
from vidspan.labels.labelled import LabelledVideo
from vidspan.training.data.task import Task
from vidspan.training.loop.optimising import learning_rate
from vidspan.training.migration import migrated
from vidspan.training.plan import Plan, Recipe, make_plan
from vidspan.training.settings import Settings, parse_duration, read_settings, to_toml
from vidspan.training.start import choose_start
from vidspan.video.info import VideoInfo
from vidspan.video.view import View


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("10m", 600), ("10 Min", 600), ("1h30m", 5400), ("1,5 hours", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5m", "1:30", "5m1h"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(InputError, match="10m"):
        parse_duration(text)


def test_every_setting_has_a_flag():
    assert Settings.model_fields.keys() <= inspect.signature(command).parameters.keys()


def test_flags_override_the_file_and_paths_are_relative_to_it(tmp_path):
    config = tmp_path / "run.toml"
    config.write_text('\ufeffEpochs = 3\nbatch-size = 2\nlr = 0.1\ninit = "old"', encoding="utf-8")
    settings = read_settings(config, {"time": "1m", "lr": 0.2, "seed": None})
    assert (settings.time, settings.epochs, settings.batch_size, settings.lr) == (60, None, 2, 0.2)
    assert settings.init == tmp_path / "old"


def test_settings_survive_toml(tmp_path):
    given = {"span": "video", "crop": "1,2,30,40", "augment": "none", "freeze": "norms,é😀"}
    settings = read_settings(None, given)
    (tmp_path / "run.toml").write_text(to_toml(settings.as_dict()), encoding="utf-8")
    assert read_settings(tmp_path / "run.toml", {}) == settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epoch": 3}, "epochs"),
        ({"schedule": "cosin"}, "cosine"),
        ({"augment": "shift,flipp"}, "flip"),
        ({"span": 0}, "--span .* 25s"),
        ({"span": "25x"}, "--span .* 25s"),
        ({"order": "usal"}, "usual"),
        ({"lr": float("nan")}, "--lr"),
        ({"batch_size": 0}, "--batch-size"),
        ({"fps": 10_001}, "--fps .* 10000"),
        ({"fps": 1e-5}, "--fps .* 0.0001"),
        ({"test_crops": 101}, "--test-crops .* 100"),
        ({"test_clips": 1001}, "--test-clips .* 1000"),
        ({"frames": 16_385}, "--frames .* 16384"),
        ({"stride": 16_385}, "--stride .* 16384"),
        ({"units": 16_385}, "--units .* 16384"),
        ({"time": "1m", "epochs": 1}, "not both"),
        ({"span": 9, "model": "r3d50"}, "not both"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(InputError, match=message):
        read_settings(None, given)


@pytest.mark.parametrize(
    "flags", ["--sampler hybrid --frames 200 --units 100", "--frames 2000 --size 1024"]
)
def test_settings_that_together_pass_a_limit_stop_before_training(cli, flat_video, tmp_path, flags):
    for number in range(4):
        flat_video(tmp_path / "data" / "ab"[number % 2] / f"{number}.mp4", [50 * number] * 4)
    flags += " --span 9 --no-pretrained --validation 0"
    run = cli("train", tmp_path / "data", "--out", tmp_path / "model", *flags.split())
    assert run.status == 2 and "these settings could not be saved" in " ".join(run.err.split())


def test_a_plan_of_format_1_keeps_its_colours_and_its_best_weights():
    stored = Path(__file__).parents[1] / "release/stored/checkpoints/encoder/out/checkpoint"
    plan = TypeAdapter(Plan).validate_python(
        migrated(json.loads((stored / "run.json").read_bytes()))["plan"]
    )
    view = View(32, 24, colours="legacy")
    assert (plan.view, plan.read_view, plan.frozen) == (view, view, {"dinov2-small": view})
    assert plan.keeps_best and (plan.recipe.lr, plan.sampler.frames) == (0.004, 8)


@pytest.mark.parametrize(
    ("schedule", "progress", "losses", "expected"),
    [
        ("cosine", 0.05, [], 0.5),
        ("cosine", 0.55, [], 0.5),
        ("cosine", 1.0, [], 0.0),
        ("step", 0.7, [], 0.1),
        ("step", 0.9, [], 0.01),
        ("constant", 0.9, [], 1.0),
        ("plateau", 0.5, [3, 2, 2.5], 1.0),
        ("plateau", 0.5, [3, 2, 2.5, 2.1], 0.1),
    ],
)
def test_schedules(schedule, progress, losses, expected):
    recipe = Recipe(1, 1, warmup=0.1, schedule=schedule, milestones=(0.6, 0.85), patience=1)
    assert learning_rate(recipe, progress, losses) == pytest.approx(expected)


@pytest.mark.parametrize(("span", "frames"), [(17, 128), ("video", 325), ("auto", 325)])
def test_the_whole_video_span_is_trained_on_whole_videos_at_any_rate(span, frames):
    videos = [LabelledVideo(Path(name), (name,)) for name in "ab"]
    infos = {video.path: VideoInfo(325, 64, 48, 13.0) for video in videos}
    settings = Settings(span=span, fps=25, size=48)
    plan = make_plan(settings, choose_start(settings), Task(("a", "b")), videos, infos)
    assert plan.sampler.frames == frames
