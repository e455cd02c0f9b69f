"""`vidspan predict`."""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidspan.cli.common import (
    ColumnsFlag,
    DeviceFlag,
    JsonFlag,
    OneArenaFlag,
    OverwriteFlag,
    PrecisionFlag,
    VideoFpsFlag,
    VideosFlag,
    print_json,
    read_options,
    show,
    show_table,
)

if TYPE_CHECKING:
    from vidspan.inference.answer import Prediction
    from vidspan.inference.predict import PredictResult
    from vidspan.inference.segments import Event

_LABELS_SHOWN = 8


def _table(what: str) -> Any:
    return typer.Option(metavar="FILE.csv", help=f"Write {what}.")


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")],
    videos: Annotated[
        list[Path],
        # One file that may not be read must not stop the others.
        typer.Argument(
            metavar="VIDEO...",
            help="Videos or folders of them, or one recordings table: a column video, and any of "
            "arena, crop, start, end and your own.",
            readable=False,
        ),
    ],
    csv: Annotated[Path | None, _table("each video's label and scores")] = None,
    timeline: Annotated[Path | None, _table("each class's score over time")] = None,
    segments: Annotated[Path | None, _table("when each class is on, as train reads it")] = None,
    summary: Annotated[Path | None, _table("each class's total time, count and onset")] = None,
    bin_seconds: Annotated[
        float | None, typer.Option(metavar="N", help="Divide the summary into bins this long.")
    ] = None,
    subtitles: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write WebVTT subtitles. For one video, also FILE.vtt."),
    ] = None,
    picture: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Draw each timeline. For one video, also FILE.png, .svg or .pdf."
        ),
    ] = None,
    min_seconds: Annotated[
        float | None,
        typer.Option(metavar="N", help="Drop shorter segments. Default: the model's own."),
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
        typer.Option(
            metavar="X,Y,W,H",
            help="Look only at these pixels. Repeat it for several arenas. Default: the model's.",
        ),
    ] = None,
    one_arena: OneArenaFlag = False,
    columns: ColumnsFlag = None,
    folder: VideosFlag = None,
    tier: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The workbook's sheet to read.")
    ] = None,
    follow: Annotated[
        bool,
        typer.Option(
            "--follow", help="Read a video while it is written, and print each start and end."
        ),
    ] = False,
    idle_seconds: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="Stop following once the file has not grown this long. Default: 10, or more "
            "while its recorder is still at work.",
        ),
    ] = None,
    overwrite: OverwriteFlag = False,
    video_fps: VideoFpsFlag = None,
    device: DeviceFlag = None,
    precision: PrecisionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Label videos, and find when each action happens.

    With a file to write, running again reads only the videos that are new or have changed.
    """
    from vidspan.inference.predict import predict
    from vidspan.progress import say

    events = _Events(as_json)
    result = predict(
        model,
        videos,
        csv=csv,
        timeline=timeline,
        segments=segments,
        summary=summary,
        bin_seconds=bin_seconds,
        subtitles=subtitles,
        picture=picture,
        min_seconds=min_seconds,
        exclusive=exclusive,
        crop=crop,
        one_arena=one_arena,
        overwrite=overwrite,
        video_fps=video_fps,
        device=device,
        precision=precision,
        read=read_options(folder, tier, columns=columns),
        follow=follow,
        idle_seconds=idle_seconds,
        on_event=events.show if follow else None,
    )
    if follow:
        events.end()
    if as_json and not follow:
        print_json([_document(answer) for answer in result.predictions])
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
            what = "arenas" if any(answer.arena for answer in result.predictions) else "videos"
            say(f"{count} of {count + len(result.predictions)} {what} failed, as named above.")
        raise typer.Exit(1 if result.predictions else 2)


class _Events:
    """Prints each at once. As JSON they are one list, with a line for each."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._any = as_json, False
        self._video: Path | None = None

    def show(self, event: Event) -> None:
        own = {"arena": event.arena, **event.columns}
        if self._as_json:
            times = {"start": event.start_seconds, "end": event.end_seconds}
            found = {"event": event.kind, "label": event.label, **times, "score": event.score}
            found |= {"unfamiliar": event.unfamiliar, "video": str(event.video)}
            print("," if self._any else "[", json.dumps(found | own))
        else:
            whose = [f"{name} {value}" for name, value in own.items() if value]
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
    own = {"arena": answer.arena, "crop": answer.crop and str(answer.crop), **answer.columns}
    return {"video": answer.video, **own, **{key: getattr(answer, key) for key in keys}}


def _show(result: PredictResult) -> None:
    rows = []
    own = dict.fromkeys(["arena"] if any(answer.arena for answer in result.predictions) else [])
    own |= {name: None for answer in result.predictions for name in answer.columns}
    counts = Counter((video, one.arena) for video, all_ in result.segments.items() for one in all_)
    for answer in result.predictions:
        more = len(answer.labels) - _LABELS_SHOWN
        labels = ", ".join(answer.labels[:_LABELS_SHOWN]) + (
            f" and {more} more" if more > 0 else ""
        )
        found = [counts[answer.video, answer.arena]] if result.segments else []
        mark = ", ".join(word for word in ("unsure", "unfamiliar") if getattr(answer, word))
        cells = [{"arena": answer.arena, **answer.columns}.get(name) or None for name in own]
        score = answer.scores[answer.label]
        rows.append([answer.video, *cells, labels or None, score, *found, mark])
    show_table(["video", *own, "label", "score", *["segments"] * bool(result.segments), ""], rows)
    if count := sum(bool(answer.unfamiliar) for answer in result.predictions):
        show(
            f"\nUnfamiliar: {count} of {len(rows)}. Such a video looks less like the training "
            "videos than the held-out ones did, so its score means little. Check it by eye, or "
            "label some like it and train again."
        )
