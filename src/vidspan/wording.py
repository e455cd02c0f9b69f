"""Numbers and lists as messages and reports write them."""

from __future__ import annotations

from collections.abc import Sequence


def percent(score: float) -> str:
    return f"{score:.1%}"


def points(change: float, decimals: int = 1) -> str:
    text = f"{100 * change:+.{decimals}f}"
    return text.replace("-", "−") if float(text) else text[1:]


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:,.0f} s"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some_names(names: Sequence[object], most: int = 10) -> str:
    """Such as `a, b and 7 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
