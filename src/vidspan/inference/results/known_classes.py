"""The classes that were looked for, which a table of segments shows only where they were found."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vidspan.files import PathLike, write_json
from vidspan.outputs import RECORDS, checksum_of, digest


def record_classes(table: PathLike, classes: Sequence[str]) -> None:
    """Beside the table, where every row with a label must be a segment."""
    write_json(_record(table), {"sha256": checksum_of(Path(table)), "classes": classes})


def recorded_classes(table: PathLike) -> list[str]:
    """Empty if the table was edited since, which may have renamed or removed a class."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads(_record(table).read_bytes())
        if record["sha256"] == checksum_of(Path(table)):
            return [str(name) for name in record["classes"]]
    return []


def _record(table: PathLike) -> Path:
    real = Path(os.path.realpath(table))
    return real.parent / RECORDS / f"{digest(real.name)}.classes"
