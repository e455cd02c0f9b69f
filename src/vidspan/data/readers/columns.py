"""Which column of a label table is which."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Sequence

from vidspan.data.readers.sheets import column_key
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
_TIMES = ("start", "end", "duration")
_UNITS: dict[str, float | None] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "inseconds"), 1.0),
    **dict.fromkeys(("ssmsec", "mmss", "hhmmss", "hhmmssms"), 1.0),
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


def roles(header: Sequence[str]) -> set[str]:
    """The known columns in a row that may be a header."""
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
    for role in ("video", "label", "start", "end", "split", "group", "crop"):
        if role in columns or (role == "end" and "duration" in columns):
            continue
        if typo := _nearest(role, spare, cutoff=0.6 if role in needed else 0.8):
            raise InputError(
                f"{origin}: unknown column {typo!r}. Did you mean {role!r}? Rename it to that,"
                " or to something unlike it if it is not."
            )
        if role in needed:
            raise InputError(
                f"{origin}: no {role!r} column among {', '.join(filter(None, header))}. A table"
                " has the columns video,label or video,start,end,label."
            )
    return columns


def _nearest(role: str, names: Sequence[str], cutoff: float) -> str | None:
    by_key = {column_key(name): name for name in names}
    swapped = [key for key in by_key if sorted(key) == sorted(role)]
    close = swapped or difflib.get_close_matches(role, by_key, n=1, cutoff=cutoff)
    return by_key[close[0]] if close else None
