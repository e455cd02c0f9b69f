"""Which column of a label table is which."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Container, Sequence

from vidspan.errors import InputError, unknown
from vidspan.labels.readers import limits
from vidspan.labels.readers.options import TIME_ROLES, UNITS, ColumnOption
from vidspan.labels.readers.sheets import Grid, Table, column_key, possible_tables
from vidspan.labels.readers.text import UnknownFormatError

UNIT_ADVICE = "unit=UNIT, where UNIT is seconds, ms or frames"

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
    "frame": ("frameid frameidx frameindex frameno framenr framenum framenumber", "frames"),
    "time": ("timestamp", ""),
    "split": ("splits subset partition", "set"),
    "group": ("groups groupid groupname", ""),
    "crop": ("", "roi"),
    "arena": ("", ""),
    "track": ("", ""),
}
_MISTYPED_ROWS = 10
_WITH_UNITS = ("start", "end", "duration", "time")
_TIME_WORDS = {"start": {"start", "begin", "onset"}, "end": {"end", "stop", "offset", "finish"}}
_SUFFIXES = {
    **UNITS,
    **dict.fromkeys(("inseconds", "ssmsec", "mmss", "minsec"), 1.0),
    **dict.fromkeys(("hhmmss", "hhmmssms", "hhmmsssss"), 1.0),
}
# Each name's role, its rank among that role's names, and the unit that it ends in.
_KNOWN = {
    **{
        name + suffix: (role, rank, suffix)
        for role, (usual, loose) in _NAMES.items()
        for rank, names in enumerate((role, usual, loose))
        for name in names.split()
        for suffix in ("", *(_SUFFIXES if role in _WITH_UNITS else ()))
        if not suffix.startswith("hour")
    },
    **dict.fromkeys(("framestart", "firstframe"), ("start", 3, "frame")),
    **dict.fromkeys(("frameend", "framestop", "lastframe"), ("end", 3, "frame")),
}


def likeliest_table(grids: Sequence[Grid]) -> Table | None:
    """The first of the rows that name the most known columns, if that is two or more."""
    best = max(possible_tables(grids), key=lambda table: len(_roles(table.header)), default=None)
    return best if best and len(_roles(best.header)) > 1 else None


def mistyped_table(grids: Sequence[Grid]) -> Table | None:
    """A row that seems meant as a header, for `match_columns` to say what is wrong with it."""
    for table in possible_tables(grids):
        cells, is_early = table.header, table.header_index < _MISTYPED_ROWS
        if is_early and 1 < sum(map(bool, cells)) <= limits.MAX_COLUMNS:
            needed = {"video", "label"}
            if _roles(cells) & needed or all(nearest_name(role, cells, 0.7) for role in needed):
                return table
    return None


def _roles(header: Sequence[str]) -> set[str]:
    """Without those that many tables have which hold no labels."""
    roles = {_KNOWN[key][0] for key in map(column_key, header) if key in _KNOWN}
    return roles - {"frame", "time", "arena", "track"}


def role_of(name: str) -> str | None:
    return _KNOWN.get(column_key(name), (None,))[0]


def other_times(
    header: Sequence[str], columns: dict[str, int], option: ColumnOption
) -> dict[int, str]:
    """The columns that repeat a segment's start, end or duration, unless the user has chosen."""
    taken = {*columns.values(), *ignored_columns(header, option)}
    known = {i: _KNOWN[key] for i, key in enumerate(map(column_key, header)) if key in _KNOWN}
    roles = {"start", "end", "duration"} - option.names.keys()
    return {
        index: role
        for index, (role, rank, unit) in known.items()
        if role in roles and index not in taken and (rank != 2 or unit)
    }


def is_loose(name: str) -> bool:
    """Whether a column has its role only for lack of a better one, as `id` has."""
    return _KNOWN.get(column_key(name), ("", 0))[1] == 2


def stated_unit(name: str) -> str | None:
    """The unit in a time column's name, such as `start (ms)`."""
    if known := _KNOWN.get(column_key(name)):
        return "frames" if known[0] == "frame" else known[2] or None
    units = [word for word in words(name) if word in UNITS]
    # `min:sec` is a clock, whose plain numbers are seconds.
    return units[-1] if units else None


def unit_seconds(name: str, option: ColumnOption) -> float | None:
    """What a plain number in a time column counts. None stands for frames."""
    return _SUFFIXES.get(option.unit or stated_unit(name) or "seconds")


def position(header: Sequence[str], name: str) -> int | None:
    """Of the column that a user means by this name or number."""
    key = column_key(name)
    found = [index for index, cell in enumerate(header) if cell == name]
    found = found or [index for index, cell in enumerate(header) if key == column_key(cell) != ""]
    if not found and name.isdecimal() and 1 <= int(name[:9]) <= len(header):
        return int(name) - 1
    return found[0] if found else None


def ignored_columns(header: Sequence[str], option: ColumnOption) -> set[int]:
    """A table need not have them, since the files of a folder may differ."""
    names = [part for name in option.ignore for part in (name, *map(str.strip, name.split(",")))]
    return {index for name in names if (index := position(header, name)) is not None}


def _candidates(header: Sequence[str], origin: str, option: ColumnOption) -> dict[str, list[int]]:
    """For each role, the columns that fit it best: the one that `--columns` names, if any."""
    given: dict[int, str] = {}
    for role, name in option.names.items():
        index = position(header, name)
        if index is None:
            fault = unknown("column", name, filter(None, header))
            raise InputError(f"{origin}: --columns {role}={name}: {fault}")
        if given.setdefault(index, role) != role:
            raise InputError(f"--columns gives {name!r} as both {given[index]} and {role}.")
    taken = given.keys() | ignored_columns(header, option)
    closed = set(option.names)
    if option.no_times or closed & {"frame", "time", "point"}:
        closed |= set(TIME_ROLES)
    elif closed & {"end", "duration"}:
        closed |= {"end", "duration"}
    ranked: dict[str, dict[tuple[bool, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, key in enumerate(map(column_key, header)):
        if key in _KNOWN and index not in taken and _KNOWN[key][0] not in closed:
            role, rank, suffix = _KNOWN[key]
            ranked[role][suffix.startswith("frame"), rank].append(index)
    found = {role: ranks[min(ranks)] for role, ranks in ranked.items()}
    return found | {role: [index] for index, role in given.items()}


def single_columns(
    header: Sequence[str], origin: str, option: ColumnOption, unique: Container[str] = ()
) -> dict[str, int]:
    """The first of each role's candidates. Roles that are `unique` must have no other."""
    columns = {}
    for role, (best, *others) in _candidates(header, origin, option).items():
        if others and role in unique:
            raise InputError(
                f"{origin}: both {header[best]!r} and {header[others[0]]!r} could be the {role}"
                f" column. Say which with --columns {role}=NAME."
            )
        columns[role] = best
    return columns


def match_columns(
    header: Sequence[str], origin: str, option: ColumnOption, *, needed: Sequence[str]
) -> dict[str, int]:
    """The position of each known column. Roles that are `needed`, or half a segment, must be."""
    # Several columns of one time are checked against each other.
    columns = single_columns(header, origin, option, _NAMES.keys() - {*TIME_ROLES})
    if "end" in columns:
        columns.pop("duration", None)

    needed = [*needed]
    if "end" in columns or ("start" in columns and "duration" not in columns):
        needed += ["start", "end"]
    used = {*columns.values(), *ignored_columns(header, option)}
    spare = [name for index, name in enumerate(header) if name and index not in used]
    spare = [name for name in spare if not role_of(name) and "date" not in words(name)]
    settled = option.no_times or columns.keys() & {"start", "point"} or "frame" in option.names
    # Alone, a `state` column is no mistyped `start`.
    if not settled and all(nearest_name(role, spare, 0.7) for role in ("start", "end")):
        needed += ["start", "end"]
    for role in (*needed, "video", "split", "group", "crop"):
        if role not in columns:
            _refuse_missing(role, header, spare, origin, needed=role in needed)
    return columns


def _refuse_missing(
    role: str, header: Sequence[str], spare: Sequence[str], origin: str, *, needed: bool
) -> None:
    is_time = role in TIME_ROLES
    if typo := nearest_name(role, spare, cutoff=0.6 if needed else 0.8):
        # A new name would drop the unit that the old one may give.
        raise InputError(
            f"{origin}: unknown column {typo!r}. Did you mean {role!r}? If so, add --columns"
            + (
                f" start=NAME,end=NAME,{UNIT_ADVICE}. If no column is a time in the video, add"
                " --columns times=none."
                if is_time
                else f" '{role}={typo}'; if not, --columns 'ignore={typo}'."
            )
        )
    if needed:
        advice = f"Name it with --columns {role}=NAME."
        if is_time:
            advice = (
                f"Name the times with --columns start=NAME,end=NAME,{UNIT_ADVICE}. A length is"
                " duration=NAME, and the time of a point event is point=NAME."
            )
        raise (InputError if is_time else UnknownFormatError)(
            f"{origin}: no {role!r} column among {', '.join(filter(None, header))}. {advice}"
        )


def nearest_name(role: str, names: Sequence[str], cutoff: float) -> str | None:
    by_key = {column_key(name): name for name in names if len(name) < 50}
    swapped = [key for key in by_key if sorted(key) == sorted(role)]
    close = swapped or difflib.get_close_matches(role, by_key, n=1, cutoff=cutoff)
    for synonym in _NAMES[role][0].split():
        close = close or difflib.get_close_matches(synonym, by_key, n=1, cutoff=0.85)
    time_words = _TIME_WORDS.get(role, set())
    close = close or [key for key, name in by_key.items() if time_words & {*words(name)}]
    return by_key[close[0]] if close else None


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
