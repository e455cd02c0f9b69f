"""The plain sentences that open the report, each with the figure that backs it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from vidspan.auditing.result import Audit, Estimate
from vidspan.auditing.wording import METRIC_MEANINGS, counted, listed, percent, points
from vidspan.evaluation.report import METRIC_NAMES

Verdict = Literal["much", "little", "none", "unclear", "gain"]

# Of the model's lead over chance.
_MUCH = 0.1
_ROUNDING = 0.0005
_WIDE = 0.1
_PICTURE = {
    "light": "dimmer light",
    "mirror": "mirroring",
    "rotate": "a tilted camera",
    "shift": "a shifted picture",
    "scale": "a smaller subject",
}


@dataclass(frozen=True)
class Finding:
    about: Literal["model", "data"]
    claim: str
    evidence: str
    section: str | None
    """Where the report shows more."""
    figure: str = ""
    unit: str = ""
    """Only a score, or a change in it, is shown as a figure."""
    warning: bool = False

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}"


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


def of_score(
    metric: str, score: float, interval: tuple[float, float], chance: float, videos: str, who: str
) -> Finding:
    """It is a warning if the score is not measurably above chance."""
    name, (low, high) = METRIC_NAMES[metric], interval
    claim = f"{who} scores {percent(score)} {name} on {videos}."
    evidence = (
        f"That score is {METRIC_MEANINGS[metric]}. Its 95% interval is {percent(low)} to "
        f"{percent(high)}, and chance is {percent(chance)}."
    )
    if low > chance:
        return Finding("model", claim, evidence, "words", percent(score), name)
    doubt = "Cannot tell whether anything was learnt: the score is not measurably above chance."
    return Finding("model", doubt, f"{claim} {evidence}", "words", warning=True)


def of_probes(audit: Audit, titles: Mapping[str, str]) -> Iterator[Finding]:
    def about(name: str, what: str, condition: str, section: str = "probes") -> Finding:
        result = audit.probes[name]
        kind = verdict(result, audit.chance)
        claim = {
            "much": f"This model depends on {what}.",
            "little": f"This model depends a little on {what}.",
            "unclear": f"There is too little data to be sure whether this model depends on {what}.",
        }.get(kind, f"This model does not measurably depend on {what}.")
        sample = f" on {counted(result.videos, 'video')}" * (result.videos < audit.videos)
        evidence = (
            f"{condition}, it scores {percent(result.score)}{sample}: a change of "
            f"{points(result.change)} points ({points(result.change_low)} to "
            f"{points(result.change_high)})."
        )
        change = points(result.change)
        return Finding("model", claim, evidence, section, change, "points", kind == "much")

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
    if "background" in audit.probes:
        yield about("background", "the background", "With the background swapped", "picture")
    if changes := {what: audit.probes[n] for n, what in _PICTURE.items() if n in audit.probes}:
        yield _of_picture(changes, audit.chance)


def _of_picture(changes: Mapping[str, Estimate], chance: float) -> Finding:
    ranked = sorted(changes, key=lambda what: changes[what].change)
    verdicts = {what: verdict(changes[what], chance) for what in ranked}
    losses = [what for what in ranked if verdicts[what] in ("much", "little")]
    unclear = [what for what in ranked if verdicts[what] == "unclear"]
    claim = "This model copes with changes of light, direction, tilt, position and size."
    if losses:
        claim = f"This model does worse with {listed(losses)}."
    elif unclear:
        claim = f"There is too little data to be sure how it copes with {listed(unclear, 'or')}."
    each = listed([f"{points(changes[what].change)} with {what}" for what in ranked])
    evidence = f"The score changes, in points, by {each}."
    if "mirroring" in losses:
        evidence += " A loss from mirroring is right where left and right decide the class."
    worst, much = points(changes[(losses or ranked)[0]].change), "much" in verdicts.values()
    return Finding("model", claim, evidence, "picture", worst, "points", much)


def of_data(audit: Audit, has_sweep: bool) -> Iterator[Finding]:
    if not has_sweep:
        yield Finding(
            "data",
            "Whether this data needs order or motion is another question.",
            "A model may lean on what it could do without. Only retraining at several spans can "
            "tell, which is what `vidspan sweep` does.",
            "span",
        )
    if (orders := audit.orders) and orders.one_way > 0.9 and orders.only_reversed < 0.05:
        how = "always" if orders.one_way == 1 and not orders.only_reversed else "nearly always"
        yield Finding(
            "data",
            "The plain score cannot reveal a reliance on order.",
            f"Two labels that follow each other {how} do so in the same order, in training and "
            "here. A model that merely counts on that order still scores well, and would fail "
            "where it differs.",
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
            "leaks",
            warning=True,
        )
