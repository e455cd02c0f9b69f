"""Label Studio: JSON and JSON-MIN exports, and one annotation as a webhook sends it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, Field, FiniteFloat

from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import RATER
from vidspan.labels.readers import limits
from vidspan.labels.readers.documents import Items, parse_xml, shaped
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats.controls import Controls
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix, url_path
from vidspan.labels.readers.sheets import column_key
from vidspan.labels.readers.text import PartError

_DEFAULT_FPS = 24.0
_RATE_KEYS = ("fps", "framerate", "videofps", "videoframerate")
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.*)")
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.*))")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


class _Range(BaseModel):
    start: FiniteFloat
    end: FiniteFloat


class _Value(BaseModel):
    ranges: Items[_Range] = Field(default_factory=list)
    timelinelabels: Items[str] = Field(default_factory=list)
    start: Any = None
    end: Any = None
    labels: Items[str] = Field(default_factory=list)
    choices: Items[str] = Field(default_factory=list)


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = Field(default_factory=_Value)


class _Annotation(BaseModel):
    result: Items[_Result] = Field(default_factory=list)
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None
    completed_by: Any = None

    @property
    def rater(self) -> str:
        who = self.completed_by
        return str((who.get("email") or who.get("id") if isinstance(who, dict) else who) or "")


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: Items[_Annotation] = Field(default_factory=list)
    meta: Any = None
    project: Any = None


_Rate: Any = Annotated[FiniteFloat, Field(gt=0)]


def find(file: LabelFile) -> Iterator[Entry] | None:
    document = file.json
    first = document[0] if isinstance(document, list) and document else document
    fits = isinstance(first, dict) and (
        {"annotation", "task"} <= first.keys()
        or {"annotations", "data"} <= first.keys()
        or (isinstance(document, list) and any("annotation_id" in _keys(t) for t in document))
    )
    return _read(file) if fits else None


def _keys(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _read(file: LabelFile) -> Iterator[Entry]:
    annotated: dict[Path, list[tuple[str, _Task, _Annotation]]] = defaultdict(list)
    for where, task in _tasks(file):
        done = [one for one in task.annotations if not one.was_cancelled]
        if not done:
            file.note("Left out, a task that was skipped or not annotated", where)
            continue
        with file.or_left_out():
            path = file.find_video(where, *_names(task.data, where), moved=True)
            annotated[path] += [(where, task, annotation) for annotation in done]

    controls = Controls(file, "control")
    for path, versions in annotated.items():
        versions.sort(key=lambda one: (one[2].ground_truth, one[2].updated_at or ""))
        standing = versions[-1:] if versions[-1][2].ground_truth else versions
        latest = {version[2].rater: version for version in standing}
        if len(latest) < len(versions):
            text = "Of several annotations, the ground truth or each rater's latest is read"
            file.note(text, versions[0][0])
        for rater, (where, task, annotation) in latest.items():
            columns = ((RATER, rater),) if rater and len(latest) > 1 else ()
            controls.add_video(path, where, columns)
            timed = any(result.value.ranges for result in annotation.result)
            fps = _fps(file, task, where) if timed else _DEFAULT_FPS
            for number, result in enumerate(annotation.result, 1):
                region = f"{where}, region {number}"
                with file.or_left_out():
                    if not (found := _labels(result.value, fps, region)):
                        file.note("Left out, neither a labelled time nor a choice", region)
                    for label, stretch in found:
                        entry = Entry(path, region, label.strip(), stretch, bool(stretch))
                        controls.add(result.from_name, replace(entry, columns=columns))
    yield from controls.chosen()


def _tasks(file: LabelFile) -> Iterator[tuple[str, _Task]]:
    items = file.json if isinstance(file.json, list) else [file.json]
    # JSON-MIN spells a choice as it does a text of the task's own, such as a file's group.
    has_regions = any(_is_regions(value) for item in items for value in _keys(item).values())
    for number, item in enumerate(map(_keys, items), 1):
        where = f"{file.name}, task {item.get('id', number)}"
        if {"annotation", "task"} <= item.keys():
            around = {"annotations": [item["annotation"]], "project": item.get("project")}
            item = _keys(item["task"]) | around
        elif "annotations" not in item:
            item = _from_minimal(item, texts_are_choices=not has_regions)
        with file.or_left_out():
            yield where, shaped(_Task, item, where)


def _is_regions(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(region, dict) for region in value)


def _from_minimal(item: dict[str, Any], *, texts_are_choices: bool) -> dict[str, Any]:
    """A row of JSON-MIN, which has a key for each control, as a task of the full export."""
    results = []
    for name, value in item.items():
        if isinstance(value, str) and texts_are_choices and name not in _BOOKKEEPING:
            value = None if has_video_suffix(_paths(value)[0]) else {"choices": [value]}
        regions = value if isinstance(value, list) else [value] if "choices" in _keys(value) else []
        results += [{"from_name": name, "value": one} for one in regions if isinstance(one, dict)]
    annotation = {"result": results, "updated_at": item.get("updated_at")}
    annotation["completed_by"] = item.get("annotator")
    return {"data": item, "annotations": [annotation] if item.get("annotation_id") else []}


def _names(data: dict[str, Any], where: str) -> tuple[str, ...]:
    texts = {key: _paths(value) for key, value in data.items() if isinstance(value, str)}
    videos = {names for names in texts.values() if has_video_suffix(names[0])}
    if "video" in texts:
        return texts["video"]
    if len(videos) != 1:
        raise PartError(
            f"{where}: it names {len(videos)} videos. Keep its one under the key 'video'."
        )
    return videos.pop()


def _paths(url: str) -> tuple[str, ...]:
    if local := _LOCAL_FILE.search(url):
        return (unquote(local[1]),)
    if upload := _UPLOAD.search(url):
        # An upload gets a random prefix, which the user's own copy lacks.
        return unquote(upload[1]), unquote(upload[2])
    return (url_path(url),)


def _fps(file: LabelFile, task: _Task, where: str) -> float:
    """The editor counts frames at the project's rate, whatever the video's own."""
    file.frames.used = True
    given = file.options.label_fps and _rate(file.options.label_fps, where)
    try:
        stated = _stated_fps(file, task, where)
    except InputError:
        if not given:
            raise
        stated = None
    if given and stated and abs(given / stated - 1) > 1e-4:
        text = f"--label-fps {given:g} disagrees with Label Studio's rate, and is used as given"
        file.note(text, f"{stated:g} in {where}")
    if not (fps := given or stated):
        raise InputError(
            f"{file.path} counts frames but has no frame rate. Give it with --label-fps: it is"
            " the frameRate of the project's <Video> tag, or 24 if that has none, whatever the"
            " video's own rate."
        )
    return fps


def _stated_fps(file: LabelFile, task: _Task, where: str) -> float | None:
    config, place = _keys(task.project).get("label_config"), f"{file.name}, label_config"
    video = parse_xml(place, config).find(".//Video") if isinstance(config, str) else None
    if video is not None:
        rate = {name.lower(): value for name, value in video.items()}.get("framerate")
        if rate is None:
            return _DEFAULT_FPS
        value = task.data.get(rate[1:]) if rate.startswith("$") else rate
        return _rate(value, f"{place}, frameRate")
    for key, value in (*task.data.items(), *_keys(task.meta).items()):
        if column_key(key) in _RATE_KEYS:
            if not file.options.label_fps:
                file.note(
                    f"Frames are counted at each task's {key!r} (if the project's <Video> tag has"
                    " another frameRate, give that as --label-fps, or 24 if it has none)",
                    f"{value} in {where}",
                )
            return _rate(value, f"{where}, {key}")
    return None


def _rate(value: object, where: str) -> float:
    """The editor takes a number below 1 for the seconds that a frame lasts."""
    rate: float = shaped(_Rate, value, f"{where} (or give --label-fps)")
    return max(rate, 1 / rate)


def _labels(value: _Value, fps: float, where: str) -> list[tuple[str, Stretch | None]]:
    if value.ranges:
        # Frames count from 1, and the last one belongs to the range.
        stretches = [(round((r.start - 1) / fps, 9), round(r.end / fps, 9)) for r in value.ranges]
        names = value.timelinelabels or value.choices
    elif value.start is not None:
        seconds = shaped(_Range, {"start": value.start, "end": value.end}, where)
        stretches, names = [(seconds.start, seconds.end)], value.labels or value.choices
    else:
        return [(label, None) for label in value.choices]
    limits.check_limit(where, len(stretches) * len(names), limits.MAX_ROWS, "rows of labels")
    return [(label, stretch) for stretch in stretches for label in names]
