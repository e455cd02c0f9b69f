"""A fit's held-out scores as an evaluation, so that its estimate is what `evaluate` measures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.evaluation.report import Evaluation
from vidspan.evaluation.scorecard import Scorecard
from vidspan.geometry import Pooling
from vidspan.inference.answer import Prediction, interpret
from vidspan.inference.pooling import pool
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.store.records import Estimate
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import labelled, timeline
from vidspan.training.data.folds import Folds
from vidspan.training.scores import Scored, by_video, learnable

_UNITS = {"groups": "group", "scenes": "scene"}
_ONE_PLACE = (
    "All the videos show one place, or the same few, so the held-out score holds only there. With "
    "another camera, room or light the model may do far worse."
)


def answers(
    scored: Sequence[Scored], spec: ModelSpec, pooling: Pooling
) -> Iterator[tuple[LabelledVideo, Prediction, Timeline]]:
    """Each video, of which only the held-out time is scored, and what was said of it."""
    for sections in by_video(scored):
        video, windows = labelled(sections), timeline(sections, spec)
        pooled = sections[0].pooled[0].numpy()
        logits = pool(windows.logits.T, pooling) if spec.competing else pooled
        yield video, interpret(video.path, logits, spec), windows


def score_held_out(
    scored: Sequence[Scored],
    spec: ModelSpec,
    folds: Folds,
    pooling: Pooling,
    by: str | None = None,
    *,
    every_video: bool = False,
) -> Evaluation | None:
    """Its notes are the doubts about it. None if no labelled case was held out.

    Only `every_video` counts those whose class had no example left to learn from.
    """
    if not scored:
        return None
    corpus, kept, notes = folds.corpus, learnable(scored), []
    if unseen := set(scored).difference(kept):
        names = ", ".join(sorted({label for each in unseen for label in each.section.labels}))
        count = len({each.section.video.key for each in unseen})
        effect = "is lowered by" if every_video else "leaves out"
        notes.append(
            f"The score {effect} {count} videos of {names}, since no example of their class was "
            "left to learn from while they were held out. Record those classes with other "
            "subjects or in other places."
        )
    notes += [_ONE_PLACE] * corpus.split.one_place

    card = Scorecard(spec.classes, spec.multi_label, spec.segment_rules)
    unit = by or _UNITS.get(corpus.held_out, "video")
    # A given split has the groups that `evaluate` would find in it.
    if as_given := corpus.held_out == "given" and all(video.group for video in corpus.validation):
        unit = "group"
    for video, answer, windows in answers(scored if every_video else kept, spec, pooling):
        timed = (windows, corpus.infos[video.path]) if spec.from_segments else None
        group = video.group if as_given else corpus.split.names[corpus.families[video.key]]
        card.add(video, answer, timed, group)
    found = card.result("held out", notes, unit, new=corpus.held_out != "stretches")
    return None if found.score is None else found


def estimate_of(found: Evaluation, folds: Folds) -> Estimate:
    """What a model keeps of it, which names no group or video."""
    scores = {name: each.score(found.metric) for name, each in found.per_class.items()}
    return Estimate(
        found.score or 0.0,
        found.low or 0.0,
        1.0 if found.high is None else found.high,
        folds.corpus.held_out,
        found.low_here,
        found.high_here,
        {name: score for name, score in scores.items() if score is not None},
    )
