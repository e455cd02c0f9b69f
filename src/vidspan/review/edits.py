"""An edit removes rows, adds rows and changes settings. The page decides what those mean."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, Field

from vidspan.files import escape_cell
from vidspan.labels.readers.entries import as_named
from vidspan.labels.readers.limits import MAX_LABEL_CHARACTERS, MAX_SECONDS
from vidspan.labels.readers.sheets import clean
from vidspan.review.plain_table import Cells
from vidspan.review.rows import COLUMNS, Row, Where
from vidspan.video.view import Crop

Kind = Literal["segments", "videos"]


def _cell(text: str) -> str:
    """Text that a table would give back as another cannot be used."""
    if not text or "\0" in text or [text] != clean([escape_cell(text)]):
        raise ValueError(f"{text[:50]!r} cannot be a cell of a table")
    return text


def _name(text: str) -> str:
    if text != as_named(_cell(text)) or len(text) > MAX_LABEL_CHARACTERS:
        raise ValueError(f"{text[:50]!r} cannot be a name in a table")
    return text


def _user_cells(cells: Cells) -> Cells:
    if any(key.casefold() in COLUMNS for key in cells):
        raise ValueError(f"A row's own columns cannot be called {', '.join(COLUMNS)}")
    return {_cell(key): _cell(cell) for key, cell in cells.items()}


_Seconds = Annotated[float, Field(gt=-MAX_SECONDS, lt=MAX_SECONDS)]
_Name = Annotated[str, AfterValidator(_name)]
_Crop = Annotated[str, Field(max_length=50), AfterValidator(lambda text: str(Crop.parse(text)))]
_UserCells = Annotated[Cells, AfterValidator(_user_cells)]


class Place(BaseModel):
    """An arena, or with no name the whole picture, or one track in either."""

    arena: _Name | None = None
    crop: _Crop | None = None
    track: _Name | None = None
    facts: list[_UserCells] = []
    """For each subject and rater, the cells that new rows repeat, such as the split."""

    @property
    def where(self) -> Where:
        return self.arena, self.crop, self.track


class Rename(NamedTuple):
    old: str
    new: str
    is_merge: bool = False


class Retrack(BaseModel):
    """From the frame `first` on, tracks have other names: two are swapped, or one is renamed."""

    video: str
    first: int = Field(ge=0)
    names: dict[_Name, _Name]


class Settings(BaseModel):
    """What rows do not say. That which is left out stays as it is."""

    kind: Kind | None = None
    classes: list[_Name] | None = None
    renames: list[Rename] | None = None
    places: dict[str, list[Place]] = {}
    """By video."""


class Stated(BaseModel):
    """A `Row`, as the page and the journal give it."""

    video: str
    arena: _Name | None = None
    crop: _Crop | None = None
    track: _Name | None = None
    start: _Seconds | None = None
    end: _Seconds | None = None
    label: _Name | Literal[""]
    columns: _UserCells = {}

    def row(self) -> Row:
        return Row(**self.__dict__)


class Edit(BaseModel):
    version: str
    """That of the table on which it was made."""
    id: Annotated[str, Field(max_length=64)] = ""
    """Tells a page that got no answer that the edit was saved."""
    remove: list[Stated] = []
    add: list[Stated] = []
    after: Settings = Settings()
    retrack: Retrack | None = None


class Recovery(BaseModel):
    """The user's answer to what the journal offered. What is not restored is forgotten."""

    version: str
    restore: set[int]
