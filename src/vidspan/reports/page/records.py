"""What training recorded in a model's folder, and what the report concludes from it."""

from __future__ import annotations

from collections.abc import Iterator

from vidspan.reports.page.findings import Finding
from vidspan.store.records import Estimate, TrainingRecord
from vidspan.store.sweep_record import SweepRecord
from vidspan.wording import counted, duration

_TITLES = {"sweep": "comparison of spans", "estimate": "estimated score", "paths": "paths"}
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


def damage_notes(training: TrainingRecord) -> list[str]:
    damaged = (title for key, title in _TITLES.items() if training.other.get(key))
    return [f"The model's record of its {each} is damaged, so it is not shown." for each in damaged]


def of_estimate(estimate: Estimate | None, high: float) -> Iterator[Finding]:
    """`high` is the top of the interval of the audited videos' score."""
    if estimate and high < estimate.low:
        claim = "The model does worse on these videos than training expected."
        yield Finding("model", claim, section="training", warning=True)


def of_paths(records: TrainingRecord) -> Finding:
    """What the model relies on, as far as that shows without probes."""
    used = [path for path in records.paths if path.weight]
    # The path that is missed most; of those that are missed alike, the best alone.
    best = min(used, key=lambda path: (round(path.without or 0, 3), -path.alone), default=None)
    if records.sweep and records.sweep.recommended == 1:
        return Finding("top", "It relies on what single frames show, such as posture.")
    if best and (seen := _SEEN.get(best.title.removeprefix("the subject's "))):
        return Finding("top", f"It owes most to the part of it that {seen}.")
    return Finding("top", "To learn what it relies on, run `vidspan audit` on new videos.")


def of_records(records: TrainingRecord, learnt: bool) -> Iterator[Finding]:
    """Unless the model has `learnt` something measurable, nothing is concluded from its spans."""
    if learnt and records.sweep:
        yield Finding("data", _of_sweep(records.sweep), section="span")


def _of_sweep(sweep: SweepRecord) -> str:
    span = sweep.recommended
    by_span = {each.span: each for each in sweep.spans}
    chosen, whole = by_span[span], by_span.get("video")
    finished = [each for each in sweep.spans if each.stopped_at is None]
    reach = "" if span == "video" else counted(span, "frame")
    reach += f" ({duration(span / sweep.fps)})" if sweep.fps and span != "video" else ""
    if all(each.low <= sweep.chance for each in finished):
        return "Every span is within the noise of guessing, so the need for time is unknown."
    if span == "video" and all(each.high < chosen.low for each in finished if each is not chosen):
        return "This data needs the whole video, as it does where order decides."
    if span == "video":
        return "Retraining did best with the whole video, so this data may need order."
    if whole is None or whole not in finished:
        return f"Retraining did best with {reach} at a time."
    if whole.high - chosen.low > _TOO_WIDE:
        return f"Training kept {reach}, but there is too little data to rule out a need for more."
    return f"Retraining found no need for order {'or motion' if span == 1 else f'beyond {reach}'}."
