"""What training recorded in a model's folder, and what the report concludes from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.reports.page.findings import Finding
from vidspan.store.records import CurvePoint, Estimate, TrainingRecord
from vidspan.store.sweep_record import SweepRecord
from vidspan.wording import counted, duration, percent, points

_TITLES = {
    "sweep": "comparison of spans",
    "estimate": "estimated score",
    "paths": "paths",
    "learning_curve": "learning curve",
}
_SEEN = {
    "appearance": "sees how things look, such as posture",
    "flow": "follows movement",
    "temporal head": "follows what happens over several seconds",
    "track": "knows where the subject goes",
    "motion": "sees shapes and how they move",
}
HELD_OUT = {
    "given": "the validation split that it was given",
    "groups": "whole groups that were held out",
    "scenes": "whole scenes that were held out",
    "stretches": "held-out stretches of the same recordings, which cannot speak for new subjects",
    "videos": "held-out videos, which cannot speak for new subjects or scenes",
}
_TOO_WIDE = 0.2
_WORTH_LABELLING, _NEARLY_PERFECT = 0.03, 0.97


def damage_notes(training: TrainingRecord) -> list[str]:
    damaged = (title for key, title in _TITLES.items() if training.other.get(key))
    return [f"The model's record of its {each} is damaged, so it is not shown." for each in damaged]


def of_estimate(estimate: Estimate | None, high: float) -> Iterator[Finding]:
    """`high` is the top of the interval of the audited videos' score."""
    if estimate and high < estimate.low:
        claim = "The model does worse on these videos than training expected."
        yield Finding("model", claim, section="training", warning=True)


def of_records(records: TrainingRecord, learnt: bool) -> Iterator[Finding]:
    """Unless the model has `learnt` something measurable, nothing is concluded from its parts."""
    if learnt and records.sweep:
        yield _of_sweep(records.sweep)
    # The curve is that of the linear heads, and a temporal head may need far more.
    is_linear = not any(path.weight and path.name == "temporal" for path in records.paths)
    if learnt and is_linear and len(records.learning_curve) > 1:
        yield of_learning_curve(records.learning_curve)


def of_paths(records: TrainingRecord) -> Finding:
    """What the model relies on, as far as that shows without probes."""
    used = [path for path in records.paths if path.weight]
    # The path that is missed most; of those that are missed alike, the best alone.
    best = min(used, key=lambda path: (round(path.without or 0, 3), -path.alone), default=None)
    if records.sweep and records.sweep.recommended == 1:
        return Finding("top", "It relies on what single frames show, such as posture.")
    if best and best.title in _SEEN:
        return Finding("top", f"It owes most to the part of it that {_SEEN[best.title]}.")
    return Finding("top", "To learn what it relies on, run `vidspan audit` on new videos.")


def of_learning_curve(curve: Sequence[CurvePoint]) -> Finding:
    """From the last doubling of the data, or the step that is most like one."""
    *earlier, last = sorted(curve, key=lambda point: point.share)
    before = min(earlier, key=lambda point: abs(point.share - last.share / 2))
    gain = last.score - before.score
    claim, advice = "More labelled videos would probably help.", "It is still rising."
    if last.score >= _NEARLY_PERFECT:
        claim, advice = "More labelled videos can add little.", "That leaves little room."
    elif gain < _WORTH_LABELLING:
        claim = "More labelled videos of the same kind may add little."
        advice = "It is no longer rising, though new subjects or scenes may still help."
    evidence = (
        f"From {before.videos:,} to {counted(last.videos, 'video')}, the curve goes from "
        f"{percent(before.score)} to {percent(last.score)} ({points(gain)} points). {advice}"
    )
    return Finding("data", claim, section="learning", detail=evidence)


def _of_sweep(sweep: SweepRecord) -> Finding:
    span = sweep.recommended
    by_span = {each.span: each for each in sweep.spans}
    chosen, whole = by_span[span], by_span.get("video")
    finished = [each for each in sweep.spans if each.stopped_at is None]
    reach = "" if span == "video" else counted(span, "frame")
    reach += f" ({duration(span / sweep.fps)})" if sweep.fps and span != "video" else ""
    if all(each.low <= sweep.chance for each in finished):
        claim = "Every span is within the noise of guessing, so the need for time is unknown."
    elif span == "video" and all(each.high < chosen.low for each in finished if each is not chosen):
        claim = "This data needs the whole video, as it does where order decides."
    elif span == "video":
        claim = "Retraining did best with the whole video, so this data may need order."
    elif whole and whole.stopped_at is None and whole.high - chosen.low > _TOO_WIDE:
        claim = f"Training kept {reach}, but there is too little data to rule out a need for more."
    elif whole and whole.stopped_at is None:
        claim = f"Retraining found no need for order beyond {reach}."
        if span == 1:
            claim = "Retraining found no need for order or motion."
    else:
        claim = f"Retraining did best with {reach} at a time."

    return Finding("data", claim, section="span")
