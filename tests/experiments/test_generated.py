"""Both generated experiments from end to end, on a few tiny videos."""

import csv
import json
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import vidspan
from vidspan.engines.loading import read_model
from vidspan.experiments import generated_runs as generated
from vidspan.experiments import moving_digits, snitch
from vidspan.experiments.generated.example import Example
from vidspan.experiments.generated_runs import GeneratedSet
from vidspan.experiments.reproduce import EXPERIMENTS
from vidspan.experiments.runs import Request, Runs
from vidspan.experiments.snitch_runs import (
    HIDDEN_FOR,
    LAST_FRAME,
    Case,
    SnitchRuns,
    Trial,
    score,
)
from vidspan.experiments.verdicts import UNCLEAR
from vidspan.training import train as training

TINY = {"width": 0.03, "epochs": 1}


def tables_and_figures(out):
    return {path.name for path in out.iterdir() if path.suffix in (".csv", ".png")}


@pytest.fixture(autouse=True)
def _tiny_sets(monkeypatch):
    for name in "SMALL", "FULL":
        digits = replace(getattr(moving_digits, name), size=12, train=9, test=6, width=0.03)
        monkeypatch.setattr(moving_digits, name, digits)
    for name in "SMALL", "SMALL_SHELL", "FULL":
        monkeypatch.setattr(snitch, name, replace(getattr(snitch, name), size=12, train=8, test=6))


@pytest.fixture
def trainings(monkeypatch):
    """The settings of every training that starts."""
    started, train = [], training.train

    def spy(videos, out, **settings):
        assert {video.split for video in videos} == {"train"}
        started.append(settings | {"scored": {video.scored for video in videos}})
        return train(videos, out, **settings)

    monkeypatch.setattr(training, "train", spy)
    return started


def test_moving_digits_writes_its_report_and_continues_where_it_stopped(cli, tmp_path, trainings):
    command = ("reproduce", "moving-digits", "--quick", "--epochs", 1, "--out", tmp_path, "--json")
    first = cli(*command)
    assert first.status == 0
    assert tables_and_figures(tmp_path) == set(EXPERIMENTS["moving-digits"].writes)
    rows = first.json()["rows"]
    assert [(row["model"], row["duration"], row["single_action_share"]) for row in rows] == [
        ("r3d50", 16, 0),
        ("bagnet9", 16, 0.75),
    ]
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        written = [float(row["permuted"]) for row in csv.DictReader(file)]
    assert written == pytest.approx([row["permuted"] for row in rows], abs=1e-3)
    for figure in "figure3.png", "figure4.png":
        assert (tmp_path / figure).read_bytes().startswith(b"\x89PNG")
        assert figure in (tmp_path / "results.md").read_text(encoding="utf-8")
    settings = json.loads((tmp_path / "settings.json").read_text(encoding="utf-8"))
    assert settings["seeds"] == [0] and settings["hardware"]["threads"] == 1

    assert cli(*command).json()["rows"] == rows
    assert [each["zero_norms"] for each in trainings] == [False, True]
    other = cli(*command, "--layout", "table1").json()["rows"]
    assert [(each["model"], each.get("layout")) for each in trainings[2:]] == [
        ("bagnet9", "table1")
    ]
    assert other[0] == rows[0] and other[1]["span"] == 7


@pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")
def test_runs_side_by_side_give_the_models_and_records_of_runs_in_turn(tmp_path, monkeypatch):
    def reproduce(out):
        rows = vidspan.reproduce("moving-digits", out, quick=True, epochs=1).rows
        records = json.loads((out / "settings.json").read_text(encoding="utf-8"))["runs"]
        weights = [path.read_bytes() for path in sorted(out.glob("runs/*/model/*.safetensors"))]
        assert (len(records), len(weights)) == (4, 2)
        return rows, [record["folder"] for record in records], weights

    in_turn = reproduce(tmp_path / "one")
    monkeypatch.setattr(Runs, "processes", 2)
    monkeypatch.setattr(generated, "_LEAST_DRAWN", 5)
    monkeypatch.setattr(training, "train", None)  # Only other processes can still train.
    assert reproduce(tmp_path / "two") == in_turn


@pytest.mark.parametrize(
    ("scale", "gigabytes", "processes"),
    [("quick", 64, 8), ("default", 5, 3), ("quick", 1, 1), ("full", 64, 1)],
)
def test_processes_follow_the_threads_and_the_memory(monkeypatch, scale, gigabytes, processes):
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=gigabytes * 1e9))
    assert Runs(Request("snitch", None, scale, device="cpu")).processes == processes


def test_the_quick_snitch_has_the_headline_rows_and_says_it_is_a_stand_in(tmp_path):
    result = vidspan.reproduce("snitch", tmp_path, quick=True, **TINY)
    assert [(row["model"], row["sampling"], row["frames"]) for row in result.rows] == [
        ("tsn50", "video", 16),
        ("tfc_tsn50", "video", 16),
        ("v3d50", "video", 16),
        ("v3d50", "clip", 16),
    ]
    assert all("stand-in" in table.title for table in result.tables)
    rule, last_frame, *_ = result.as_dict()["baselines"]
    assert rule["top1_visible"] == 1
    assert last_frame["baseline"] == "tsn50 on the last frame"
    (clip_model,) = tmp_path.glob("runs/v3d50-clip-*/model")
    clips = read_model(clip_model)[1].sampler.test_indices(snitch.SMALL.video_frames)
    assert len(clips) == 10
    assert np.ptp(clips, axis=1).max() + 1 <= snitch.SMALL.video_frames / 4


@pytest.mark.parametrize("scale", [{}, {"full": True}])
def test_every_ablation_asks_for_its_own_runs(tmp_path, monkeypatch, scale):
    trained = []

    def run(self, trial, seed, lengths):
        trained.append(trial)
        rest = {"top1_visible": 0.0, "top1_hidden": 0.0}
        return {frames: {"top1": trial.frames + frames / 100, **rest} for frames in lengths}

    monkeypatch.setattr(SnitchRuns, "_run", run)
    monkeypatch.setattr(GeneratedSet, "draw", lambda self: None)
    tables = vidspan.reproduce("snitch", tmp_path, **scale).as_dict()
    assert tables_and_figures(tmp_path) == set(EXPERIMENTS["snitch"].writes)
    assert [len(tables[f"table3{letter}"]) for letter in "abcd"] == [8, 6, 6, 4]
    assert {row["sampling"] for row in tables["table3b"]} == {"clip", "video", "hybrid"}
    assert {row["model"] for row in tables["rows"]} == set(vidspan.models.zoo.TFCNET_MODELS)
    assert len(trained) == len(set(trained)) == 20
    assert tables["baselines"][1]["top1"] == 1.01
    assert len(tables["any_length"]) == 9
    for row in tables["any_length"]:
        assert row["top1"] == row["trained_frames"] + row["frames"] / 100
        assert row["retrained_top1"] == row["frames"] + row["frames"] / 100


def test_the_shell_game_judges_every_claim_and_splits_by_time_hidden(tmp_path, monkeypatch):
    def run(self, trial, seed, lengths):
        # TFC gains much on tsn50, loses much on v3d_dw18, and elsewhere does nothing.
        level = {"tfc_tsn50": 0.95, "tsn50": 0.1, "v3d_dw18": 0.9, "tfc_v3d_dw18": 0.05}
        value = level.get(trial.model, 0.5) + seed / 100
        columns = ("top1", "top1_visible", "top1_hidden", *HIDDEN_FOR)
        return {frames: dict.fromkeys(columns, value) for frames in lengths}

    monkeypatch.setattr(SnitchRuns, "_run", run)
    monkeypatch.setattr(GeneratedSet, "draw", lambda self: None)
    monkeypatch.setattr(snitch, "SMALL_SHELL", replace(snitch.SMALL_SHELL, test=20))
    report = vidspan.reproduce("shell-game", tmp_path, seeds=3).as_dict()
    assert tables_and_figures(tmp_path) == set(EXPERIMENTS["shell-game"].writes)
    claims = report["comparisons"]
    assert [row["paper_gain"] for row in claims] == [
        *(0.395, 0.016, 0.013, 0.031),
        *(0.548, 0.543, 0.021, 0.307, 0.203, 0.038),
        *(-0.006, 0.005, 0.016, 0.145, 0.082, 0.156, 0.093),
        *(-0.009, 0.025, 0.007, 0.009),
    ]
    for column in "verdict", "verdict_hidden":
        assert [row[column] for row in claims] == ["holds", UNCLEAR, "reversed", *[UNCLEAR] * 18]
    first = report["table3a"][0]
    assert (first["top1_low"], first["top1_high"]) == pytest.approx((0.0852, 0.1348), abs=1e-4)
    assert len(report["baselines"]) == 9
    assert report["hidden_for"][0]["top1_hidden_7"] == pytest.approx(0.96)
    assert "best model scores 0.960 (tfc_tsn50, video, 16 frames)" in report["notes"][2]


def test_the_two_stand_ins_share_no_run(tmp_path):
    case = Case(LAST_FRAME, 1)
    old, new = (
        SnitchRuns(Runs(Request(name, tmp_path, overrides=TINY)), snitch.SMALL).scores([case])[case]
        for name in ("snitch", "shell-game")
    )
    assert new.keys() - old.keys() == HIDDEN_FOR.keys()
    assert len(list(tmp_path.glob("data/*"))) == len(list(tmp_path.glob("runs/*"))) == 2


def test_v4d_other_lengths_and_the_last_frame_run_with_two_seeds(tmp_path, trainings):
    runs = SnitchRuns(Runs(Request("snitch", tmp_path, seeds=(0, 1), overrides=TINY)), snitch.SMALL)
    (last,) = runs.scores([Case(LAST_FRAME, 1)]).values()
    assert "l1_sd" in last
    assert trainings[0]["scored"] == {((63 / 25, 64 / 25),)}
    assert [each["seed"] for each in trainings] == [0, 1]
    (model,) = tmp_path.glob("runs/last-frame-seed0-*/model")
    assert read_model(model)[1].sampler.frames == 1

    runs = SnitchRuns(Runs(Request("snitch", tmp_path, overrides=TINY)), snitch.SMALL)
    cases = Case(Trial("v4d50", "hybrid", 32), 80), Case(Trial("tfc_tsn50", "video", 8), 12)
    scores = runs.scores(cases)
    assert all(0 <= scores[case]["l1"] <= 10 for case in cases)


def test_the_full_recipe_trains(tmp_path, trainings):
    request = Request("snitch", tmp_path, overrides=TINY | {"pretrained": False, "batch_size": 4})
    case = Case(Trial("v3d50", "clip", 32), 32)
    assert 0 <= SnitchRuns(Runs(request), snitch.FULL).scores([case])[case]["l1"] <= 10
    assert (trainings[0]["optimizer"], trainings[0]["stride"]) == ("sgd", 2)


@pytest.mark.parametrize("sampling", [{"sampler": "video"}, {"sampler": "clip", "test_clips": 3}])
def test_the_batched_answers_are_those_of_predict(tmp_path, sampling):
    def noise(number):
        return np.random.default_rng(number).integers(256, size=(12, 12, 12, 3), dtype=np.uint8)

    examples = [
        Example(split, n, str(n % 4), lambda n=n: noise(n) // (1 + n % 4))
        for split in ("train", "test")
        for n in range(100 * (split == "test"), 100 * (split == "test") + 8)
    ]
    request = Request("snitch", tmp_path, overrides={"precision": "float32"})
    data = GeneratedSet(Runs(request), {}, lambda: examples)
    recipe = {"model": "tfc_tsn50", "width": 0.06, "size": 12, "frames": 4, "validation": 0}
    model = data.train("noise", recipe | sampling | {"epochs": 12, "lr": 0.02, "batch_size": 8})
    classifier = vidspan.load(model, precision="float32")
    scores = [classifier.predict(video.path).scores for video in data.videos("test")]
    expected = [sorted(each, key=each.get, reverse=True) for each in scores]
    assert len(set(map(tuple, expected))) > 1
    clips = classifier.spec.sampler.test_indices(12)
    assert data.ranking(model, "test", clips).tolist() == expected


def test_snitch_scores_on_a_worked_case():
    endings = {"0": "visible", "35": "hidden", "7": "hidden"}
    examples = [Example("test", 0, cell, None, facts={"ending": e}) for cell, e in endings.items()]
    ranking = np.array([[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 35], [12, 1, 2, 3, 7, 5]]).astype(str)
    assert score(ranking, examples) == pytest.approx(
        {"top1": 1 / 3, "top5": 2 / 3, "l1": 4}
        | {"top1_visible": 1, "top5_visible": 1, "l1_visible": 0}
        | {"top1_hidden": 0, "top5_hidden": 0.5, "l1_hidden": 6}
    )
    assert score(ranking[:1, :1], examples[:1])["top5"] is None
    for example, turns in zip(examples, "047", strict=True):
        example.facts["hidden_turns"] = turns
    ranking[2, 0] = "7"
    assert [score(ranking, examples)[column] for column in HIDDEN_FOR] == [0, None, None, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("snich",), "snitch"),
        (("snitch", "--quick", "--full"), "not both"),
        (("snitch", "--layout", "table1"), "takes no --layout"),
        (("moving-digits", "--layout", "table2"), "table1"),
        (("moving-digits", "--seeds", 0), "1 or more"),
        (("moving-digits", "--data", "no such folder"), "is not a folder"),
    ],
)
def test_bad_usage_is_refused(cli, tmp_path, arguments, message):
    result = cli("reproduce", *arguments, "--out", tmp_path)
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize("setting", [{"frames": 8}, {"model": "tsn50"}, {"seed": 3}])
def test_a_setting_that_would_falsify_a_row_is_refused(tmp_path, setting):
    with pytest.raises(vidspan.InputError, match="itself"):
        vidspan.reproduce("snitch", tmp_path, **setting)


def test_the_list_says_what_each_experiment_needs_and_takes(cli):
    listed = {row["name"]: row for row in cli("reproduce", "--json").json()}
    assert {"moving-digits", "snitch", "costs"} <= listed.keys()
    assert all(row["needs"] and row["time"] for row in listed.values())
