"""What the label files of one data set share while they are read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError, unknown
from vidspan.labels.names import fold
from vidspan.labels.notes import Notes
from vidspan.labels.readers.frame_numbers import FrameClock
from vidspan.labels.readers.locate import Locator, absolute
from vidspan.labels.readers.options import ColumnOption, ReadOptions


class Reading:
    """With `several` sources, an option may be meant for only some of them."""

    def __init__(self, options: ReadOptions, *, several: bool = False) -> None:
        if options.videos and not Path(options.videos).is_dir():
            raise InputError(f"--videos: {options.videos} is not a folder.")
        self.options, self.several, self._notes = options, several, Notes()
        self.note = self._notes.add
        self.columns = options.column_option
        self.used_columns = False
        self.root: Path | None = None
        """The folder of label files that is being read, in all of which videos are looked for."""
        self.frames = FrameClock(options, self.note)
        self._locators: dict[tuple[Path, bool], Locator] = {}
        self._tiers: dict[str, None] = {}
        self._source_tiers: dict[str, None] = {}

    def locator(self, label_file: Path) -> Locator:
        given, search = self.options.videos, self.root is not None
        base = absolute(Path(given or label_file.parent))
        locator = Locator(base, search=search, given=bool(given))
        return self._locators.setdefault((base, search), locator)

    def choose_tiers(
        self, path: Path, names: Iterable[str], kind: str, *, merge: bool = False
    ) -> set[str]:
        """Without `--tier`, several tiers are all read if `merge`, and are refused otherwise."""
        present = dict.fromkeys(names)
        self._tiers |= present
        self._source_tiers |= present
        if self.options.tier:
            return {name for name in present if any(_matches(name, p) for p in self.options.tier)}
        if len(present) > 1 and not merge:
            raise InputError(
                f"{path} has {len(present)} {kind}s. Say which hold the classes with --tier:"
                f" {', '.join(present)}. Repeat it for several; '*' matches any text."
            )
        return set(present)

    def end_source(self, source: str) -> None:
        """A `--tier` that is meant for another source would leave this one's videos empty."""
        tiers, self._source_tiers, patterns = self._source_tiers, {}, self.options.tier
        chosen = any(_matches(name, pattern) for name in tiers for pattern in patterns)
        if self.several and patterns and tiers and not chosen:
            raise InputError(
                f"--tier names nothing in {source}. Repeat it with what to read there:"
                f" {', '.join(map(repr, tiers))}."
            )

    def finish(self, data: object) -> None:
        """Says the notes. An option may apply to only some files, but should apply to one."""
        self.frames.check_any_readable()
        if replace(self.columns, exact_names=False) != ColumnOption() and not self.used_columns:
            self.note("--columns has no effect, since no table or list was read", data)
        if self.options.label_fps and not self.frames.used:
            self.note(
                "--label-fps has no effect, since no labels were read as frames (for a table's"
                " times that are frames, add --columns unit=frames)",
                data,
            )
        if self.options.tier and not self._tiers:
            self.note("--tier has no effect, since there are no tiers", data)
        for sentence in self._notes.sentences():
            progress.say(sentence)
        for pattern in self.options.tier if self._tiers else ():
            if not any(_matches(name, pattern) for name in self._tiers):
                raise unknown("tier", pattern, self._tiers)


def _matches(name: str, pattern: str) -> bool:
    return fold(name) == fold(pattern) or fnmatchcase(name, pattern)
