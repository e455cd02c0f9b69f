"""The classes that were looked for, which a table of segments shows only where they were found."""

from __future__ import annotations

from pathlib import Path

from vidspan.files import PathLike
from vidspan.outputs import contents_of


def recorded_classes(table: PathLike) -> list[str]:
    """Empty if the table was edited since, which may have renamed or removed a class."""
    return (contents_of(Path(table), "predict --segments") or {}).get("classes", [])
