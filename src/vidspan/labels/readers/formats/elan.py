"""ELAN's own .eaf files."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from vidspan.errors import InputError
from vidspan.labels.labelled import Columns, Stretch
from vidspan.labels.model import RATER, SUBJECT, Observation, Video
from vidspan.labels.readers.details import from_comment, places_in, with_uncoded
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix, url_path
from vidspan.labels.stretches import shift

LABELS, COMMENTS, VARIABLES = "vidspan labels", "vidspan comments", "vidspan variables of "
"""In a file from `convert`: two types of tier, and the name of each tier's property."""

_MILLISECONDS = re.compile(r"-?[0-9]{1,15}")


def find(file: LabelFile) -> Iterator[Entry] | None:
    if file.xml is not None and file.xml.tag == "ANNOTATION_DOCUMENT":
        return with_uncoded(_read(file.xml, file))
    return None


def _read(root: Element, file: LabelFile) -> Iterator[Entry]:
    commenting, ours = (
        root.findall(f"TIER[@LINGUISTIC_TYPE_REF='{n}']") for n in (COMMENTS, LABELS)
    )
    comments = {
        each.get("ANNOTATION_REF"): from_comment(each.findtext("ANNOTATION_VALUE", ""))
        for tier in commenting
        for each in tier.iterfind("ANNOTATION/*")
    }
    filled = (t for t in root.iterfind("TIER") if t in ours or (len(t) and t not in commenting))
    tiers = {tier.get("TIER_ID", ""): tier for tier in filled}
    chosen = file.choose_tiers(tiers, "tier", merge=len(ours) == len(tiers))
    stated = {each.get("NAME"): each.text or "" for each in root.iterfind("HEADER/PROPERTY")}
    if not chosen:
        file.note("Left out, with nothing on the tiers to read", file.path)
        return
    videos = _videos(root, file)
    views: list[tuple[Callable[..., Entry], float]] = []
    for path, zero in videos:
        view = Observation((Video(path),), same_scene_as=videos[0][0]) if views else None
        views.append((partial(Entry, path, timed=True, observation=view), zero))
        yield views[-1][0](file.name)
    times, people = _times(root, tiers, file.path), _people({n: tiers[n] for n in sorted(chosen)})
    values = root.iterfind("CONTROLLED_VOCABULARY/*")
    file.listed[""] = [(each.findtext("CVE_VALUE") or each.text or "").strip() for each in values]
    for name, tier in (each for each in tiers.items() if each[0] in chosen):
        places, columns = places_in(from_comment(stated.get(VARIABLES + name, "")) or people[name])
        if tier in ours:
            yield views[0][0](f"{file.name}, tier {name}", columns=columns, **places)
        for annotation in tier.iterfind("ANNOTATION/*"):
            key = annotation.get("ANNOTATION_ID", "")
            where = f"{file.name}, tier {name}, annotation {key}"
            if not (label := annotation.findtext("ANNOTATION_VALUE", "").strip()):
                file.note("Left out, an annotation without a value", where)
            elif key not in times:
                file.faults.append(f"{where}: it has no time. Align it in ELAN.")
            else:
                (start, end), cells = times[key], (*columns, *comments.get(key, ()))
                is_point = tier in ours and round(end - start, 3) == 0.001
                for entry, zero in views:
                    (stretch,) = shift([(start, start if is_point else end)], zero)
                    yield entry(where, label, stretch, columns=cells, is_point=is_point, **places)


def _people(tiers: dict[str, Element]) -> dict[str, Columns]:
    """Each tier's participant. Its annotator is a rater only if another scored the same thing."""
    annotators = defaultdict(set)
    for tier in tiers.values():
        for each in tier.iterfind("ANNOTATION/*/ANNOTATION_VALUE"):
            annotators[tier.get("PARTICIPANT"), each.text].add(tier.get("ANNOTATOR"))
    attributes = {SUBJECT: "PARTICIPANT"}
    if any(len(people) > 1 for (_, value), people in annotators.items() if value):
        attributes[RATER] = "ANNOTATOR"
    return {
        name: tuple(
            (c, value) for c, key in attributes.items() if (value := tier.get(key, "").strip())
        )
        for name, tier in tiers.items()
    }


def _videos(root: Element, file: LabelFile) -> list[tuple[Path, float]]:
    """Each linked video, and the time in it at which the annotations' clock starts."""
    videos = []
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        relative = unquote(media.get("RELATIVE_MEDIA_URL", "").removeprefix("file:/"))
        names = tuple(filter(None, (relative, url_path(media.get("MEDIA_URL", "")))))
        if names and (media.get("MIME_TYPE", "").startswith("video") or has_video_suffix(names[0])):
            path = file.find_video(file.name, *names, moved=True)
            videos.append((path, _seconds(media.get("TIME_ORIGIN", "0"), file.path)))
    return videos or [(file.find_video(file.name, file.path.stem), 0.0)]


def _times(root: Element, tiers: dict[str, Element], path: Path) -> dict[str, Stretch]:
    """Each annotation's time. Parts of a parent without times share it evenly, as in ELAN."""
    slots = {
        slot.get("TIME_SLOT_ID", ""): _seconds(value, path)
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
        if (value := slot.get("TIME_VALUE")) is not None
    }
    times: dict[str, Stretch] = {}
    for tier in _parents_first(tiers):
        aligned = {
            one.get("ANNOTATION_ID", ""): (
                one.get("TIME_SLOT_REF1", ""),
                one.get("TIME_SLOT_REF2", ""),
            )
            for one in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        }
        _fill_slots(slots, dict(aligned.values()))
        for key, (first, last) in aligned.items():
            if first in slots and last in slots:
                times[key] = slots[first], slots[last]
        parts = defaultdict(list)
        for one in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
            parts[one.get("ANNOTATION_REF", "")].append(one.get("ANNOTATION_ID", ""))
        for parent, keys in parts.items():
            if parent in times:
                edges = _evenly(*times[parent], len(keys))
                times |= {key: (edges[n], edges[n + 1]) for n, key in enumerate(keys)}
    return times


def _parents_first(tiers: dict[str, Element]) -> list[Element]:
    children = defaultdict(list)
    for name, tier in tiers.items():
        parent = tier.get("PARENT_REF")
        children[parent if parent in tiers else None].append(name)
    order = children.pop(None, [])
    for name in order:
        order += children.pop(name, [])
    return [tiers[name] for name in order]


def _fill_slots(slots: dict[str, float], following: dict[str, str]) -> None:
    for first in [slot for slot in following if slot in slots]:
        chain = [first, following.pop(first)]
        while chain[-1] not in slots and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if chain[-1] in slots:
            edges = _evenly(slots[first], slots[chain[-1]], len(chain) - 1)
            slots.update(zip(chain[1:-1], edges[1:-1], strict=True))


def _evenly(start: float, end: float, parts: int) -> list[float]:
    return [start + (end - start) * n / parts for n in range(parts + 1)]


def _seconds(milliseconds: str, path: Path) -> float:
    if not _MILLISECONDS.fullmatch(milliseconds.strip()):
        raise InputError(f"{path}: {milliseconds[:80]!r} is not a time in milliseconds.")
    return int(milliseconds) / 1000
