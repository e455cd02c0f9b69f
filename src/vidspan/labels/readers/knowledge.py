"""Which classes each label file knows. Of any other it says nothing, not even that it is absent."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidspan.errors import InputError
from vidspan.labels.model import MODIFIERS, cell
from vidspan.labels.notes import Notes
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import SCORED, UNSCORED, FileLabels
from vidspan.wording import some_names


def with_modifiers(files: Sequence[FileLabels]) -> dict[str, str]:
    """Makes a class of each behaviour with its modifiers, and gives those classes' behaviours."""
    behaviours = {}
    for file in files:
        for index, entry in enumerate(file.entries):
            if entry.label and entry.has_class and (chosen := cell(entry.columns, MODIFIERS)):
                label = f"{entry.label} ({chosen.replace('|', ', ')})"
                behaviours[label] = entry.label
                others = tuple(each for each in entry.columns if each[0].casefold() != MODIFIERS)
                file.entries[index] = replace(entry, label=label, columns=others)
    return behaviours


def known_classes(
    files: Sequence[FileLabels], behaviours: Mapping[str, str], alike: bool, notes: Notes
) -> dict[int, dict[str, None]]:
    """For each scope: its files' ethogram or, without one, what the like files of their source use.

    Files that know the same get one `scope`, which their entries carry. If all were coded `alike`,
    one without an ethogram knows every class.
    """
    scopes: dict[object, int] = {}
    known: dict[int, dict[str, None]] = defaultdict(dict)
    every: set[str] = set()
    for number, file in enumerate(files):
        scope = scopes.setdefault((file.source, frozenset(file.ethogram)), number)
        if scope:
            file.entries = [replace(entry, scope=scope) for entry in file.entries]
        classes = known[scope]
        classes |= dict.fromkeys(file.ethogram)
        for entry in file.entries:
            label = entry.label if entry.has_class else entry.marked_class
            if label and label not in classes:
                classes[label] = None
                every.add(label)
                _check_class(label, len(every), entry.origin, entry.timed)
    listed = {label: None for classes in known.values() for label in classes if alike}
    for scope, classes in known.items():
        classes |= {} if files[scope].ethogram else listed
        bases = {behaviours.get(label, label) for label in classes}
        classes |= {label: None for label, base in behaviours.items() if base in bases}
    has_times = any(file.entries[0].timed for file in files if file.entries)
    for scope, classes in known.items():
        if has_times and (others := sorted(every - classes.keys())):
            text = (
                "A source says nothing of the classes that it lacks, so they are unscored in its"
                " videos (files that were all coded for the same classes belong in one folder)"
            )
            notes.add(text, f"{files[scope].name} lacks {some_names([*map(repr, others)])}")
    return known


def _check_class(label: str, count: int, origin: str, timed: bool) -> None:
    limits.check_limit(origin, len(label), limits.MAX_LABEL_CHARACTERS, "letters in a label")
    advice = "Is the label column the right one?"
    limits.check_limit(origin, count, limits.MAX_CLASSES, "classes", advice)
    # As a class, a mistyped mark would turn all the time that nobody scored into background.
    if timed and label.startswith("["):
        head = "".join(label.lower().partition("]")[:2])
        for nearest in difflib.get_close_matches(head, (SCORED, UNSCORED), n=1, cutoff=0.8):
            raise InputError(
                f"{origin}: unknown mark {label!r}. Did you mean {nearest!r}? If it is a class,"
                " drop its brackets."
            )
