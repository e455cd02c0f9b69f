"""When two names are one, and in which order names stand."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from vidspan.labels.notes import Notes

# `1 2` is not twelve.
_SPACING = re.compile(r"(?<!\d)\s+|\s+(?!\d)")
_NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:\.\d+)?)")


def fold(name: str) -> str:
    """The same for names that differ only in case, spacing or width."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return _SPACING.sub("", plain)


def respellings(
    used: Counter[str], listed: Iterable[str] = (), *, where: str = "", notes: Notes | None = None
) -> dict[str, str]:
    """For each used name that gives way, the `listed` spelling of it, or else the commonest.

    Names that are listed side by side, as in an ethogram, stay apart.
    """
    spellings = defaultdict(list)
    for name in (listed := dict.fromkeys(listed)):
        spellings[fold(name)].append(name)
    changes = {}
    for name in (name for name, _ in used.most_common() if name not in listed):
        if kept := spellings[fold(name)]:
            changes[name] = kept[0]
        else:
            kept.append(name)
    if notes:
        for old, new in changes.items():
            place = f"{old!r} with {new!r}" + f" in {where}" * bool(where)
            notes.add("Joined, since they differ only in case, spacing or width", place)
    return changes


def natural(name: str) -> tuple[object, ...]:
    """A key by which `G2` comes before `G10`, 0.25 before 0.5, and -2 before -1."""
    parts = _NUMBER.split(name.casefold())
    return tuple(float(part) if number % 2 else part for number, part in enumerate(parts))
