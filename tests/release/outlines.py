"""The outline of a value, a signature or a file: its names and types, without its values.

A key in brackets, or one that ends in `()`, has a rule of its own in `comparing.py`.
"""

import csv
import dataclasses
import inspect
import json
import os
import re
import tomllib
from functools import reduce
from pathlib import Path

_TYPES = {"null": type(None), "bool": bool, "int": int, "float": float, "str": str, "path": Path}


def parameters(function):
    """As they are written in Python, without annotations."""
    written = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and not any(text[0] == "*" for text in written):
            written.append("*")
        text = str(each.replace(annotation=each.empty))
        if dataclasses.is_dataclass(each.default) and each.default == type(each.default)():
            text = f"{each.name}={type(each.default).__name__}()"
        written.append(text + "/" * (each.kind == each.POSITIONAL_ONLY))
    return written


def outline(value):
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        return {name: _member(name, getattr(value, name)) for name in attributes(type(value))}
    if isinstance(value, dict):
        here = f"{Path.cwd()}{os.sep}"
        return {str(key).removeprefix(here): _member(key, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [reduce(_merge, map(outline, value))] if value else []
    names = (name for name, kind in _TYPES.items() if isinstance(value, kind))
    return next(names, "method" if callable(value) else type(value).__name__)


def attributes(kind):
    """The public fields, properties and methods of a class of results."""
    fields = getattr(kind, "__dataclass_fields__", ())
    return sorted(name for name in {*fields, *dir(kind)} - {*dir(tuple)} if name[0] != "_")


def _member(name, value):
    """Which span wins may differ between processors, so a span's type is always either."""
    is_span = name in ("span", "recommended") and (type(value) is int or value == "video")
    return "int|str" if is_span else outline(value)


def _merge(one, other):
    """One outline for two members of a list."""
    if isinstance(one, str) and isinstance(other, str):
        return "|".join(sorted({*one.split("|"), *other.split("|")}))
    if one == other or other in ("null", []):
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {k: _merge(one[k], v) if k in one else v for k, v in other.items()}
    if isinstance(one, list) and isinstance(other, list) and one:
        return [_merge(one[0], other[0])]
    return other if one in ("null", []) else one


def outline_run(arguments, status, printed, out):
    """Of a command that was given `--json`, and wrote in the folder `out`."""
    document = outline(json.loads(printed)) if printed else "nothing"
    noted = {"(status)": status, "printed": document, "files": _outline_files(out)}
    if (out / "settings.toml").exists():
        # What `train` chooses by itself is free to improve. What it is told is not.
        given = {re.sub("^--(no-)?", "", each).replace("-", "_") for each in arguments}
        used = tomllib.loads((out / "settings.toml").read_text(encoding="utf-8"))
        noted["(values)"] = {name: value for name, value in used.items() if name in given}
    return noted


def _outline_files(folder):
    """Each file's name, with a table's columns or a document's keys. Hidden files are private."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    shown = {name: path for name, path in paths.items() if "/." not in f"/{name.as_posix()}"}
    return {name.as_posix(): _outline_file(path) for name, path in shown.items()}


def _outline_file(path):
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8-sig") as file:
            return {"(columns)": next(csv.reader(file), [])}
    if path.suffix == ".json":
        return outline(json.loads(path.read_bytes()))
    if path.suffix == ".toml":
        return outline(tomllib.loads(path.read_text(encoding="utf-8")))
    return "file"
