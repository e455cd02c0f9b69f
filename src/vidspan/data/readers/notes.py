"""What the user should know about how the labels were read, said once for the data set."""

from __future__ import annotations

from collections import Counter

from vidspan import progress


class Notes:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def add(self, text: str, example: object, count: int = 1) -> None:
        self._counts[text] += count
        self._examples.setdefault(text, example)

    def say(self) -> None:
        for text, count in self._counts.items():
            more = f" ({count} in all)" if count > 1 else ""
            progress.say(f"{text}: {self._examples[text]}{more}")
