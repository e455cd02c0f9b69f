"""What a table has columns for, as `convert` keeps it in the files of BORIS and ELAN."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from vidspan.labels.labelled import Columns
from vidspan.labels.model import COMMENT, SOURCE, UNCODED, cell
from vidspan.labels.names import fold
from vidspan.labels.readers.entries import UNSCORED, Entry
from vidspan.video.view import Crop

PLACES = {f"[{name}]": name for name in ("split", "group", "crop", "arena", "track")}
"""The variables that stand for those columns. The brackets keep them from a user's own."""


def places_in(variables: Columns) -> tuple[dict[str, Any], Columns]:
    """The fields of an `Entry` that these variables give, and the other variables."""
    fields: dict[str, Any] = {PLACES[name]: value for name, value in variables if name in PLACES}
    fields |= {"crop": Crop.parse(fields["crop"])} if "crop" in fields else {}
    return fields, tuple(each for each in variables if each[0] not in PLACES)


def as_comment(columns: Columns) -> str:
    """The comment, and then any other cells as JSON."""
    comment, others = cell(columns, COMMENT), [c for c in columns if c[0].casefold() != COMMENT]
    if '{"' in comment:
        comment, others = "", [*columns]
    return f"{comment} {json.dumps(dict(others), ensure_ascii=False) if others else ''}".strip()


def from_comment(text: str) -> Columns:
    comment, brace, rest = text.partition('{"')
    others: dict[str, object] = {}
    with suppress(ValueError, RecursionError):
        others = json.loads(brace + rest)
    if not others or not all(isinstance(value, str) for value in others.values()):
        comment, others = text, {}
    cells = (COMMENT, comment.strip()), *others.items()
    return tuple((name, str(value)) for name, value in cells if value)


def with_uncoded(entries: Iterable[Entry]) -> Iterator[Entry]:
    reason = f"Time whose {SOURCE} is {UNCODED!r} is not used to train or evaluate"
    for entry in entries:
        if fold(entry.label or "") == UNSCORED and fold(cell(entry.columns, SOURCE)) == UNCODED:
            columns = tuple(each for each in entry.columns if each[0].casefold() != SOURCE)
            yield replace(entry, label=None, stretch=None, columns=columns)
            entry = replace(entry, columns=columns, uncoded=reason)
        yield entry
