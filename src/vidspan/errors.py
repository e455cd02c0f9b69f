"""The errors that users are meant to read."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class VidspanError(Exception):
    """Says what is wrong, where, and what to do. The command prints it without a traceback."""


class InputError(VidspanError, ValueError):
    """A file, name or setting that cannot be used."""


class MissingLibraryError(InputError):
    """An optional library is not installed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    names = list(known)
    by_lower = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1)
    hint = f"Did you mean {by_lower[nearest[0]]!r}? " if nearest else ""
    return InputError(f"Unknown {kind} {name!r}. {hint}Choose from: {', '.join(names)}.")
