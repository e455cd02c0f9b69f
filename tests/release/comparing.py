"""Comparisons that allow additions, and list everything else that differs."""

import json
import re
from itertools import takewhile
from pathlib import Path

STORED = Path(__file__).parent / "stored"


def stored(name):
    return json.loads((STORED / name).read_text())


def differences(expected, found, tolerance=0.0, where=""):
    """`found` may have more keys. Lists must have the same length."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return [
            line
            for key, value in expected.items()
            for line in (
                differences(value, found[key], tolerance, f"{where}/{key}")
                if key in found
                else [f"{where}/{key} is missing"]
            )
        ]
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return [
            line
            for n, pair in enumerate(zip(expected, found, strict=True))
            for line in differences(*pair, tolerance, f"{where}[{n}]")
        ]
    if isinstance(expected, float) and isinstance(found, int | float):
        same = abs(expected - found) <= tolerance
    else:
        same = expected == found
    return [] if same else [f"{where} was {expected!r} and is {found!r}"]


def breaks(old, new, where=""):
    """What a program that relies on the outline `old` would miss in the outline `new`."""
    if where.endswith("()"):
        return [f"{where}: {problem}" for problem in _broken_calls(old, new)]
    if where.endswith(("(values)", "(status)")):
        return differences(old, new, 1e-9, where)
    if where.endswith("(columns)"):
        fits = [name for name in new if name in old] == old
    elif isinstance(old, dict) and isinstance(new, dict):
        lost = [f"{where}/{key} is missing" for key in old if key not in new]
        kept = (breaks(old[key], new[key], f"{where}/{key}") for key in old if key in new)
        return lost + [line for lines in kept for line in lines]
    elif isinstance(old, list) and isinstance(new, list):
        if old and new:
            return breaks(old[0], new[0], f"{where}[]")
        # A list of sentences may be empty. An empty list of records would hide their keys.
        fits = not (old and isinstance(old[0], dict))
    elif isinstance(old, str) and isinstance(new, str) and old != "null":
        fits = set(new.split("|")) <= {*old.split("|"), *["int"] * ("float" in old)}
    else:
        fits = old == "null"
    return [] if fits else [f"{where} was {old!r} and is {new!r}"]


def _broken_calls(old, new):
    """Of two lists from `outlines.parameters`."""
    (was_ordered, was), (ordered, now) = _read(old), _read(new)
    if ordered[: len(was_ordered)] != was_ordered:
        yield f"the positional parameters were {was_ordered} and are {ordered}"
    for name, default in was.items():
        if name not in now:
            yield f"{name} is missing"
        elif default and now[name] != default:
            yield f"the default of {name} was {default} and is {now[name] or 'gone'}"
    for name, default in now.items():
        if name not in was and not default and not name.startswith("*"):
            yield f"{name} is new and has no default"


def _read(parameters):
    """The names that may be given by position, and each name's default or ''."""
    pairs = [re.sub(r"^(\*+)\w+", r"\1any", text).partition("=")[::2] for text in parameters]
    ordered = takewhile(lambda name: not name.startswith("*"), (name for name, _ in pairs))
    return list(ordered), {name: default for name, default in pairs if name != "*"}
