"""Writing one video's labels as an ELAN file, in its format 3.0."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vidspan.errors import InputError
from vidspan.files import write_text
from vidspan.labels.labelled import Columns
from vidspan.labels.model import RATERS, Event, cell
from vidspan.labels.readers.details import PLACES, as_comment
from vidspan.labels.readers.entries import read_mark
from vidspan.labels.readers.formats.elan import COMMENTS, LABELS, VARIABLES
from vidspan.labels.writers.table import video_name

_ROOT = {
    "AUTHOR": "",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_elan(
    path: Path, file: Path, video: Path, recordings: Sequence[tuple[Columns, Sequence[Event]]]
) -> None:
    """Write to `path` what will lie at `file`, from each recording's facts and statements."""
    root = Element("ANNOTATION_DOCUMENT", _ROOT, DATE=datetime.now(UTC).isoformat("T", "seconds"))
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    name = video_name(video, file, climb=True)
    media = {"MEDIA_URL": video.as_uri(), "MIME_TYPE": "video/*"}
    media |= {} if Path(name).is_absolute() else {"RELATIVE_MEDIA_URL": quote(f"./{name}")}
    SubElement(header, "MEDIA_DESCRIPTOR", media)
    slots, numbers, titles = SubElement(root, "TIME_ORDER"), count(1), set[str]()

    def annotate(tier: Element, kind: str, value: str, **attributes: str) -> str:
        key = f"a{next(numbers)}"
        annotation = SubElement(SubElement(tier, "ANNOTATION"), kind, attributes, ANNOTATION_ID=key)
        SubElement(annotation, "ANNOTATION_VALUE").text = value
        return key

    def slot(milliseconds: int) -> str:
        key = f"ts{len(slots) + 1}"
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(milliseconds))
        return key

    for facts, events in recordings:
        who = [value for key, value in facts if PLACES.get(key) in ("arena", "track")]
        people = {"PARTICIPANT": cell(facts, "subject"), "ANNOTATOR": cell(facts, *RATERS)}
        for kind, lane in _lanes(events):
            stem = " ".join(filter(None, [*who, *people.values(), kind]))
            names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
            titles.add(title := next(each for each in names if each not in titles))
            SubElement(header, "PROPERTY", NAME=VARIABLES + title).text = as_comment(facts)
            tier = SubElement(root, "TIER", people, TIER_ID=title, LINGUISTIC_TYPE_REF=LABELS)
            notes = Element("TIER", TIER_ID=f"{title} (comment)", PARENT_REF=title)
            notes.set("LINGUISTIC_TYPE_REF", COMMENTS)
            for event in lane:
                start, end = map(slot, _milliseconds(event))
                times = {"TIME_SLOT_REF1": start, "TIME_SLOT_REF2": end}
                key = annotate(tier, "ALIGNABLE_ANNOTATION", event.label, **times)
                if comment := as_comment(event.columns):
                    annotate(notes, "REF_ANNOTATION", comment, ANNOTATION_REF=key)
            root.extend([notes] if len(notes) else [])
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(next(numbers) - 1)
    slots[:] = sorted(slots, key=lambda each: int(each.attrib["TIME_VALUE"]))
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=LABELS, TIME_ALIGNABLE="true")
    tied = {"CONSTRAINTS": "Symbolic_Association", "TIME_ALIGNABLE": "false"}
    SubElement(root, "LINGUISTIC_TYPE", tied, LINGUISTIC_TYPE_ID=COMMENTS)
    SubElement(root, "CONSTRAINT", STEREOTYPE=tied["CONSTRAINTS"], DESCRIPTION="One to one")
    indent(root)
    if found := _NOT_IN_XML.search(text := tostring(root, "unicode")):
        raise InputError(f"The labels of {video.name} hold {found[0]!r}, which ELAN cannot store.")
    write_text(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n')


def _milliseconds(event: Event) -> tuple[int, int]:
    """An annotation cannot be empty, so a point lasts for one."""
    start = round(1000 * event.start_seconds)
    return start, start + 1 if event.is_point else max(round(1000 * event.end_seconds), start + 2)


def _lanes(events: Sequence[Event]) -> Iterator[tuple[str, list[Event]]]:
    """The annotations of a tier cannot overlap, so each goes in the first that has room."""
    for kind in "labels", "scored":
        lanes: list[list[Event]] = [[]]
        for event in sorted(events, key=_milliseconds):
            if bool(read_mark(event.label)) == (kind == "scored"):
                start = _milliseconds(event)[0]
                free = (each for each in lanes if not each or _milliseconds(each[-1])[1] <= start)
                if (lane := next(free, None)) is None:
                    lanes.append(lane := [])
                lane.append(event)
        yield from ((kind, lane) for lane in lanes if lane or kind == "labels")
