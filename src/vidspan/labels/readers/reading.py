"""What the label files of one data set share while they are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError, unknown
from vidspan.labels.names import fold
from vidspan.labels.readers.column_option import FIXED_FRAMES, ColumnOption, parse_columns
from vidspan.labels.readers.frame_numbers import FrameClock
from vidspan.labels.readers.locate import Locator, absolute
from vidspan.labels.readers.options import ReadOptions


class Reading:
    """With `search`, a video that is not at its path is looked for in the folders below.

    With `several` sources, an option may be meant for only some of them.
    """

    def __init__(
        self, options: ReadOptions, *, search: bool = False, several: bool = False
    ) -> None:
        if options.videos and not Path(options.videos).is_dir():
            raise InputError(f"--videos: {options.videos} is not a folder.")
        self.options, self.search, self.several = options, search, several
        self.columns = parse_columns(options.columns)
        self.used_columns = False
        self.root: Path | None = None
        """The folder of label files that is being read."""
        fixed = self.columns.unit == FIXED_FRAMES
        self.frames = FrameClock(options, self.note, fixed=fixed)
        self._locators: dict[tuple[Path, bool], Locator] = {}
        self._tiers: dict[str, None] = {}
        self._source_tiers: dict[str, None] = {}
        self._notes: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def note(self, text: str, example: object, count: int = 1) -> None:
        """What the user should know about how the labels were read. It is said once, at the end."""
        self._notes[text] += count
        self._examples.setdefault(text, example)

    def locator(self, label_file: Path) -> Locator:
        given = self.options.videos
        base = absolute(Path(given or label_file.parent))
        locator = Locator(base, search=self.search, given=bool(given))
        return self._locators.setdefault((base, self.search), locator)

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
        if (
            self.columns not in (ColumnOption(), ColumnOption(exact_names=True))
            and not self.used_columns
        ):
            self.note("--columns has no effect, since no table or list was read", data)
        if self.options.label_fps and not self.frames.used:
            self.note(
                "--label-fps has no effect, since no labels were read as frames (for a table's"
                " times that are frames, add --columns unit=frames)",
                data,
            )
        for text, count in self._notes.items():
            more = f" ({count} in all)" if count > 1 else ""
            progress.say(f"{text}: {self._examples[text]}{more}")
        if self.options.tier and not self._tiers:
            progress.say(f"{data} has no tiers, so --tier has no effect.")
            return
        for pattern in self.options.tier:
            if not any(_matches(name, pattern) for name in self._tiers):
                raise unknown("tier", pattern, self._tiers)


def _matches(name: str, pattern: str) -> bool:
    return fold(name) == fold(pattern) or fnmatchcase(name, pattern)
