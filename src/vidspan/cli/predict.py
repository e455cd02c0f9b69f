"""`vidspan predict`."""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table, switch
from vidspan.cli.train import TracksFlag
from vidspan.wording import some_names

if TYPE_CHECKING:
    from vidspan.inference.answer import Prediction
    from vidspan.inference.predict import PredictResult
    from vidspan.inference.segments import Event

_LABELS_SHOWN = 8
SubjectsFlag = Annotated[
    int | None, option("N", "How many subjects to track. Default: as in training.")
]


def _table(what: str) -> Any:
    return option("FILE.csv", f"Write {what}.")


@common.reads_labels("columns", "videos", "tier", "video_fps", tier="The workbook's sheet to read.")
def command(
    model: common.ModelArgument,
    videos: Annotated[
        list[Path],
        # One file that may not be read must not stop the others.
        typer.Argument(
            metavar="VIDEO...",
            help="Videos or folders of them, or one recordings table: a column video, and any of "
            "arena, track, crop, start, end and your own.",
            readable=False,
        ),
    ],
    csv: Annotated[Path | None, _table("each video's label and scores")] = None,
    timeline: Annotated[Path | None, _table("each class's score over time")] = None,
    segments: Annotated[Path | None, _table("when each class is on, as train reads it")] = None,
    summary: Annotated[Path | None, _table("each class's total time, count and onset")] = None,
    bin_seconds: Annotated[
        float | None, option("N", "Divide the summary into bins this long.")
    ] = None,
    subtitles: Annotated[
        Path | None, option("DIR", "Write WebVTT subtitles. For one video, also FILE.vtt.")
    ] = None,
    picture: Annotated[
        Path | None,
        option("DIR", "Draw each timeline. For one video, also FILE.png, .svg or .pdf."),
    ] = None,
    threshold: Annotated[
        float | None, option("P", "A class is on from this score. Default: the model's own.")
    ] = None,
    smooth: Annotated[
        float | None, option("SECONDS", "Average scores over this long. Default: the model's own.")
    ] = None,
    min_seconds: Annotated[
        float | None, option("N", "Drop shorter segments. Default: the model's own.")
    ] = None,
    exclusive: Annotated[
        bool | None,
        typer.Option(
            "--exclusive/--no-exclusive",
            help="Allow only one class at a time. Default: the model's own.",
            show_default=False,
        ),
    ] = None,
    crop: Annotated[
        list[str] | None,
        option(
            "X,Y,W,H",
            "Look only at these pixels. Repeat it for several arenas. Default: the model's.",
        ),
    ] = None,
    one_arena: common.OneArenaFlag = False,
    tracks: TracksFlag = None,
    subjects: SubjectsFlag = None,
    *,
    read: common.Reading,
    shard: Annotated[
        str | None, option("I/N", "Take the I-th of N parts of about equal length, from 1.")
    ] = None,
    follow: Annotated[
        bool, switch("--follow", "Read a video while it is written, and print each start and end.")
    ] = False,
    idle_seconds: Annotated[
        float | None,
        option(
            "N",
            "Stop following once the file has not grown this long. Default: 10, or more "
            "while its recorder is still at work.",
        ),
    ] = None,
    overwrite: common.OverwriteFlag = False,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Label videos, and find when each action happens.

    With a file to write, running again reads only the videos that are new or have changed.
    """
    flags, events = common.keywords(locals()), _Events(as_json)
    result = vidspan.predict(**flags, on_event=events.show if follow else None)
    if follow:
        events.end()
    if as_json and not follow:
        common.print_json([_document(answer) for answer in result.predictions])
    elif result.predictions and not as_json:
        _show(result)
        outputs = csv, timeline, segments, summary, subtitles, picture
        if written := [str(path) for path in outputs if path]:
            show(f"\nResults are in {', '.join(written)}.")
        elif result.segments and not follow:
            show("\nTo see when, add --segments FILE.csv or --picture DIR.")
    if result.failed:
        if result.predictions and not follow:
            count = sum(len(lines.splitlines()) for lines in result.failed.values())
            common.say(f"{count} of {count + len(result.predictions)} failed, as named above.")
        raise typer.Exit(1 if result.predictions or shard else 2)


class _Events:
    """Prints each at once. As JSON they are one list, with a line for each."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._any = as_json, False
        self._video: Path | None = None

    def show(self, event: Event) -> None:
        user_columns = {"arena": event.arena, "track": event.track, **event.columns}
        if self._as_json:
            times = {"start": event.start_seconds, "end": event.end_seconds}
            found = {"event": event.kind, "label": event.label, **times, "score": event.score}
            found |= {"unfamiliar": event.unfamiliar, "video": str(event.video)}
            print("," if self._any else "[", json.dumps(found | user_columns))
        else:
            whose = [f"{name} {value}" for name, value in user_columns.items() if value]
            whose += ["unfamiliar"] * bool(event.unfamiliar)
            if self._video not in (None, event.video):
                show(f"{event.video}:")
            self._video = event.video
            show("  ".join([f"{event.seconds:9.3f} s", f"{event.kind:5}", event.label, *whose]))
        self._any = True
        sys.stdout.flush()

    def end(self) -> None:
        if self._as_json or self._any:
            print(("]" if self._any else "[]") if self._as_json else "")


def _document(answer: Prediction) -> dict[str, object]:
    keys = "label", "scores", "labels", "unsure", "unfamiliar"
    place = {"video": answer.video, **answer.facts, "crop": answer.crop and str(answer.crop)}
    return place | {key: getattr(answer, key) for key in keys}


def _show(result: PredictResult) -> None:
    rows, answers = [], result.predictions
    facts = {name: None for answer in answers for name, value in answer.facts.items() if value}
    counts = Counter(
        (v, one.arena, one.track) for v, all_ in result.segments.items() for one in all_
    )
    for answer in answers:
        labels = some_names(answer.labels, _LABELS_SHOWN)
        found = [counts[answer.video, answer.arena, answer.track]] if result.segments else []
        mark = ", ".join(word for word in ("unsure", "unfamiliar") if getattr(answer, word))
        cells = [answer.facts.get(name) or None for name in facts]
        score = answer.scores[answer.label]
        rows.append([answer.video, *cells, labels or None, score, *found, mark])
    show_table(["video", *facts, "label", "score", *["segments"] * bool(result.segments), ""], rows)
    if count := sum(bool(answer.unfamiliar) for answer in result.predictions):
        show(
            f"\nUnfamiliar: {count} of {len(rows)}. Such a video looks less like the training "
            "videos than the held-out ones did, so its score means little. Check it by eye, or "
            "label some like it and train again."
        )
