"""The steps that an edit is made of. `page/steps.js` applies the same steps on the page."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from vidspan.errors import InputError
from vidspan.files import escape_cell
from vidspan.labels.labelled import Stretch
from vidspan.labels.readers.entries import as_named
from vidspan.labels.readers.limits import MAX_LABEL_CHARACTERS
from vidspan.labels.readers.sheets import clean
from vidspan.labels.stretches import subtract, union
from vidspan.review.labels import Kind, Labels
from vidspan.review.sheet import FOREVER, LABEL_COLUMNS, PLACE_COLUMNS, Bout, Sheet
from vidspan.video.view import Crop

_Seconds = Annotated[float, Field(ge=-FOREVER, le=FOREVER)]


def _name(text: str) -> str:
    """A name that a table would give back as another cannot be used."""
    is_kept = [text] == clean([escape_cell(text)]) and text == as_named(text)
    if not (is_kept and 0 < len(text) <= MAX_LABEL_CHARACTERS) or {*text} & {*"\0\r\n"}:
        raise ValueError(f"{text!r} cannot be a name in a table")
    return text


class _Bout(BaseModel):
    start: _Seconds | None
    end: _Seconds | None
    label: str
    source: str = ""
    own: dict[str, str] = {}

    def bout(self) -> Bout:
        own = {k: v for k, v in self.own.items() if k not in PLACE_COLUMNS + LABEL_COLUMNS}
        return Bout(self.start, self.end, self.label, self.source, own)


class Relabel(BaseModel):
    """Adds and removes bouts and looked-at time."""

    do: Literal["label"]
    video: str
    arena: str | None = None
    add: list[_Bout] = []
    remove: list[_Bout] = []
    look: list[tuple[_Seconds, _Seconds]] = []
    unlook: list[tuple[_Seconds, _Seconds]] = []

    def apply(self, labels: Labels) -> None:
        sheet = _sheet(labels, self.video, self.arena)
        removed, kept = Counter(each.bout() for each in self.remove), []
        for bout in sheet.bouts:
            if removed[bout]:
                removed[bout] -= 1
            else:
                kept.append(bout)
        if removed.total():
            raise InputError("That label is no longer in the table.")
        for each in self.add:
            if each.label not in labels.extras.classes and (labels.timed or each.label):
                raise InputError(f"There is no class {each.label!r}.")
            is_segment = each.start is not None and each.end is not None and each.start <= each.end
            if not (is_segment if labels.timed else each.start is each.end is None):
                raise InputError("A bout needs a start and a later end, and a whole video neither.")
        sheet.bouts = kept + [each.bout() for each in self.add]
        sheet.looked = subtract(union([*sheet.looked, *_open(self.look)]), _open(self.unlook))
        labels.touch(self.video)


class _Place(BaseModel):
    arena: Annotated[str, AfterValidator(_name)] | None
    crop: str | None


class ChangeArena(BaseModel):
    """Adds, moves, renames or removes one. The whole picture is the one without a name."""

    do: Literal["arena"]
    video: str
    old: _Place | None
    new: _Place | None

    def apply(self, labels: Labels) -> None:
        sheets = _sheets(labels, self.video)
        sheet = _sheet(labels, self.video, self.old.arena) if self.old else Sheet()
        if self.old is None:
            # Arenas may differ in their subject, but they are parts of one recording.
            sheet.facts = {k: v for k, v in sheets[0].facts.items() if k in ("split", "group")}
            sheets.append(sheet)
        if self.new:
            sheet.arena = self.new.arena
            sheet.crop = Crop.parse(self.new.crop) if self.new.crop else None
        elif sheet.bouts or sheet.looked or len(sheets) == 1:
            raise InputError("An arena can be removed only when it is empty and not the last.")
        else:
            sheets.remove(sheet)
        names = {each.arena.casefold() for each in sheets if each.arena}
        if len(sheets) > max(1, min(len(names), len({each.crop for each in sheets} - {None}))):
            raise InputError("Each arena of a video needs a name and a rectangle of its own.")
        labels.touch(self.video)


class ChangeClass(BaseModel):
    """Adds, renames or removes one."""

    do: Literal["class"]
    old: str | None
    new: Annotated[str, AfterValidator(_name)] | None

    def apply(self, labels: Labels) -> None:
        classes = labels.extras.classes
        if self.new in classes or (self.old is not None and self.old not in classes):
            raise InputError("The classes have changed.")
        if self.new and self.new.startswith("["):
            raise InputError("A class cannot start with a square bracket, as [scored] does.")
        if self.old and self.new:
            labels.rename(self.old, self.new)
        elif self.new:
            classes.append(self.new)
        elif self.old:
            if labels.uses(self.old):
                raise InputError(f"The class {self.old!r} still has labels in the table.")
            classes.remove(self.old)


class ChangeKind(BaseModel):
    do: Literal["kind"]
    new: Kind

    def apply(self, labels: Labels) -> None:
        if self.new != labels.kind:
            if not labels.is_empty:
                raise InputError("A table has one kind of labels, and this one is not empty.")
            labels.kind = self.new
            for video in labels.sheets:
                labels.touch(video)


Step = Annotated[Relabel | ChangeArena | ChangeClass | ChangeKind, Field(discriminator="do")]


class Edit(BaseModel):
    """`version` is that of the table on which the steps were made."""

    version: str
    steps: list[Step]


def _sheets(labels: Labels, video: str) -> list[Sheet]:
    if video not in labels.sheets:
        raise InputError("That video is not under review.")
    return labels.sheets[video]


def _sheet(labels: Labels, video: str, arena: str | None) -> Sheet:
    for sheet in _sheets(labels, video):
        if sheet.arena == arena:
            return sheet
    raise InputError(f"The video has no arena {arena!r}.")


def _open(stretches: Iterable[Stretch]) -> list[Stretch]:
    return [(start, math.inf if end == FOREVER else end) for start, end in stretches]
