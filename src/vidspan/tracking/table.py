"""Tracks as CSV: vidspan's own, with a row for each frame and track, and DeepLabCut's.

An hour has hundreds of thousands of rows, so pandas reads them and not the label readers.
"""

from __future__ import annotations

import csv
import io
import json
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike, escape_cell, replacing, unescape_cell
from vidspan.labels.names import respellings
from vidspan.labels.readers.sheets import clean, column_key
from vidspan.tracking.keypoints import MAX_VALUES, from_keypoints
from vidspan.tracking.model import Swap, Track, Tracks
from vidspan.video.clock import ASSUMED_FPS

if TYPE_CHECKING:
    from pandas import DataFrame

_HEADER = "frame,seconds,track,x,y,width,height,seen,may_swap_with,picture_width,picture_height"
*_, _SWAP, _WIDTH, _HEIGHT = map(column_key, _HEADER.split(","))
_DLC_ROWS = ("scorer", "individuals", "bodyparts", "coords")
_DLC_AXES = ("x", "y", "likelihood")
_DLC_LIKELY = 0.6
"""DeepLabCut's own default cut-off."""
_HEAD_ROWS, _CHUNK_FRAMES = 20, 2000


def write_tracks(file: PathLike, tracks: Tracks) -> None:
    """As vidspan's CSV, whole or not at all. Keypoints get two more columns each."""
    with replacing(file) as partial, partial.open("w", encoding="utf-8", newline="") as text:
        points = (f"{name}.{axis}" for name in tracks.keypoint_names for axis in "xy")
        text.write(",".join([_HEADER, *map(_cell, points)]) + "\n")
        text.writelines(_lines(tracks))


def _cell(text: str) -> str:
    csv.writer(line := io.StringIO()).writerow([escape_cell(text)])
    return line.getvalue()[:-2]


def _lines(tracks: Tracks) -> Iterator[str]:
    names, swaps = [*map(_cell, tracks.names)], {}
    for frame, first, second in tracks.swaps:
        # Of three that meet at once, each pair finds a row.
        row, other = (second, first) if (frame, first) in swaps else (first, second)
        swaps[frame, row] = _cell(other)
    for start in range(0, len(tracks.seconds), _CHUNK_FRAMES):
        part, columns = slice(start, start + _CHUNK_FRAMES), []
        times = [*enumerate(tracks.seconds[part].tolist(), start)]
        for track, name in zip(tracks.tracks, names, strict=True):
            rest = [f"{tracks.width},{tracks.height}"] * len(times)
            if track.keypoints is not None:
                points = track.keypoints[part].reshape(len(times), -1).tolist()
                rest = [
                    rest[0] + "".join(f",{v:.2f}" if v == v else "," for v in row) for row in points
                ]
            rows = zip(
                times, track.boxes[part].tolist(), track.seen[part].tolist(), rest, strict=True
            )
            columns.append(
                [
                    f"{frame},{seconds:.4f},{name},{x:.2f},{y:.2f},{width:.1f},{height:.1f},{seen:d},"
                    f"{swaps.get((frame, track.name), '')},{more}\n"
                    for (frame, seconds), (x, y, width, height), seen, more in rows
                ]
            )
        yield from map("".join, zip(*columns, strict=True))


def read_table(path: Path) -> Tracks:
    """A spreadsheet may have saved it with another separator, decimal sign, encoding or order."""
    with path.open("rb") as file:
        start = file.read(csv.field_size_limit())
    encoding = json.detect_encoding(start)
    lines = start.decode(encoding, "replace").splitlines()[:_HEAD_ROWS]
    for skipped, line in enumerate(lines):
        separator = max(",;\t", key=line.count)
        head = [clean(next(csv.reader([each], delimiter=separator))) for each in lines[skipped:]]
        titles = [*takewhile(lambda row: row and row[0].lower() in _DLC_ROWS, head)]
        header = [name if name.endswith((".x", ".y")) else column_key(name) for name in head[0]]
        if titles or {"frame", "track", "x", "y"} <= {*header}:
            break
    else:
        raise InputError(
            f"{path} has no columns frame, track, x and y, so it holds no tracks. Give a file of "
            "`vidspan track`, DeepLabCut's CSV, or SLEAP's .slp or analysis .h5."
        )
    words = [n for n, name in enumerate(header) if name in ("track", _SWAP) and not titles]
    above = max(1, len(titles))
    has_commas = separator != "," and any("," in cell for row in head[above:] for cell in row)
    options = {"sep": separator, "encoding": encoding, "decimal": "," if has_commas else "."}
    table = _cells(path, len(header), words, skiprows=skipped + above, **options)
    return _deeplabcut(path, table, titles) if titles else _ours(path, table, header)


def _cells(path: Path, columns: int, words: list[int], **options: Any) -> DataFrame:
    """Indexed by row number. Columns go by their numbers, and hold floats unless among `words`."""
    import pandas

    numbers = [column for column in range(columns) if column not in words]
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pandas.errors.DtypeWarning)
            warnings.simplefilter("error", pandas.errors.ParserWarning)
            table = pandas.read_csv(
                file,
                names=range(columns),
                index_col=False,
                dtype=dict.fromkeys(words, str),
                keep_default_na=False,
                na_values=dict.fromkeys(numbers, ("", "nan", "NaN", "NA", "n/a", "#N/A"))
                | dict.fromkeys(words, ("",)),
                skip_blank_lines=False,
                skipinitialspace=True,
                **options,
            )
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (ValueError, pandas.errors.ParserWarning) as error:
        raise InputError(f"{path} cannot be read as a table ({str(error).strip()}).") from None
    table.index += options["skiprows"] + 1
    if (table := table.dropna(how="all")).empty:
        raise InputError(f"{path} has no rows below its header.")
    if options["sep"] != ",":
        # A column with a faulty cell stays text, and its decimal commas are not the fault.
        table[numbers] = table[numbers].replace(",", ".", regex=True)
    return table


def _numbers(path: Path, table: DataFrame, column: int, *, whole: bool = False) -> np.ndarray:
    """NaN for an empty cell, unless they must be `whole` numbers that count from 0."""
    import pandas

    cells = table[column]
    values = pandas.to_numeric(cells, errors="coerce").to_numpy(float)
    good = (values >= 0) & (values == values.round()) if whole else cells.isna().to_numpy()
    if (bad := ~(good & (values < MAX_VALUES) if whole else good | (abs(values) < 1e9))).any():
        row, kind = cells.index[bad.argmax()], "frame number" if whole else "number"
        raise InputError(f"{path}, row {row}: {str(cells[row])!r} is not a {kind}.")
    return values


def _ours(path: Path, table: DataFrame, header: list[str]) -> Tracks:
    def column(name: str, otherwise: float = np.nan) -> np.ndarray:
        if name not in header:
            return np.full(len(table), otherwise)
        return _numbers(path, table, header.index(name), whole=name == "frame")

    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Keep one.")
    frames, cells = column("frame").astype(int), table[header.index("track")].str.strip()
    if cells.isna().any():
        raise InputError(f"{path}, row {cells.isna().idxmax()}: the track has no name.")
    rows, names = cells.replace(respellings(Counter(cells.tolist()))).factorize()
    names, total = [*map(unescape_cell, names)], int(frames.max()) + 1
    points = [name[:-2] for name in header if name.endswith(".x") and f"{name[:-2]}.y" in header]
    if total * len(names) * (1 + len(points)) > MAX_VALUES:
        raise InputError(f"{path}: {len(names):,} tracks of {total:,} frames are too many.")
    _, firsts = np.unique(rows * total + frames, return_index=True)
    if len(firsts) < len(rows):
        again = np.setdiff1d(np.arange(len(rows)), firsts)[0]
        raise InputError(
            f"{path}, row {table.index[again]}: track {names[rows[again]]!r} is in frame "
            f"{frames[again]} twice."
        )
    wanted = ["x", "y", "width", "height", "seen"]
    wanted += [f"{name}.{axis}" for name in points for axis in "xy"]
    values = np.full((len(names), total, len(wanted)), np.nan, np.float32)
    for number, name in enumerate(wanted):
        values[rows, frames, number] = column(name, 1.0)
    tracks = []
    for name, each in zip(names, values, strict=True):
        if not np.isfinite(each[:, :4]).all(1).any():
            raise InputError(f"{path}: track {name!r} has no position in any frame.")
        track = Track.filled(
            name, each[:, :4], each[:, 5:].reshape(total, -1, 2) if points else None
        )
        track.seen[each[:, 4] == 0] = False
        tracks.append(track)

    seconds, stated = np.arange(total) / ASSUMED_FPS, column("seconds")
    if np.isfinite(stated).all():
        order = frames.argsort()
        seconds = np.interp(np.arange(total), frames[order], stated[order])
    others = table[header.index(_SWAP)] if _SWAP in header else cells[:0]
    swaps = [
        Swap(int(frames[row]), names[rows[row]], other)
        for row in np.flatnonzero(others.notna())
        if (other := unescape_cell(others.iloc[row].strip())) in names
    ]
    width, height = (int(np.nan_to_num(column(name)).max()) for name in (_WIDTH, _HEIGHT))
    return Tracks(width, height, seconds, (*tracks,), (*sorted(swaps),), (*points,))


def _deeplabcut(path: Path, table: DataFrame, titles: list[list[str]]) -> Tracks:
    named = {row[0].lower(): row[1:] for row in titles}
    coords, parts = named.get("coords", []), named.get("bodyparts", [])
    animals = named.get("individuals", ["1"] * len(parts))
    if "likelihood" not in coords or not len(coords) == len(parts) == len(animals) < table.shape[1]:
        raise InputError(
            f"{path} is not a whole file of DeepLabCut's predictions. Give the CSV that "
            "analyze_videos writes with save_as_csv=True."
        )
    columns = {
        key: n
        for n, key in enumerate(zip(animals, parts, coords, strict=True), 1)
        if key[2] in _DLC_AXES
    }
    # Landmarks of the arena belong to an individual called `single`.
    names = [*dict.fromkeys(key[0] for key in columns if key[0] != "single")] or ["single"]
    points = [*dict.fromkeys(part for animal, part, _ in columns if animal in names)]
    frames = _numbers(path, table, 0, whole=True).astype(int)
    if len({*frames.tolist()}) < len(frames) or frames.max() > 100 * len(frames):
        raise InputError(f"{path}: its first column must number the frames, each once.")
    values = np.full((len(names), frames.max() + 1, len(points), 3), np.nan, np.float32)
    for (animal, part, axis), column in columns.items():
        if animal in names:
            values[names.index(animal), frames, points.index(part), _DLC_AXES.index(axis)] = (
                _numbers(path, table, column)
            )
    values[~(values[..., 2] >= _DLC_LIKELY)] = np.nan
    return from_keypoints(path, values[..., :2], names, points)
