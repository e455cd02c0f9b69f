"""Which span to keep, and what a comparison of spans says in plain words."""

from __future__ import annotations

from typing import Any

from vidspan.geometry import Span
from vidspan.store.spec import ModelSpec
from vidspan.store.sweep_record import SweepRecord
from vidspan.training.loop.curves import History
from vidspan.training.settings import USUAL_SPAN
from vidspan.training.spans.comparison import Comparison

# A lead of less than this counts for nothing, however many videos confirm it.
_NEGLIGIBLE = 0.01
# Few groups can confirm no lead, but one of this much is not given away, unless it is a
# matter of so few examples that luck gives them.
_LARGE, _LUCKY_EXAMPLES = 0.05, 3.5
_ONE_ERROR, _SURE = 16.0, 2.5
_WIDE = 0.1
_EXTREMES: tuple[Span, ...] = (1, "video")
_FEW_GROUPS = 10
_FEW_EPOCHS = 3
_RISING = 0.05


def best_span(comparison: Comparison) -> Span:
    """The usual span, unless another is a standard error ahead of the one kept so far.

    Few groups cannot show that much. Among them any lead will do for a longer window, which
    seldom does harm. One frame or the whole video can learn a scene by heart, so they must be
    surely ahead.
    """
    scores, few = comparison.scores, comparison.groups < _FEW_GROUPS
    kept = USUAL_SPAN if USUAL_SPAN in scores else max(scores, key=scores.__getitem__)
    windows = max((s for s in scores if s not in _EXTREMES), key=scores.__getitem__, default=kept)
    for span in windows, *(span for span in _EXTREMES if span in scores):
        doubt = _SURE if few and span in _EXTREMES else _ONE_ERROR
        longer = few and span != "video" and span > USUAL_SPAN
        if scores[span] - scores[kept] >= _NEGLIGIBLE and (
            longer or comparison.lead(span, kept, doubt) > 0
        ):
            kept = span
    return kept


def shortest_sufficient(comparison: Comparison) -> Span:
    """The shortest span that is near the best, and not measurably worse."""
    scores = comparison.scores
    best = max(scores, key=scores.__getitem__)
    gaps = ((span, scores[best] - score) for span, score in scores.items())
    large = max(_LARGE, _LUCKY_EXAMPLES / max(comparison.examples(best), 1))
    return next(
        span
        for span, gap in gaps
        if gap < _NEGLIGIBLE or (gap < large and comparison.lead(best, span, _SURE) <= 0)
    )


def describe(
    comparison: Comparison,
    chosen: Span,
    history: History,
    spec: ModelSpec,
    video_seconds: float,
    shortest: bool,
) -> SweepRecord:
    rows = {}
    for span, score in comparison.scores.items():
        low, high = comparison.interval(span)
        rows[span] = {"span": span, "score": score, "low": low, "high": high}
    best = max(rows, key=comparison.scores.__getitem__)
    fps = spec.sampler.fps if spec.sampler.kind == "consecutive" else None
    static_bias: dict[str, Any] | None = None
    learnt = comparison.interval(best)[0] > comparison.chance
    sentences = [_choice(comparison, chosen, best, fps, shortest)]
    if not learnt:
        sentences = [
            "Cannot tell which span these videos need: none is measurably above the "
            f"{comparison.chance:.3f} of guessing. The model that is kept has {_name(chosen, fps)}."
        ]
    if 1 in rows:
        static_bias = {key: rows[1][key] for key in ("score", "low", "high")}
        static_bias |= {"chance": comparison.chance, "classes": comparison.by_class(1)}
        sentences += [_one_frame(comparison, best)] if learnt else []
    caveats = _caveats(comparison, chosen, best, history, learnt)
    stored = {
        "metric": comparison.metric,
        "chance": comparison.chance,
        "fps": fps,
        "spans": list(rows.values()),
        "recommended": chosen,
        "static_bias": static_bias,
        "sentences": sentences,
        "caveats": caveats,
    }
    if "video" in rows and (seen := spec.clip_seconds or 0) < video_seconds / 2:
        caveats.append(
            f"The whole-video span saw {seen:.3g} s at a time, of videos that last about "
            f"{video_seconds:.0f} s. A lower --fps lets it see more."
        )
    return SweepRecord.model_validate(stored)


def _name(span: Span, fps: float | None = None) -> str:
    if span == "video":
        return "the whole video"
    return f"span {span} ({span / fps:.3g} s)" if fps and span > 1 else f"span {span}"


def _choice(
    comparison: Comparison,
    chosen: Span,
    best: Span,
    fps: float | None,
    shortest: bool,
) -> str:
    scores = comparison.scores
    start = f"{'Recommended' if shortest else 'Chose'} {_name(chosen, fps)}"
    score = f"it scores {scores[chosen]:.3f} on held-out videos"
    if scores[chosen] < scores[best]:
        why = "measurably" if shortest else "clearly"
        return f"{start}: {score}, and {_name(best)}, at {scores[best]:.3f}, is not {why} better."
    rivals = [span for span in scores if span != chosen]
    if shortest:
        rivals = list(scores)[: list(scores).index(chosen)]
    if not rivals:
        return f"{start}: {score}, and no longer span does better."
    rival = max(rivals, key=scores.__getitem__)
    which = "the best shorter span" if shortest else "the next best"
    return f"{start}: {score}, against {scores[rival]:.3f} for {which}, {_name(rival)}."


def _one_frame(comparison: Comparison, best: Span) -> str:
    score, chance = comparison.scores[1], comparison.chance
    share = (score - chance) / (comparison.scores[best] - chance)
    if share >= 0.9:
        verdict = "One frame suffices" if share >= 1 else "One frame nearly suffices"
    elif share < 0.2 or comparison.interval(1)[0] <= chance:
        verdict = "One frame is near chance"
    else:
        verdict = "One frame tells part of the answer"
    return f"{verdict}: it scores {score:.3f}, where guessing scores {chance:.3f}."


def _caveats(
    comparison: Comparison, chosen: Span, best: Span, track: History, learnt: bool
) -> list[str]:
    caveats = []
    if not learnt:
        caveats.append("More labelled videos or a longer --time may show a difference.")
    elif comparison.groups < _FEW_GROUPS:
        caveats.append(
            f"Only {comparison.groups} independent videos or groups were held out, so small "
            "differences between spans are within the noise."
        )
    elif (doubt := comparison.lead(best, chosen, 100 - _SURE)) > _WIDE:
        caveats.append(
            f"There is too little data to be sure: {_name(best)} may be better by up to "
            f"{doubt:.2f}. More videos would narrow that."
        )
    if track.points and _has_more_to_learn(track):
        caveats.append(
            f"Training ended after {track.points[-1].epoch:.1f} passes over the data, with more to "
            "learn. Longer spans learn more slowly, so more time could change the answer."
        )
    return caveats


def _has_more_to_learn(track: History) -> bool:
    last = track.points[-1]
    earlier = [p.validation_score for p in track.points if p.step <= 0.7 * last.step]
    before = max((score for score in earlier if score is not None), default=1.0)
    return last.epoch < _FEW_EPOCHS or track.best_score - before > _RISING
