"""What the user should know. Each kind is said once, with the first places that it concerns."""

from __future__ import annotations

_NAMED = 5


class Notes:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, text: str, *places: object) -> None:
        for place in places:
            self._places.setdefault(text, {})[str(place).rstrip(".")] = None

    def sentences(self) -> list[str]:
        return [
            f"{text}: {'; '.join([*places][:_NAMED])}"
            + (f"; and {len(places) - _NAMED} more." if len(places) > _NAMED else ".")
            for text, places in self._places.items()
        ]
