"""`vidspan predict`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidspan.cli.common import (
    DeviceFlag,
    JsonFlag,
    OverwriteFlag,
    PrecisionFlag,
    VideoFpsFlag,
    print_json,
    show,
    show_table,
)

if TYPE_CHECKING:
    from vidspan.inference.answer import Prediction
    from vidspan.workflows.predict import PredictResult

_LABELS_SHOWN = 8


def _table(what: str) -> Any:
    return typer.Option(metavar="FILE.csv", help=f"Write {what}.")


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")],
    videos: Annotated[
        list[Path],
        # One file that may not be read must not stop the others.
        typer.Argument(metavar="VIDEO...", help="Videos, or folders of them.", readable=False),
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
        str | None,
        typer.Option(
            metavar="X,Y,W,H", help="Look only at these pixels. Default: the model's own."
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
    from vidspan.progress import say
    from vidspan.workflows.predict import predict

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
        overwrite=overwrite,
        video_fps=video_fps,
        device=device,
        precision=precision,
    )
    if as_json:
        print_json([_document(answer) for answer in result.predictions])
    elif result.predictions:
        _show(result)
        outputs = csv, timeline, segments, summary, subtitles, picture
        if written := [str(path) for path in outputs if path]:
            show(f"\nResults are in {', '.join(written)}.")
        elif result.segments:
            show("\nTo see when, add --segments FILE.csv or --picture DIR.")
    if result.failed:
        if result.predictions:
            total = len(result.failed) + len(result.predictions)
            say(f"{len(result.failed)} of {total} videos failed, as named above.")
        raise typer.Exit(1 if result.predictions else 2)


def _document(answer: Prediction) -> dict[str, object]:
    keys = "video", "label", "scores", "labels", "unsure", "unfamiliar"
    return {key: getattr(answer, key) for key in keys}


def _show(result: PredictResult) -> None:
    rows = []
    for answer in result.predictions:
        more = len(answer.labels) - _LABELS_SHOWN
        labels = ", ".join(answer.labels[:_LABELS_SHOWN]) + (
            f" and {more} more" if more > 0 else ""
        )
        found = [len(result.segments[answer.video])] if result.segments else []
        mark = ", ".join(word for word in ("unsure", "unfamiliar") if getattr(answer, word))
        rows.append([answer.video, labels or None, answer.scores[answer.label], *found, mark])
    show_table(["video", "label", "score", *(["segments"] if result.segments else []), ""], rows)
    if count := sum(bool(answer.unfamiliar) for answer in result.predictions):
        show(
            f"\nUnfamiliar: {count} of {len(rows)}. Such a video looks less like the training "
            "videos than the held-out ones did, so its score means little. Check it by eye, or "
            "label some like it and train again."
        )
