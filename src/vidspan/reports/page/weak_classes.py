"""The classes from the weakest to the strongest, and what each is taken for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vidspan.evaluation.confusion import OTHERS, Confusion
from vidspan.labels.names import natural
from vidspan.reports.page.findings import Finding
from vidspan.wording import listed, percent

_NAMED = 3
_LEAST_SHARE = 0.005


@dataclass(frozen=True)
class RankedClass:
    name: str
    score: float
    errors: str
    """Such as `missed (40%) or taken for walk (12%)`, of its videos or its time. Empty if none."""


def rank_classes(scores: Mapping[str, float], confusion: Confusion) -> list[RankedClass]:
    rows = confusion.by_truth()
    names = sorted(scores, key=lambda name: (scores[name], natural(name)))
    return [RankedClass(name, scores[name], _errors(name, rows[name])) for name in names]


def main_rival(name: str, row: Mapping[str, float]) -> str | None:
    """The other class with the largest amount in this class's row of the confusion matrix."""
    rivals = [key for key in row if key not in (name, *OTHERS)]
    return max(rivals, key=row.__getitem__, default=None)


def _errors(name: str, row: Mapping[str, float]) -> str:
    amounts = {"missed": sum(row.get(key, 0) for key in OTHERS)}
    if rival := main_rival(name, row):
        amounts[f"taken for “{rival}”"] = row[rival]
    total = sum(row.values()) or 1
    ranked = sorted(amounts.items(), key=lambda item: -item[1])
    return " or ".join(
        f"{what} ({n / total:.0%})" for what, n in ranked if n > _LEAST_SHARE * total
    )


def of_weakest(ranked: list[RankedClass]) -> Iterator[Finding]:
    if len(ranked) < 2 or ranked[0].score == 1:
        return
    worst, others = ranked[0], [each for each in ranked[1:-1][: _NAMED - 1] if each.score < 1]
    evidence = f"It scores {percent(worst.score)}"
    evidence += f", and is most often {worst.errors}." if worst.errors else "."
    if others:
        named = listed([f"“{each.name}” ({percent(each.score)})" for each in others])
        evidence += f" Next {'come' if len(others) > 1 else 'comes'} {named}."
    yield Finding("model", f"The weakest class is “{worst.name}”.", evidence, "classes")
