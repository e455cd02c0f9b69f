"""What the probes show, in plain sentences."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from vidspan.auditing.result import Audit, Estimate
from vidspan.reports.page.findings import Finding
from vidspan.wording import counted, listed, points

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


def of_reliance(audit: Audit) -> Finding:
    """By how much of its lead over chance the model keeps once movement is taken away."""
    verdicts = {name: verdict(result, audit.chance) for name, result in audit.probes.items()}
    motion, order = _motion_probe(audit), audit.probes[telling_reorder(audit)]
    still = max((audit.probes[name] for name in (motion, "freeze")), key=lambda each: each.change)
    half = (audit.probes["original"].score - audit.chance) / 2
    claim = "It seems to rely" if still.change_low < -half < still.change_high else "It relies"
    if verdict(still, audit.chance) != "none" and still.change < -half:
        claim += " mostly on movement"
        claim += " and the order of events" * (verdict(order, audit.chance) == "much")
    elif verdict(order, audit.chance) == "much" and order.change < -half:
        claim += " mostly on the order of events"
    else:
        claim += " mostly on what single frames show, such as posture"
        claim += ", and partly on movement" * (verdicts[motion] in ("much", "little"))
    changes = {"background": "another background", **_PICTURE}
    if losses := [what for name, what in changes.items() if verdicts.get(name) == "much"]:
        claim += f"; it does much worse with {listed(losses, 'or')}"
    elif verdicts.get("background") == "none":
        claim += "; the background makes no measurable difference"
    return Finding("top", f"{claim}.")


def _motion_probe(audit: Audit) -> str:
    """Shuffling a timeline mixes its classes, which also defeats a model that sees no motion."""
    return "freeze_each" if audit.metric == "frame_map" else "shuffle"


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
            f"{condition}{sample}, the score changes by {points(result.change)} points "
            f"({points(result.change_low)} to {points(result.change_high)})."
        )
        change = points(result.change)
        return Finding("model", claim, evidence, section, change, "points", kind == "much")

    order = telling_reorder(audit)
    yield about(order, "the order of sub-actions", f"With {titles[order].lower()}")
    motion = _motion_probe(audit)
    yield about(motion, "motion", f"With {titles[motion].lower()}")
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


def of_data(audit: Audit, copies: Collection[str]) -> Iterator[Finding]:
    """`copies` are the leaks that were not scored."""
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
    if count := sum(str(leak.keys[0]) not in copies for leak in audit.leaks):
        yield Finding(
            "data",
            "Some audited videos may have leaked from training.",
            f"Of {counted(audit.videos, 'video')}, the training or validation split holds what "
            f"seems a clip of the same recording for {count:,}. Such videos flatter the model.",
            "leaks",
            warning=True,
        )
