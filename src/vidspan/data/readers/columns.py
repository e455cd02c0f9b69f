"""Which column of a label table is which."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence

from vidspan.data.readers import limits
from vidspan.data.readers.sheets import Grid, Table, column_key
from vidspan.data.readers.text import UnknownFormatError
from vidspan.errors import InputError

# For each column: its usual other names, then those that count only where none of them is there.
_NAMES = {
    "video": (
        "videos videoname videofile videopath videofilename file files filename filepath path"
        " clip clipname clippath movie media mediafile",
        "videoid clipid recording name id",
    ),
    "label": (
        "labels labelname class classes classname category action activity behavior behaviour",
        "labelid classid target tag event annotation",
    ),
    "start": ("starttime timestart tstart begin begintime onset segmentstart", "from"),
    "end": ("endtime timeend tend stop stoptime finish segmentend", "to offset"),
    "duration": ("", "length"),
    "split": ("splits subset partition", "set"),
    "group": ("groups groupid groupname", ""),
    "crop": ("", "roi"),
}
_MISTYPED_ROWS = 10
_TIMES = ("start", "end", "duration")
_TIME_WORDS = {"start": {"start", "begin", "onset"}, "end": {"end", "stop", "offset", "finish"}}
_UNITS: dict[str, float | None] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "inseconds"), 1.0),
    **dict.fromkeys(("ssmsec", "mmss", "minsec", "hhmmss", "hhmmssms", "hhmmsssss"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("frame", "frames"), None),
}
_KNOWN = {
    name + suffix: (role, rank, unit)
    for role, (usual, loose) in _NAMES.items()
    for rank, names in enumerate((role, usual, loose))
    for name in names.split()
    for suffix, unit in {"": 1.0, **(_UNITS if role in _TIMES else {})}.items()
}


def likeliest_table(grids: Sequence[Grid]) -> Table | None:
    """The first of the rows that name the most known columns, if that is two or more."""
    tables = [Table(grid, index) for grid in grids for index in range(len(grid.head))]
    best = max(tables, key=lambda table: len(_roles(table.header)), default=None)
    return best if best and len(_roles(best.header)) > 1 else None


def mistyped_table(grids: Sequence[Grid]) -> Table | None:
    """A row that seems meant as a header, for `match_columns` to say what is wrong with it."""
    for grid in grids:
        for index, cells in enumerate(grid.head[:_MISTYPED_ROWS]):
            if 1 < sum(map(bool, cells)) <= limits.MAX_COLUMNS and (
                _roles(cells) & {"video", "label"}
                or all(_nearest(role, cells, 0.7) for role in ("video", "label"))
            ):
                return Table(grid, index)
    return None


def _roles(header: Sequence[str]) -> set[str]:
    return {_KNOWN[key][0] for key in map(column_key, header) if key in _KNOWN}


def unit_seconds(name: str) -> float | None:
    """The unit in a time column's name, such as `start (ms)`. None stands for frames."""
    return _KNOWN[column_key(name)][2]


def match_columns(header: Sequence[str], origin: str) -> dict[str, int]:
    """The position of each known column."""
    ranked: dict[str, list[tuple[bool, int, int]]] = defaultdict(list)
    for index, key in enumerate(map(column_key, header)):
        if key in _KNOWN:
            role, rank, unit = _KNOWN[key]
            ranked[role].append((unit is None, rank, index))
    columns = {}
    for role, candidates in ranked.items():
        best, *others = sorted(candidates)
        if others and others[0][:2] == best[:2] and role != "duration":
            raise InputError(
                f"{origin}: both {header[best[2]]!r} and {header[others[0][2]]!r} could be the"
                f" {role} column. Name just one of them {role!r}."
            )
        columns[role] = best[2]
    if "end" in columns or "start" not in columns:
        columns.pop("duration", None)

    needed = ["video", "label"]
    if columns.keys() & {"start", "end"} and "duration" not in columns:
        needed += ["start", "end"]
    spare = [name for name in header if name and column_key(name) not in _KNOWN]
    spare = [name for name in spare if "date" not in _words(name)]
    # Alone, a `state` column is no mistyped `start`.
    if "start" not in needed and all(_nearest(role, spare, 0.7) for role in ("start", "end")):
        needed += ["start", "end"]
    for role in (*needed, "split", "group", "crop"):
        if role in columns or (role == "end" and "duration" in columns):
            continue
        if typo := _nearest(role, spare, cutoff=0.6 if role in needed else 0.8):
            raise InputError(
                f"{origin}: unknown column {typo!r}. Did you mean {role!r}? Rename it to that,"
                " or to something unlike it if it is not."
            )
        if role in needed:
            raise (UnknownFormatError if role in ("video", "label") else InputError)(
                f"{origin}: no {role!r} column among {', '.join(filter(None, header))}. A table"
                " has the columns video,label or video,start,end,label."
            )
    return columns


def _nearest(role: str, names: Sequence[str], cutoff: float) -> str | None:
    by_key = {column_key(name): name for name in names if len(name) < 50}
    swapped = [key for key in by_key if sorted(key) == sorted(role)]
    close = swapped or difflib.get_close_matches(role, by_key, n=1, cutoff=cutoff)
    for synonym in _NAMES[role][0].split():
        close = close or difflib.get_close_matches(synonym, by_key, n=1, cutoff=0.85)
    # Were `Start of bout` and `End of bout` passed over, segments would label whole videos.
    words = _TIME_WORDS.get(role, set())
    close = close or [key for key, name in by_key.items() if words & _words(name)]
    return by_key[close[0]] if close else None


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}
