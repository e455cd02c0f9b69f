"""Another tool's labels become a table beside them. The original is never written."""

from __future__ import annotations

import hashlib
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.model import Study
from vidspan.labels.readers import ReadOptions, read_study
from vidspan.labels.writers.table import write_table
from vidspan.progress import say
from vidspan.review.edits import Edit, Recovery, Settings
from vidspan.review.journal import Journal
from vidspan.review.labels import Given
from vidspan.review.table import Table
from vidspan.video.names import is_ignored, is_video

_COPY = ".review.csv"


def copy_of(source: Path) -> Path:
    """`log.tsv` and `log.boris` do not share one."""
    if source.name.endswith(_COPY):
        raise InputError(f"{source} must stay a table of video,start,end,label or video,label.")
    copy = source.with_name(f"{source.name if source.is_dir() else source.stem}{_COPY}")
    is_taken = Journal(copy).latest("original") not in (None, source.name)
    return source.with_name(f"{source.name}{_COPY}") if is_taken else copy


def bring_in(source: Path, table: Table, read: ReadOptions) -> None:
    """An original that has changed is imported again, and the journal's edits are made on that."""
    copy, now, before = table.path, _fingerprint(source), table.journal.latest("fingerprint")
    if copy.exists() and before is None and source.stat().st_mtime > copy.stat().st_mtime:
        say(
            f"Warning: {source.name} is newer than {copy}, which lacks its latest changes. To"
            " import it anew, without the edits made so far, move that table."
        )
    elif copy.exists() and before in (None, now):
        say(f"Going on with {copy}, into which {source.name} was imported.")
    else:
        study = _at_home(read_study(source, read, by_name=True), table.given)
        for sentence in *study.notes, *(f"Left out: {fault}" for fault in study.faults):
            say(sentence)
        backups = (copy.with_name(f"{copy.name}.{number}.bak") for number in count(1))
        backup = copy.exists() and shutil.copy2(copy, next(b for b in backups if not b.exists()))
        write_table(copy, copy, study)
        table.journal.note(original=source.name, fingerprint=now)
        with table.opened() as (labels, version):
            # An ethogram gives the order of the keys, and classes that have no label yet.
            kept = labels.extras.classes if backup else ()
            classes = [*kept, *map(labels.present_name, study.classes), *labels.extras.classes]
        version = table.save(Edit(version=version, after=Settings(classes=classes)))
        if not backup:
            say(f"{source.name} is imported into {copy}, and stays as it is.")
            return
        # Edits that no longer fit are offered on the page.
        with suppress(InputError):
            table.recover(Recovery(version=version, restore={*range(len(table.undone))}))
        say(
            f"{source.name} has changed, so it is imported again into {copy}, with the edits that"
            f" were made on the page. The table as it was is kept as {Path(backup).name}."
        )


def _fingerprint(source: Path) -> str:
    """Of a folder's videos only the names count, since those are the labels."""
    digest = hashlib.sha256()
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        name = path.relative_to(source)
        if not any(is_ignored(Path(part)) for part in name.parts):
            digest.update(bytes(name))
            digest.update(path.read_bytes() if path.is_file() and not is_video(path) else b"")
    return digest.hexdigest()


def _at_home(study: Study, given: Given) -> Study:
    """Another tool's file often has another machine's paths. A name that fits one video will do."""
    homes, claims = defaultdict(set), defaultdict(set)
    for first, *_ in given.values():
        for name in first.path.name, first.path.stem:
            homes[name].add(first.path)
    for video in (video for each in study.observations for video in each.videos):
        claims[video.path.name].add(video.path)
    moved = {
        path: home
        for name, (path, *rivals) in claims.items()
        if not (rivals or path.exists()) and len(homes[name]) == 1
        for home in homes[name]
    }
    for path, home in list(moved.items())[:1]:
        say(f"Taking {path} to be {home}, and likewise for other videos.")
    observations = (
        replace(each, videos=tuple(replace(v, path=moved.get(v.path, v.path)) for v in each.videos))
        for each in study.observations
    )
    return replace(study, observations=tuple(observations))
