"""The plain sentences that open the report, each with the figure that backs it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from vidspan.auditing.result import Audit, Estimate
from vidspan.auditing.sweep_record import SweepRecord
from vidspan.evaluation.report import METRIC_NAMES

Verdict = Literal["much", "little", "none", "unclear", "gain"]

# Of the model's lead over chance.
_MUCH = 0.1
_ROUNDING = 0.0005
_WIDE = 0.1


@dataclass(frozen=True)
class Finding:
    about: Literal["model", "data"]
    claim: str
    evidence: str
    figure: str
    section: str
    """Where the report shows more."""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


def percent(score: float) -> str:
    return f"{score:.1%}"


def points(change: float, decimals: int = 1) -> str:
    text = f"{100 * change:+.{decimals}f}"
    return text.replace("-", "−") if float(text) else text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def verdict(estimate: Estimate, chance: float) -> Verdict:
    if estimate.change_high < 0 and estimate.change <= -_ROUNDING:
        lead = estimate.score - estimate.change - chance
        return "much" if -estimate.change >= _MUCH * lead else "little"
    if estimate.change_low > 0 and estimate.change >= _ROUNDING:
        return "gain"
    return "unclear" if estimate.change_low < -_WIDE else "none"


def telling_reorder(audit: Audit) -> str:
    """The probe with the longest blocks that matter much, or else with the longest."""
    names = [name for name in audit.probes if name.startswith("reorder")]
    return next((n for n in names if verdict(audit.probes[n], audit.chance) == "much"), names[0])


def findings(audit: Audit, titles: Mapping[str, str], sweep: SweepRecord | None) -> list[Finding]:
    return [*_of_model(audit, titles), *_of_data(audit, sweep)]


def _of_model(audit: Audit, titles: Mapping[str, str]) -> Iterator[Finding]:
    original = audit.probes["original"]
    split = "" if audit.split == "all" else f"{audit.split} "
    videos = counted(audit.videos, f"{split}video")
    beats_chance = original.low > audit.chance
    claim = f"This model scores {percent(original.score)} {METRIC_NAMES[audit.metric]} on {videos}."
    evidence = (
        f"The 95% interval is {percent(original.low)} to {percent(original.high)}, and chance is "
        f"{percent(audit.chance)}."
    )
    if not beats_chance:
        evidence += " That is not measurably above chance, so the probes cannot say what it uses."
    yield Finding("model", claim, evidence, percent(original.score), "probes", not beats_chance)
    if not beats_chance:
        return

    def about(name: str, what: str, condition: str) -> Finding:
        result = audit.probes[name]
        kind = verdict(result, audit.chance)
        claim = {
            "much": f"This model depends on {what}.",
            "little": f"This model depends a little on {what}.",
            "unclear": f"There are too few videos to tell whether this model depends on {what}.",
        }.get(kind, f"This model does not measurably depend on {what}.")
        sample = f" on {counted(result.videos, 'video')}" * (result.videos < audit.videos)
        evidence = (
            f"{condition}, it scores {percent(result.score)}{sample}: a change of "
            f"{points(result.change)} points ({points(result.change_low)} to "
            f"{points(result.change_high)})."
        )
        return Finding("model", claim, evidence, points(result.change), "probes", kind == "much")

    order = telling_reorder(audit)
    yield about(order, "the order of sub-actions", f"With {titles[order].lower()}")
    yield about("shuffle", "motion", "With the frames shuffled")
    # No model can draw a timeline from one frame, so that would say nothing about this one.
    if audit.metric != "frame_map":
        yield about("freeze", "seeing more than one frame", "With one frame frozen")
    speeds = [name for name in ("faster", "slower") if name in audit.probes]
    speed = min(speeds, key=lambda name: audit.probes[name].change_high)
    for name, what in ("reverse", "the direction of time"), (speed, "speed"):
        if verdict(audit.probes[name], audit.chance) == "much":
            how = "backwards" if name == "reverse" else titles[name].lower()
            yield about(name, what, f"With the videos played {how}")


def _of_data(audit: Audit, sweep: SweepRecord | None) -> Iterator[Finding]:
    if sweep is None:
        yield Finding(
            "data",
            "Whether this data needs order or motion is another question.",
            "A model may lean on what it could do without. Only retraining at several spans can "
            "tell, which is what `vidspan sweep` does.",
            "?",
            "span",
        )
    else:
        yield _of_sweep(sweep)
    if (orders := audit.orders) and orders.one_way > 0.9 and orders.only_reversed < 0.05:
        yield Finding(
            "data",
            "The plain score cannot reveal a reliance on order.",
            f"In training, {percent(orders.one_way)} of the steps from one sub-action to the next "
            f"never occur the other way round, and {percent(orders.only_reversed)} of those "
            "in the audited videos go against training.",
            percent(orders.one_way),
            "orders",
            warning=True,
        )
    if audit.leaks:
        copies = sum(leak.kind != "scene" for leak in audit.leaks)
        kinds = {
            "a copy": copies,
            "what seems a clip of the same recording": len(audit.leaks) - copies,
        }
        held = " and ".join(f"{what} for {n:,}" for what, n in kinds.items() if n)
        yield Finding(
            "data",
            f"Some audited videos {'have' if copies else 'may have'} leaked from training.",
            f"Of {counted(audit.videos, 'video')}, the training or validation split holds {held}. "
            "Such videos flatter the model.",
            f"{len(audit.leaks):,}",
            "leaks",
            warning=True,
        )


def _of_sweep(sweep: SweepRecord) -> Finding:
    span = sweep.recommended
    by_span = {each.span: each for each in sweep.spans}
    chosen, whole = by_span[span], by_span.get("video")
    finished = [each for each in sweep.spans if each.stopped_at is None]
    if all(each.low <= sweep.chance for each in finished):
        claim = "Retraining could not tell how much time this data needs."
    elif span == "video" and all(each.high < chosen.low for each in finished if each is not chosen):
        claim = "This data needs the whole video, as it does where order decides."
    elif span == "video":
        claim = "Retraining did best with the whole video, so this data may need order."
    elif whole and whole.stopped_at is None:
        claim = f"Retraining found no need for order beyond {counted(span, 'frame')}."
        if span == 1:
            claim = "Retraining found no need for order or motion."
    else:
        claim = f"Retraining did best with {counted(span, 'frame')} at a time."

    rivals = [each for each in finished if each is not chosen]
    rival = whole if whole in rivals else max(rivals, key=lambda each: each.score, default=None)
    scores = ", and ".join(
        f"{'the whole video' if each.span == 'video' else f'span {each.span}'} scored "
        f"{percent(each.score)} ({percent(each.low)} to {percent(each.high)})"
        for each in filter(None, (chosen, rival))
    )
    evidence = [f"In validation, {scores}."]
    if bias := sweep.static_bias:
        evidence += [f"One frame scored {percent(bias.score)}; chance is {percent(bias.chance)}."]
    evidence += sweep.caveats[:1]
    return Finding("data", claim, " ".join(evidence), percent(chosen.score), "span")
