"""Class names in the order of a classifier's outputs, from the files that the sources use."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.readers.documents import parse_json
from vidspan.labels.readers.text import read_text


def read_class_names(classes: PathLike | Sequence[str] | None, count: int) -> tuple[str, ...]:
    """`count` names. Without any, the numbers from 0."""
    if classes is None:
        return tuple(map(str, range(count)))
    if isinstance(classes, str | os.PathLike):
        where, names = str(classes), _read(Path(classes))
    else:
        where, names = "`classes`", [str(name) for name in classes]
    if len(names) != count:
        raise InputError(f"{where} names {len(names)} classes, and the checkpoint has {count}.")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{where} names {name!r} {times} times. Give each class its own name.")
    return tuple(names)


def _read(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. --classes takes a file with one name on each line."
        )
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return _from_json(path, text)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    pairs = [line.split(maxsplit=1) for line in lines]
    if all(len(pair) == 2 and pair[0].isdecimal() for pair in pairs):
        return _in_order([(int(number), name) for number, name in pairs]) or lines
    return lines


def _from_json(path: Path, text: str) -> list[str]:
    document = parse_json(path, text, "")
    if isinstance(document, dict) and isinstance(document.get("labels"), list):
        document = document["labels"]
    names = None
    if isinstance(document, list) and all(type(name) in (str, int) for name in document):
        names = [str(name) for name in document]
    elif isinstance(document, dict) and all(type(value) is int for value in document.values()):
        # Kinetics' file has quotation marks inside the names that hold a space.
        names = _in_order([(number, name.strip('"')) for name, number in document.items()])
    elif isinstance(document, dict) and all(key.isdecimal() for key in document):
        names = _in_order([(int(number), str(name)) for number, name in document.items()])
    if not names:
        raise InputError(
            f"{path} holds no class names. Give a list of names, or an object that pairs the names "
            "with numbers that count up from 0 or 1."
        )
    return names


def _in_order(pairs: list[tuple[int, str]]) -> list[str] | None:
    """None unless the numbers count up from 0 or 1."""
    pairs = sorted(pairs)
    if [number for number, _ in pairs] in ([*range(len(pairs))], [*range(1, len(pairs) + 1)]):
        return [name for _, name in pairs]
    return None
