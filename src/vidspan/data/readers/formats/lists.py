"""Lists without a header: `path label ...` of MMAction2 and SlowFast, and UCF101's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from vidspan.data.readers import limits
from vidspan.data.readers.entries import Entry, ucf_group
from vidspan.data.readers.locate import has_video_suffix
from vidspan.data.readers.source import Source
from vidspan.data.readers.text import numbered_lines
from vidspan.errors import InputError

_ID = re.compile(r"[0-9]{1,9}")
_NAMED_ID = re.compile(r"([0-9]{1,9})\s+(\D.*)")
_SUFFIX = re.compile(r'(\.\w+)"?(?:\s*[,;]\s*|\s+|$)')
_WORDS = re.compile(r"[^\W\d][^,;\t]*")


def class_index(path: Path, text: str) -> dict[int, str] | None:
    """The names in a file of `id name` lines, such as classInd.txt. None for any other file."""
    names = {}
    for _, line in numbered_lines(path, text):
        if not (found := _NAMED_ID.fullmatch(line)):
            return None
        names[int(found[1])] = found[2]
    return names or None


def is_list(head: Sequence[str]) -> bool:
    rows = [row for row in map(_fields, head) if row]
    if head and (first := _fields(head[0])) and has_video_suffix(first[0]):
        return True
    return bool(rows) and len(rows) == len(head)


def _fields(line: str) -> tuple[str, list[str]] | None:
    """The path and the labels. A path may hold spaces if it has a video's extension."""
    ends = [found for found in _SUFFIX.finditer(line) if has_video_suffix(found[1])]
    if ends:
        name, rest = line[: ends[0].end(1)].removeprefix('"'), line[ends[0].end() :]
        if len(ends) == 1 and _WORDS.fullmatch(rest):
            return name, [rest]
        labels = rest.split()
    else:
        name, *labels = line.split()
    if all(map(_ID.fullmatch, labels)) and (ends or labels) and not _ID.fullmatch(name):
        return name, labels
    return None


def read_list(text: str, source: Source) -> Iterator[Entry]:
    rows = []
    count = 0
    for where, line in numbered_lines(source.path, text):
        if not (fields := _fields(line)):
            raise InputError(
                f"{where}: expected a video's path and its class numbers; got {line[:80]!r}."
                " Any other table needs a header, such as video,start,end,label."
            )
        name, labels = fields
        path = source.locator.find(name, where)
        if len(labels) > 1 and not has_video_suffix(name) and _holds_frames(source, path):
            labels = labels[1:]
        count += len(labels)
        limits.check_limit(where, count, limits.MAX_ROWS, "rows of labels")
        folders = name.replace("\\", "/").split("/")[:-1]
        rows.append((where, path, folders[-1].strip(".") if folders else "", labels))

    # UCF101's test lists have no numbers, so its training lists must go by the folders too.
    by_folder = not count or (
        all(ucf_group(path) and folder and len(labels) == 1 for _, path, folder, labels in rows)
        and _one_to_one({(folder, labels[0]) for _, _, folder, labels in rows})
    )
    for where, path, folder, labels in rows:
        for label in [folder] if by_folder else labels or [""]:
            yield Entry(path, where, label or None, group=ucf_group(path))


def _holds_frames(source: Source, path: Path) -> bool:
    """MMAction2 puts the number of frames between a folder of them and its labels."""
    return "rawframes" in source.path.name or path.is_dir()


def _one_to_one(pairs: set[tuple[str, str]]) -> bool:
    return len(pairs) == len({left for left, _ in pairs}) == len({right for _, right in pairs})
