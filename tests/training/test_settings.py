import inspect

import pytest

from vidspan import InputError
from vidspan.cli.train import command
from vidspan.training.optimising import learning_rate
from vidspan.training.settings import Settings, parse_duration, read_settings, to_toml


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
        ({"span": 16}, "17"),
        ({"lr": float("nan")}, "--lr"),
        ({"batch_size": 0}, "--batch-size"),
        ({"time": "1m", "epochs": 1}, "not both"),
        ({"span": 9, "model": "r3d50"}, "not both"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(InputError, match=message):
        read_settings(None, given)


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
    settings = Settings(lr=1, warmup=0.1, schedule=schedule, patience=1)
    assert learning_rate(settings, progress, losses) == pytest.approx(expected)
