"""The text of `model.json`, and the rules that it must keep."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from vidspan.errors import InputError, unknown
from vidspan.labels.readers.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from vidspan.store.limits import MAX_OPTION, MAX_ORDERED_CLASSES, MAX_SECONDS, reading_rules
from vidspan.store.records import TrainingRecord
from vidspan.store.spec import ModelSpec, Reference
from vidspan.video.view import as_crop, legacy_unless_stated

FORMAT_VERSION = 3
_MOTION_PIXELS = 512 * 512
_MOST_SUBJECTS = 100
_REFERENCE_COLUMNS = {"picture": 22, "borders": 4, "encoder": None}


class NewerFormatError(InputError):
    pass


@dataclass(frozen=True)
class Architecture:
    """The arguments of `create_model`."""

    name: str
    options: dict[str, Any]


@dataclass(frozen=True)
class _Header:
    architecture: Architecture
    weights_sha256: str


@dataclass(frozen=True)
class Description:
    architecture: Architecture
    weights_sha256: str
    spec: ModelSpec


_HEADER, _SPEC = TypeAdapter(_Header), TypeAdapter(ModelSpec)


def to_text(description: Description) -> str:
    """Raises InputError for anything that `from_text` would refuse."""
    document = _document(description)
    # The record of training may hold a score that is not a number; the rest may not.
    document["training"] = json.loads(
        json.dumps(document["training"], default=_plain), parse_constant=lambda _: None
    )
    text = json.dumps(document, indent=2, default=_plain) + "\n"
    from_text(text)
    return text


def from_text(text: str | bytes) -> Description:
    try:
        document = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except UnicodeDecodeError:
        raise InputError("the text is not saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the text is not valid JSON ({error})") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError("there is no format_version")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"it has format version {version}, and this vidspan reads up to {FORMAT_VERSION}"
        )
    if version == 1 and "view" in document:
        document["view"] = legacy_unless_stated(document["view"])
    _spell_out_crop(document.get("view"))
    if isinstance(stored := document.get("training"), dict):
        document["training"] = TrainingRecord.read(stored)
    try:
        header = _HEADER.validate_python(document)
        spec = _SPEC.validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{place}: {problem}") from None
    description = Description(header.architecture, header.weights_sha256, spec)
    _check_keys(document, _document(description))
    for holds, rule in _rules(header, spec):
        if not holds:
            raise InputError(rule)
    return description


def _spell_out_crop(view: object) -> None:
    """A crop may be edited into the file in any spelling that `--crop` takes."""
    if isinstance(view, dict) and isinstance(view.get("crop"), str | list):
        try:
            view["crop"] = asdict(as_crop(view["crop"]))
        except ValueError as error:
            raise InputError(f"view.crop: {str(error).rstrip('.')}") from None


def _document(description: Description) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "architecture": asdict(description.architecture),
        "weights_sha256": description.weights_sha256,
        **asdict(replace(description.spec, training=TrainingRecord())),
        "training": description.spec.training.as_stored(),
    }


def _check_keys(given: dict[str, Any], known: dict[str, Any]) -> None:
    """A misspelt key would otherwise leave its setting at the default, without a word."""
    for key, value in given.items():
        if key not in known:
            raise InputError(str(unknown("key", key, known)).rstrip("."))
        if isinstance(value, dict) and key != "options":
            _check_keys(value, known[key])


def _rules(header: _Header, spec: ModelSpec) -> Iterator[tuple[bool, str]]:
    digest = header.weights_sha256
    yield (
        len(digest) == 64 and not digest.strip("0123456789abcdef"),
        "weights_sha256 must be 64 hexadecimal digits",
    )
    for name, value in header.architecture.options.items():
        if name == "motion_size" and value is not None:
            most = max(spec.view.width * spec.view.height, _MOTION_PIXELS)
            yield (
                isinstance(value, list)
                and [type(side) for side in value] == [int, int]
                and min(value) > 0
                and math.prod(value) <= most,
                f"motion_size must be a height and a width, of at most {most:,} pixels together",
            )
        elif name in ("frames", "head_pool") and value is not None:
            yield (
                type(value) is int and 1 <= value <= MAX_OPTION,
                f"the option {name} must be a whole number from 1 to {MAX_OPTION:,}",
            )

    classes = spec.classes
    yield 1 <= len(classes) <= MAX_CLASSES, f"there must be 1 to {MAX_CLASSES:,} classes"
    yield len(set(classes)) == len(classes), "two classes have the same name"
    yield (
        all(0 < len(name) <= MAX_LABEL_CHARACTERS for name in classes),
        f"a class name must have 1 to {MAX_LABEL_CHARACTERS:,} characters",
    )

    for view in spec.view, *map(spec.view_of, spec.views):
        yield from reading_rules(view, spec.sampler, spec.clip_seconds)
        yield bool(spec.zoom) or not view.follows, "a view that follows a subject needs zoom"
    if spec.zoom:
        yield 0 < spec.zoom.side <= 2, "zoom.side must be above 0, and at most 2"
        yield (
            1 <= spec.zoom.subjects <= _MOST_SUBJECTS,
            f"zoom.subjects must be 1 to {_MOST_SUBJECTS}",
        )
    yield min(spec.std) > 0, "std must be above 0"

    rules = spec.segment_rules
    yield len(rules.thresholds) in (0, len(classes)), "there must be one threshold for each class"
    yield (
        all(0 <= time <= MAX_SECONDS for time in (rules.smoothing_seconds, rules.min_seconds)),
        "smoothing_seconds and min_seconds must be from 0 to a day",
    )
    if spec.order:
        states = len(classes) + 1 if spec.competing else 2
        pairs = [pair for row in spec.order.follows for pair in row.items()]
        timed = spec.from_segments and spec.sampler.kind == "consecutive"
        yield (
            timed and len(classes) <= MAX_ORDERED_CLASSES,
            f"order needs segments of at most {MAX_ORDERED_CLASSES} classes, on consecutive frames",
        )
        yield 0 < spec.order.weight <= 1, "order.weight must be above 0, and at most 1"
        yield (
            len(spec.order.follows) == (states if spec.competing else 2 * len(classes))
            and all(0 <= state < states and 0 <= count < 2**32 for state, count in pairs),
            "order.follows must have counts for each state",
        )
    for name, reference in spec.familiarity.items():
        yield name in _REFERENCE_COLUMNS, f"familiarity has no description called {name!r}"
        yield _is_whole(reference, _REFERENCE_COLUMNS[name]), f"familiarity.{name} is not whole"


def _is_whole(reference: Reference, columns: int | None) -> bool:
    try:
        points, scale = reference.points(), reference.scale
    except (ValueError, OverflowError):
        return False
    shaped = reference.columns == (columns or points.shape[1]) and len(scale) in (1, columns)
    return bool(shaped and points.size and np.isfinite(points).all() and min(scale) > 0)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
