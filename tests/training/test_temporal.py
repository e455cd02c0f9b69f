"""Long spans. Two of the steps look the same, and only what came before tells them apart."""

from dataclasses import replace

import numpy as np
import pytest

import vidspan
from vidspan.errors import InputError
from vidspan.labels.readers import read_labels
from vidspan.training import run
from vidspan.training.paths import temporal
from vidspan.training.paths.crops import Crops
from vidspan.training.paths.frozen import Frozen
from vidspan.video.encode import write_video

FLOW = {"paths": "flow", "pretrained": False, "epochs": 1, "width": 0.5, "augment": "none"}
FLOW |= {"precision": "float32"}
CYCLE = [("left", -1), ("after left", 0), ("right", 1), ("after right", 0)]


@pytest.fixture(scope="module")
def cycles(film, tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("cycles"), ["video,start,end,label,split"]
    for n, split in enumerate(["train"] * 3 + ["test"]):
        rng, moves = np.random.default_rng(n), []
        for label, step in CYCLE * 2:
            start = len(moves)
            moves += [step] * rng.integers(*((16, 24) if step else (36, 44)))
            rows.append(f"{n}.mp4,{start / 10},{len(moves) / 10},{label},{split}")
        write_video(root / f"{n}.mp4", film(moves, n), 10)
    (root / "labels.csv").write_text("\n".join(rows))
    return root / "labels.csv"


def test_the_usual_order_helps_until_the_steps_are_reordered(cycles, tmp_path, cli):
    flags = "--paths", "flow", "--no-pretrained", "--epochs", 1, "--augment", "none", "--json"
    found = cli("train", cycles, "--out", tmp_path, "--order", "usual", *flags).json()
    scores = {row["span"]: row["score"] for row in found["sweep"]["spans"]}
    assert [*scores][:3] == [9, 17, 33] and [*scores][-1] == "video"
    assert found["score"] > 0.9 > scores[17] and found["span"] not in (9, 17, 33)
    assert found["reordered"]["reordered"] < found["reordered"]["score"] - 0.15
    assert found["per_class"].keys() == dict(CYCLE).keys() and found["steps"]["edit"] > 0.8
    assert vidspan.evaluate(tmp_path, cycles).score > 0.9


def test_a_span_in_seconds_is_kept_in_the_settings(cycles, tmp_path):
    first = vidspan.train(cycles, tmp_path / "first", span="10s", **FLOW)
    assert 96 < first.span == vidspan.load(first.model).span <= 100
    stored = first.model / "settings.toml"
    again = vidspan.train(cycles, tmp_path / "again", config=stored, precision="float32")
    assert (again.span, again.reordered) == (first.span, first.reordered)


def test_steps_that_show_themselves_score_the_same_in_any_order(recordings, tmp_path):
    pair = vidspan.train(recordings, tmp_path, span="6s", **FLOW).reordered
    assert pair["reordered"] > 0.85 and pair["reordered"] != pair["score"]


@pytest.mark.parametrize("span", [60, "video"])
def test_the_saved_model_gives_the_held_out_scores(span, cycles, tmp_path, monkeypatch):
    # With one member, and without the split's own labels, the saved model is the fold's.
    fits, fit, classifier = [], run.fit, Frozen.classifier

    def without_val(frozen, span, sections=None):
        rest = {each for each in frozen.extracted.features if each.video.split != "val"}
        return classifier(frozen, span, sections or rest)

    monkeypatch.setattr(Frozen, "classifier", without_val)
    monkeypatch.setattr(temporal, "FEW_LOTS", 1)
    monkeypatch.setattr(temporal, "_CROP_PLACES", 24)
    monkeypatch.setattr(run, "fit", lambda *a, **k: fits.append(fit(*a, **k)) or fits[-1])
    videos = [replace(v, split="val") if v.split == "test" else v for v in read_labels(cycles)]
    vidspan.train(videos, tmp_path, span=span, **FLOW)
    model = vidspan.load(tmp_path)
    assert model.net.temporal.whole_video == (span == "video")
    raw = vidspan.Classifier(model.net, replace(model.spec, competing=False), "cpu")
    timeline = raw.timeline(cycles.with_name("3.mp4"))
    scored = sorted(fits[0].selection.scored, key=lambda each: each.section.start)
    held_out = np.concatenate([each.windows for each in scored])
    np.testing.assert_allclose(held_out, timeline.logits, atol=0.02)


def test_labels_of_whole_videos_train_it_too(sideways, tmp_path):
    result = vidspan.train(sideways, tmp_path, span="video", **FLOW)
    assert {each.name: each.alone for each in result.paths}["temporal"] > 0.9


@pytest.mark.parametrize("reorder", [False, True])
def test_a_cut_does_not_announce_another_step(reorder):
    labels = np.repeat([0, 1, 2, 3] * 3, 10)
    crops = Crops([np.arange(0, 121, 10)], labels, [1], reorder=reorder, seed=0)
    drawn = [crops.draw(60, 1)[1] for _ in range(200)]
    before, after = np.concatenate([[each[:-1], each[1:]] for each in drawn], 1)
    cuts, follows = abs(after - before - 1) > 1, {*zip(labels[before], labels[after], strict=True)}
    assert len(follows) == (16 if reorder else 8) and cuts.any() == reorder
    assert not reorder or (labels[before] == labels[after])[cuts].mean() > 0.4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paths": "flow", "lr": 0.1}, "--lr .* motion"),
        ({"paths": "flow", "augment": "flip,erase"}, "--augment .* flip and rotate"),
        ({"paths": "motion", "span": "10s"}, "Add flow"),
        ({"paths": "flow", "span": "0.2s"}, "too short"),
    ],
)
def test_what_the_paths_cannot_do_is_refused(settings, message, cycles, tmp_path):
    with pytest.raises(InputError, match=message):
        vidspan.train(cycles, tmp_path / "model", pretrained=False, **settings)
    assert not (tmp_path / "model").exists()
