"""Comparisons that allow additions, and list everything else that differs."""

import json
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
