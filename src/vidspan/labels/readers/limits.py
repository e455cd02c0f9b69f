"""Sizes beyond any real label file, which are refused before they fill the memory."""

from __future__ import annotations

from vidspan.errors import InputError

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_ROW_CHARACTERS = 1_000_000
MAX_COLUMNS = 1_000
MAX_ITEMS = 2_000_000
"""JSON values or XML tags, which take far more memory than their text."""
MAX_WORKBOOK_ITEMS = 5_000_000
"""A workbook's XML tags or cells, which are read a row at a time."""
MAX_CLASSES = 10_000
MAX_LABEL_CHARACTERS = 1_000
MAX_PATH_CHARACTERS = 1_000
MAX_FOLDERS_IN_PATH = 50
MAX_SECONDS = 10**10
"""BORIS can count from 1970."""


def check_limit(where: object, count: int, limit: int, things: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{where}: more than the limit of {limit:,} {things}. {advice}".strip())
