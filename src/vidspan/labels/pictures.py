"""A study as a model sees it: one picture at a time, whoever acted in it and whoever scored it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, NamedTuple

from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch, key_of
from vidspan.labels.model import Recording, Study
from vidspan.labels.notes import Notes
from vidspan.labels.stretches import WHOLE, around, intersect, subtract, total_seconds, union

Times = tuple[Stretch, ...]
_Place = tuple[Path, str, str | None]
# Tools round the same boundary differently.
_ROUNDING_SECONDS = 0.05


class _Account(NamedTuple):
    """What one rater says of one picture."""

    rater: str
    segments: list[Segment]
    scored: Times
    unknown: dict[str, Times]

    def known(self, label: str) -> Times:
        return subtract(self.scored, self.unknown.get(label, ()))


def labelled_videos(study: Study, point_seconds: float, notes: Notes) -> list[LabelledVideo]:
    """One for each arena or track of each video, in order of path, and then one for each fault."""
    pictures = _pictures(study, notes)
    accounts = {
        key: [
            _account(rater, recordings, study, point_seconds)
            for rater, recordings in raters.items()
        ]
        for key, raters in pictures.items()
    }
    one_label = not study.has_segments and all(
        len(_times(each.segments)) < 2 for views in accounts.values() for each in views
    )
    videos, disputed = [], {}
    # Sorting the parts gives the same order on every system, which comparing paths does not.
    for key in sorted(pictures, key=lambda key: key[0].parts):
        video = _facts(
            key[0], [each for recordings in pictures[key].values() for each in recordings], study
        )
        if one_label:
            videos.append(_with_one_label(video, accounts[key]))
            continue
        agreed, disputes = _agreed(accounts[key], study)
        videos.append(_with_labels(video, agreed, study.has_segments))
        if disputes:
            raters = " and ".join(repr(each.rater) for each in accounts[key])
            disputed[f"{raters} on {video.name}"] = total_seconds(disputes)
    total = f", {sum(disputed.values()):.1f} s in all," * study.has_segments
    for place, seconds in sorted(disputed.items(), key=lambda each: -each[1]):
        text = f"What raters disagree on{total} is left unscored (--rater NAME uses one's labels)"
        notes.add(text, place + f" for {seconds:.1f} s" * study.has_segments)
    return videos + [
        LabelledVideo(f.path, (), origin=f.origin, arena=f.arena, track=f.track, fault=f.problem)
        for f in study.faults
    ]


def _pictures(study: Study, notes: Notes) -> dict[_Place, dict[str, list[Recording]]]:
    """By video, arena and track, each rater's recordings. Wholly uncoded ones are left out."""
    pictures: dict[_Place, dict[str, list[Recording]]] = defaultdict(dict)
    for observation in study.observations:
        for video, recording in observation.by_video():
            name = key_of(video.path.name, recording.arena, recording.track)
            for reason, (start, end) in {
                why: stretch for stretch, why in recording.uncoded
            }.items():
                is_rest = start and end == math.inf and len(recording.uncoded) == 1
                notes.add(reason, f"{name} from {start:g} s" if is_rest else str(name))
            if recording.events or recording.coded or not recording.uncoded:
                raters = pictures[video.path, (recording.arena or "").casefold(), recording.track]
                raters.setdefault(observation.rater, []).append(recording)
    return pictures


def _times(segments: Iterable[Segment]) -> dict[str, Times]:
    times = defaultdict(list)
    for segment in segments:
        times[segment.label].append((segment.start_seconds, segment.end_seconds))
    return {label: union(stretches) for label, stretches in times.items()}


def _account(rater: str, recordings: list[Recording], study: Study, point: float) -> _Account:
    """A class is absent from a picture only where all who share it were scored for that class.

    Subjects whose scored times never meet take turns, and do not share it.
    """
    segments: list[Segment] = [
        Segment(*around(e.start_seconds, point), e.label, e.origin, e.columns) if e.is_point else e
        for recording in recordings
        for e in recording.events
    ]
    parts = [_Account(each.subject, [], each.coded, dict(each.unknown)) for each in recordings]
    whole = _joined(parts)
    subjects = [_joined([p for p in parts if p.rater == name]) for name in {p.rater for p in parts}]
    blind: dict[str, list[Stretch]] = defaultdict(list)
    for one, other in permutations((each for each in subjects if each.rater), 2):
        if (one.scored, one.unknown) != (other.scored, other.unknown):
            for label in study.classes:
                if intersect(known := one.known(label), other.known(label)):
                    blind[label] += subtract(other.known(label), known)
    present = _times(segments) if blind else {}
    for label, times in blind.items():
        unseen = subtract(times, present.get(label, ()))
        whole.unknown[label] = union([*whole.unknown.get(label, ()), *unseen])
    return _Account(rater, segments, whole.scored, whole.unknown)


def _joined(accounts: Sequence[_Account]) -> _Account:
    """What any of them knows."""
    if len(accounts) == 1:
        return accounts[0]
    scored = union(stretch for each in accounts for stretch in each.scored)
    unknown = {
        label: subtract(scored, (stretch for each in accounts for stretch in each.known(label)))
        for label in {label for each in accounts for label in each.unknown}
    }
    segments = [segment for each in accounts for segment in each.segments]
    return _Account(accounts[0].rater, segments, scored, unknown)


def _agreed(accounts: Sequence[_Account], study: Study) -> tuple[_Account, Times]:
    """Without the time in which two raters both looked for a class, and only one saw it."""
    joined = _joined(accounts)
    if len(accounts) == 1:
        return joined, ()
    disputes: dict[str, list[Stretch]] = defaultdict(list)
    for (one, ones), (other, others) in combinations(
        [(a, _times(a.segments)) for a in accounts], 2
    ):
        for label in ones.keys() | others.keys():
            first, second = ones.get(label, ()), others.get(label, ())
            differ = [*subtract(first, second), *subtract(second, first)]
            both = intersect(differ, intersect(one.known(label), other.known(label)))
            disputes[label] += [each for each in both if each[1] - each[0] > _ROUNDING_SECONDS]
    disputed = union(stretch for times in disputes.values() for stretch in times)
    if not study.has_segments:
        kept = [each for each in joined.segments if not disputes[each.label]]
        unknown = joined.unknown | {label: WHOLE for label, times in disputes.items() if times}
        return joined._replace(segments=kept, unknown=unknown), disputed
    # What both saw is one segment, which keeps the row of the earlier.
    first_rows = {(s.label, s.start_seconds): s for s in reversed(joined.segments)}
    segments = [
        replace(first_rows[label, segment[0]], start_seconds=start, end_seconds=end)
        for label, segments in _times(joined.segments).items()
        for segment in segments
        for start, end in subtract([segment], disputed)
    ]
    return joined._replace(segments=segments, scored=subtract(joined.scored, disputed)), disputed


def _with_one_label(video: LabelledVideo, accounts: Sequence[_Account]) -> LabelledVideo:
    """Adding two raters' classes together would make the whole data set multi-label."""
    said = {each.segments[0].label: each for each in reversed(accounts) if each.segments}
    if len(said) > 1:
        rows = [
            f"{label!r} in {account.segments[0].origin}"
            for label, account in reversed(said.items())
        ]
        clash = f"the labels clash: {', but '.join(rows)}. Correct one, or choose with --rater"
        return replace(video, fault=clash)
    return _with_labels(video, _joined(accounts)._replace(unknown={}), False)


def _with_labels(video: LabelledVideo, account: _Account, timed: bool) -> LabelledVideo:
    origins = {each.label: each.origin for each in reversed(account.segments)}
    unknown = {name: intersect(times, account.scored) for name, times in account.unknown.items()}
    video = replace(
        video,
        labels=tuple(sorted(origins)),
        unknown=tuple(sorted((name, times) for name, times in unknown.items() if times)),
    )
    if not timed:
        rows = "; ".join(dict.fromkeys(reversed(origins.values())))
        return replace(video, origin=rows or video.origin)
    segments = sorted(account.segments, key=lambda s: (s.start_seconds, s.end_seconds, s.label))
    scored = None if account.scored == WHOLE else account.scored
    return replace(video, segments=tuple(segments), scored=scored)


def _facts(path: Path, recordings: Sequence[Recording], study: Study) -> LabelledVideo:
    values: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        for name, value in recording.columns:
            values[name].add(value)
    varying = dict.fromkeys(name for each in recordings for name in each.varying_columns)
    varying |= dict.fromkeys(name for name, seen in values.items() if len(seen) > 1)
    return LabelledVideo(
        path,
        (),
        split=one_value(recordings, "split", path),
        group=one_value(recordings, "group", path),
        crop=one_value(recordings, "crop", path),
        origin=recordings[0].origin,
        columns=tuple((name, min(seen)) for name, seen in values.items() if name not in varying),
        varying_columns=tuple(varying),
        arena=recordings[0].arena,
        track=recordings[0].track,
        classes=study.classes,
    )


def one_value(rows: Sequence[Any], field: str, video: Path) -> Any:
    """What a video's rows or recordings give as its split, group or crop, where they give any."""
    first, *others = [row for row in rows if getattr(row, field) is not None] or [None]
    value = getattr(first, field, None)
    for row in (row for row in others if getattr(row, field) != value):
        # UCF101 comes with three ways to split the same videos, all in one folder.
        several = row.origin.partition(", ")[0] != first.origin.partition(", ")[0]
        raise InputError(
            f"{row.origin}: {video.name} has the {field} '{getattr(row, field)}', but '{value}' in"
            f" {first.origin}. A video can have only one {field}."
            + " Put the files that belong together in a folder of their own."
            * several
        )
    return value
