"""Numbers and terms as the report writes them."""

from __future__ import annotations

from collections.abc import Sequence

METRIC_MEANINGS = {
    "top1": "the share of videos for which the model's first choice is the right class",
    "balanced_top1": "the share of each class's videos that the model gets right, averaged over "
    "the classes",
    "map": "how well the model ranks the videos that show a class above those that do not, "
    "averaged over the classes",
    "frame_map": "how well the model ranks the frames that show a class above those that do not, "
    "averaged over the classes",
}


def percent(score: float) -> str:
    return f"{score:.1%}"


def points(change: float, decimals: int = 1) -> str:
    text = f"{100 * change:+.{decimals}f}"
    return text.replace("-", "−") if float(text) else text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:,.0f} s"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
