"""What the report says, for a reader who knows none of the terms."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest

import vidspan
from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.scorecard import Scorecard
from vidspan.inference.answer import interpret
from vidspan.inference.timeline import Timeline
from vidspan.labels.readers import read_labels
from vidspan.reports.crossval import write_crossval_report
from vidspan.reports.page.charts import matrix
from vidspan.reports.page.records import damage_notes, of_estimate, of_paths, of_records
from vidspan.reports.page.weak_classes import rank_classes
from vidspan.store.records import Estimate, TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.video.decode import probe
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

STEPS = ("dim", "grey", "bright")


def text_of(path):
    page = re.sub(r"(?s)<(style|script).*?</\1>", "", path.read_text(encoding="utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def said(**training):
    notes = []
    records = TrainingRecord.read(training)
    notes += damage_notes(records)
    found = of_paths(records), *of_records(records, True)
    return " ".join([*(str(each) for each in found), *notes])


def test_a_default_training_shows_its_span_curve(tmp_path, flat_video):
    for split, count in ("train", 6), ("test", 1):
        for name, level in ("dark", 30), ("light", 200):
            for n in range(count):
                flat_video(
                    tmp_path / "data" / split / name / f"{n}.mp4",
                    [level + 5 * n] * 12 if split == "train" else [level + 45] * 9,
                )
    vidspan.train(tmp_path / "data", tmp_path / "model", epochs=1, pretrained=False)
    result = vidspan.audit(tmp_path / "model", tmp_path / "data", tmp_path / "report.html")
    assert not [note for note in result.notes if "record" in note]
    assert "Validation score against span" in result.report.read_text(encoding="utf-8")
    assert "It expected" in text_of(result.report)
    assert sum("guessing" in each or "chance" in each for each in result.findings) == 1


@pytest.mark.parametrize(
    ("short", "whole", "stopped", "kept", "wanted"),
    [
        (0.6, 0.9, None, "video", "This data needs the whole video"),
        (0.87, 0.9, None, "video", "this data may need order"),
        (0.9, 0.89, None, 9, "no need for order beyond 9 frames"),
        (0.7, 0.9, None, 9, "too little data to rule out"),
        (0.9, 0.6, 0.3, 9, "did best with 9 frames"),
        (0.5, 0.52, None, 9, "within the noise"),
        (0.9, 0.9, None, 17, "comparison of spans is damaged"),
    ],
)
def test_only_a_sweep_speaks_for_the_data(short, whole, stopped, kept, wanted):
    spans = [
        {"span": span, "score": score, "low": score - 0.05, "high": score + 0.05, "stopped_at": at}
        for span, score, at in ((9, short, None), ("video", whole, stopped))
    ]
    sweep = {"metric": "balanced_top1", "chance": 0.5, "spans": spans, "recommended": kept}
    assert wanted in said(sweep=sweep)


PARTS = [
    {"name": "a", "title": "appearance", "weight": 0.5, "alone": 0.8, "without": 0.85},
    {"name": "b", "title": "flow", "weight": 1.0, "alone": 0.7, "without": 0.75},
    {"name": "c", "title": "motion", "weight": 0.0, "alone": 0.2, "without": None},
]


@pytest.mark.parametrize(
    ("training", "wanted"),
    [
        ({"paths": PARTS}, "the part of it that follows movement."),
        ({"paths": "flow"}, "paths is damaged"),
    ],
)
def test_what_training_recorded_is_put_in_words(training, wanted):
    assert wanted in said(**training)


def test_a_score_below_the_estimate_is_a_warning():
    estimate = Estimate(0.9, 0.8, 0.95, "scenes")
    assert [len([*of_estimate(estimate, high)]) for high in (0.7, 0.85)] == [1, 0]


def test_a_score_at_chance_leads_with_that(ramps):
    result = vidspan.audit(lambda clip: [1, 0], ramps)
    assert result.findings[0].endswith("not measurably better than guessing (50.0%).")
    assert not any("This model depends" in each for each in result.findings)


def test_the_confusion_table_starts_with_the_weakest_class_however_brief():
    names = [f"c{n}" for n in range(40)]
    confusion = Confusion(names, "seconds")
    for n, name in enumerate(names):
        # Later classes are weaker, but so brief that their errors take the least time.
        seconds = 0.8**n
        confusion.add([name], [name], seconds * (40 - n) / 40)
        confusion.add([name], [names[n // 2 - 10]], seconds * n / 40)
    ranked = rank_classes({name: 1 - n / 40 for n, name in enumerate(names)}, confusion)
    table = matrix(confusion, ranked)
    assert table.rows == names[:27:-1] == table.columns[:12]
    assert ranked[1].errors == "taken for “c9” (95%)"
    assert "c9" in table.columns
    assert [sum(row) for row in table.amounts] == pytest.approx(0.8 ** np.arange(39, 27, -1))


def test_a_segment_card_says_what_went_wrong(steps, tmp_path):
    def blind_to_grey(clip):
        return np.eye(3)[np.where(clip.mean((1, 2, 3)) < 170, 0, 2)]

    out = tmp_path / "report.html"
    text = text_of(vidspan.audit(blind_to_grey, steps, out, classes=STEPS).report)
    assert "12 clips have a mistake" in text
    assert "The 6 worst are shown" in text
    assert len(re.findall(r"0\.[78] to 1\.[456] s: “grey” is taken for “dim”\.", text)) >= 6
    assert "The weakest class is “grey”. It scores 33" in text
    assert "most often taken for “dim” (" in text
    for term in "frame mAP", "average precision", "span", "sub-action":
        assert f"<dt>{term}</dt>" in out.read_text(encoding="utf-8")


@pytest.mark.parametrize("segments", [False, True])
def test_the_page_of_a_cross_validation(ramps, steps, tmp_path, segments):
    classes = STEPS if segments else ("darker", "lighter")
    spec = ModelSpec(classes, View(16, 16), Sampler(fps=10), segments, segments)
    card, answers = Scorecard(classes, segments), []
    for n, video in enumerate(read_labels(steps if segments else ramps)):
        # The model fails on the first of four people, whom it takes for the next class.
        slip, info = int(n % 4 == 0), probe(video.path)
        logits = np.roll(np.isin(classes, video.labels) * 8.0 - 4, slip)
        seconds = (np.arange(info.frames) + 0.5) / info.fps
        scores = np.tile(logits > 0, (info.frames, 1))
        if segments:
            ends = [segment.end_seconds for segment in video.segments]
            scores = np.eye(3)[(np.searchsorted(ends, seconds) + slip) % 3]
        timeline = Timeline(classes, seconds, scores, scores)
        answers.append((video, interpret(video.path, logits, spec), timeline))
        card.add(video, answers[-1][1], (timeline, info) if segments else None, f"<p{n % 4}>")
    result, out = card.result("crossval", by="person"), tmp_path / "report.html"
    spec = replace(spec, training=TrainingRecord.read({"paths": PARTS}))
    write_crossval_report(out, result, answers, spec, methods="We <b>tried.")

    text = text_of(out)
    assert f"{result.score:.1%}" in text.partition("It owes most to the part")[0]
    assert "The lowest is “<p0>”" in text
    assert f"{4 if segments else 6} clips have a mistake" in text
    assert ("“dim” is taken for “grey”" if segments else "The model says lighter") in text
    for part in "We <b>tried.", "What each path contributes":
        assert part in text
    assert "When time is changed" not in text
    assert ("The edit score is" in text) == segments
