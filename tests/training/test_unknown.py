"""A class that nobody looked for is neither present nor absent."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import vidspan
from vidspan.datasets.overlap import labels_exclusive
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.readers import read_labels
from vidspan.labels.stretches import WHOLE
from vidspan.training.calibration import platt
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Kind, Task
from vidspan.training.paths.linear import fit_linear
from vidspan.training.segment_rules import fit_rules

SEPARATE = Task(("a", "b"), Kind.OVERLAPPING_SEGMENTS)
COMPETING = replace(SEPARATE, kind=Kind.EXCLUSIVE_SEGMENTS)
NAN = float("nan")


def recording(*segments, **unknown):
    labels = tuple(sorted({label for *_, label in segments}))
    parts = tuple(Segment(*each) for each in segments)
    return LabelledVideo(Path("v.mp4"), labels, segments=parts, unknown=tuple(unknown.items()))


def test_targets_are_nan_where_a_class_is_unknown():
    video = recording((0, 2, "a"), b=((1, 3),))
    section = Section(video, 0, 4, 1, video.segments)
    targets = SEPARATE.window_targets(section, np.array([3.5, 2.5, 1.5, 0.5]), 1)
    np.testing.assert_array_equal(targets, [[0, 0], [0, NAN], [1, NAN], [1, 0]])
    np.testing.assert_array_equal(SEPARATE.video_target(section), [1, NAN])
    np.testing.assert_array_equal(SEPARATE.video_target(Section(video, 3, 4, 1)), [0, 0])


def test_the_loss_is_that_of_what_is_known():
    logits = torch.tensor([[0.5, 2.0], [1.0, -1.0]], requires_grad=True)
    targets = torch.tensor([[0, NAN], [1, NAN]])
    SEPARATE.losses(logits, targets, 0.1).sum().backward()
    assert logits.grad[:, 0].all() and not logits.grad[:, 1].any()
    shares = F.pad(logits, (0, 1)).softmax(1)
    expected = -torch.stack([1 - shares[0, 0], shares[1, 0]]).log()
    torch.testing.assert_close(COMPETING.losses(logits, targets), expected)
    assert COMPETING.score(logits.detach(), torch.tensor([[0, NAN], [0, 1.0]])) == 1


@pytest.mark.parametrize("task", [SEPARATE, COMPETING])
def test_a_frozen_path_finds_a_class_where_it_was_not_labelled(task):
    torch.manual_seed(0)
    rows = torch.arange(3000)
    truth = F.one_hot(rows % 4)[:, :2].float()
    features = torch.randn(3000, 6) + 4 * F.pad(truth, (0, 4))
    targets = truth.clone()
    targets[400:, 1] = NAN

    def recall(given):
        logits = fit_linear(features, given, rows // 20, task)(features)
        found = task.ranking(logits).exp() if task.competing else logits.sigmoid()
        assert (found[truth[:, 1] == 0, 1] > 0.5).float().mean() < 0.05
        return (found[truth[:, 1] == 1, 1] > 0.5).float().mean()

    assert recall(targets) > 0.9 > 0.3 > recall(targets.nan_to_num())


def test_calibration_passes_over_unknown_cases():
    logits, targets = [-2, -1, 1, 2, 0], [0, 0, 1, 1, 0]
    assert platt([*logits, 9, 9], [*targets, NAN, NAN]) == platt(logits, targets)


def test_rules_are_those_of_the_time_that_is_known():
    seconds = np.arange(200) + 0.5
    scores = np.where(seconds % 10 < 4, np.where(seconds < 50, 0.4, 0.9), 0.1)[:, None]
    scores[seconds > 50] += 0.09
    timeline = Timeline(("a",), seconds, scores, scores)
    video = recording(*[(start, start + 4, "a") for start in range(0, 50, 10)])
    unknown = fit_rules([(timeline, replace(video, unknown=(("a", ((50, np.inf),)),)))], False)
    assert unknown == fit_rules([(timeline, replace(video, scored=((0, 50),)))], False)
    assert unknown != fit_rules([(timeline, video)], False)


def test_classes_exclude_each_other_only_if_they_were_looked_for_together():
    only_a, only_b = recording((0, 9000, "a"), b=WHOLE), recording((0, 5, "b"), a=WHOLE)
    assert not labels_exclusive([only_a, only_b])
    assert labels_exclusive([only_a, recording((0, 5, "a"), (5, 9, "b"))])
    assert not labels_exclusive([only_a, recording((0, 5, "a"), (4, 9, "b"))])


def test_a_class_is_learnt_and_scored_from_the_little_time_in_which_it_is_known(
    recordings, tiny, tmp_path
):
    one, other, test = read_labels(recordings)

    def partly(video, until):
        kept = (s for s in video.segments if s.label == "left" or s.start_seconds < until)
        return replace(video, segments=tuple(kept), unknown=(("right", ((until, np.inf),)),))

    videos = [partly(one, 0), partly(other, 16), replace(partly(test, 12), split="val")]
    result = vidspan.train(videos, tmp_path, epochs=20, **tiny)
    assert result.score == pytest.approx(vidspan.evaluate(tmp_path, videos).score, abs=1e-3)
    assert result.score > 0.85
    found = vidspan.evaluate(tmp_path, [one], split="all").per_class["right"].segments
    assert found.frame_recall > 0.7 < found.frame_precision


def test_whole_videos_of_a_source_that_lacks_a_class_are_no_negatives(sideways, tiny, tmp_path):
    """All the square's moves to the right go unlabelled, but for those in six videos."""
    videos = read_labels(sideways)
    for number, video in enumerate(videos):
        if video.split == "train" and int(video.path.stem) > 5:
            labels = tuple({*video.labels} - {"right"})
            videos[number] = replace(video, labels=labels, unknown=(("right", WHOLE),))
    settings = tiny | {"paths": "motion,flow", "augment": "none", "folds": 2}
    assert vidspan.train(videos, tmp_path, epochs=1, **settings).score > 0.9
    assert vidspan.evaluate(tmp_path, videos).per_class["right"].f1 > 0.9


def test_a_data_set_gives_nan_for_what_is_unknown(recordings):
    video = replace(read_labels(recordings)[0], unknown=(("right", ((10, np.inf),)),))
    dataset = vidspan.VideoDataset([video], size=8, frames=1, background=True)
    rows = dataset.to_pandas()
    unknown = [bool(target[1].isnan()) for _, target in dataset]
    assert (
        unknown == [*(rows.start + rows.end >= 20)] and rows[rows.label == "right"].end.max() <= 10
    )


@pytest.mark.parametrize("command", ["train", "crossval", "sweep"])
def test_faulty_rows_are_named_and_the_rest_is_used(
    command, recordings, cli, tmp_path, monkeypatch
):
    one, other, test = read_labels(recordings)
    places = one.path, one.path, recordings
    faults = [LabelledVideo(p, (), origin=f"row {n}", fault="bad") for n, p in enumerate(places)]
    videos = [faults[0], one, other, replace(test, split="train", scored=()), *faults[1:]]
    monkeypatch.setattr("vidspan.training.data.corpus.read_labels", lambda *_, **__: videos)
    flags = "--epochs 1 --size 8 --folds 2 --paths motion --no-pretrained --json"
    run = cli(command, recordings, "--out", tmp_path, *flags.split())
    failed = {str(one.path): "bad (row 0); bad (row 1)", str(recordings): "bad (row 2)"}
    assert (run.status, run.json()["failed"]) == (1, failed)
    assert "in 2 videos" in run.err and "no scored time: 2.mp4" in run.err
