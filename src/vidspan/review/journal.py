"""A record of every edit, beside the table. It shows what another program's save has undone."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from vidspan.review.edits import Stated
from vidspan.review.rows import Identity, Row, Rows

_RECENT = 2000


class Word(NamedTuple):
    """What the page last did with a row."""

    row: Row
    is_added: bool


class Journal:
    """One JSON object a line, with videos by their names in the table. It is only appended to."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_name(f".{table.name}.journal")

    def latest(self, name: str) -> Any:
        """The last value that was noted under a name, or None."""
        return next((each[name] for each in [*self._entries(name)][::-1] if name in each), None)

    def secret(self) -> str:
        """It lasts from one review of the table to the next."""
        if not isinstance(secret := self.latest("secret"), str) or not secret.isalnum():
            secret = secrets.token_hex(16)
            with suppress(OSError):
                self.note(secret=secret)
        return secret

    def note(self, **entry: object) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="ascii") as file:
            # The line break comes first, so that a line which a crash cut short spoils no other.
            file.write("\n" + json.dumps({"time": time} | entry))
            file.flush()
            os.fsync(file.fileno())

    def record(self, names: Mapping[str, str], edit: str = "", **rows: Sequence[Row]) -> None:
        """The rows to `add`, to `remove`, or to `forget` since the user wants them as they are."""
        named = {
            verb: [row.as_json() | {"video": names[row.video]} for row in changed]
            for verb, changed in rows.items()
        }
        self.note(id=edit, **named)

    def read(self, rows: Rows, video_named: Callable[[str], str]) -> tuple[list[str], list[Word]]:
        """The ids of the recent edits, and the last words that the table goes against."""
        words: dict[Identity, Word] = {}
        ids = []
        for entry in self._entries("id"):
            ids.append(str(entry.get("id")))
            for verb in "forget", "remove", "add":
                with suppress(ValueError, TypeError):
                    for stated in entry.get(verb, ()):
                        row = Stated.model_validate(stated).row()
                        row.video = video_named(row.video)
                        words.pop(row.identity, None)
                        if verb != "forget":
                            words[row.identity] = Word(row, verb == "add")
        undone = [
            word
            for word in words.values()
            if word.row.video in rows.of and word.is_added != bool(rows.like(word.row))
        ]
        return ids[-_RECENT:], undone

    def _entries(self, name: str) -> Iterator[dict[str, Any]]:
        """Those that may have that name. A journal may be missing or damaged."""
        with suppress(OSError), self.path.open("rb") as file:
            for line in file:
                with suppress(ValueError, RecursionError):
                    if name.encode() in line and isinstance(entry := json.loads(line), dict):
                        yield entry
