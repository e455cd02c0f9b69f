"""The process of a job. It makes one `Call`, and tells the server of its progress and result."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import vidspan
from vidspan import progress
from vidspan.errors import VidspanError
from vidspan.features.decisions import at_home
from vidspan.labels.readers.options import ReadOptions
from vidspan.review.jobs import MARK, RETRAIN, Call
from vidspan.wording import counted

if TYPE_CHECKING:
    from vidspan.inference.predict_result import PredictResult
    from vidspan.study.result import Summary
    from vidspan.study.track import TrackResult
    from vidspan.training.crossval import CrossvalResult


def _of_summary(summary: Summary) -> dict[str, Any]:
    tests = summary.tests
    tables = {"Tests": tests, "Summary": summary, "Movement": summary.movement}
    return {
        "tables": {title: each._rows() for title, each in tables.items() if each},
        "methods": tests and tests.method,
        "bars": summary.bars(),
        "bouts": [*summary.bouts()],
    }


def _of_crossval(result: CrossvalResult) -> dict[str, Any]:
    return {"tables": {"Held-out scores": result._rows()}, "methods": result.methods}


def _of_tracks(result: TrackResult) -> dict[str, Any]:
    files = [file for each in result.files for file in (each.picture, each.file)]
    return {"tables": {"Tracks": [{**row, "file": None} for row in result._rows()]}, "files": files}


def _of_predictions(result: PredictResult) -> dict[str, Any]:
    bouts = counted(sum(map(len, result.segments.values())), "bout")
    found = f", and found {bouts}" * bool(result.segments)
    said = f"It scored {counted(len(result.predictions), 'recording')}{found}."
    return {"sentences": [said, *result._sentences()]}


_SHOWN: dict[str, Callable[[Any], dict[str, Any]]] = {
    "track": _of_tracks,
    "crossval": _of_crossval,
    "predict": _of_predictions,
    "summarize": _of_summary,
}
"""What the page shows of a command's result, besides its sentences and its files."""


def _retrain(table: str, *, out: str, read: ReadOptions, **settings: object) -> None:
    from vidspan.review.refit import refit
    from vidspan.review.table import Table

    labels, renames = Table(Path(table), {}, read, "segments").for_training()
    refit(labels, Path(out), read, renames, **settings)


def _tell(**message: object) -> None:
    print(MARK + json.dumps(message, default=str), flush=True)


def _listen(text: str, share: float | None) -> None:
    if share is None:
        print(progress.printable(text), flush=True)
    else:
        _tell(stage=text, share=share)


def work(call: Call) -> None:
    progress.listener.set(_listen)
    options = {name: value for name, value in call.options.items() if value is not None}
    try:
        function: Any = _retrain if call.command == RETRAIN else getattr(vidspan, call.command)
        # Each training then asks the store for the features that the page has read.
        with at_home(Path.cwd()):
            result = function(
                *call.inputs, **call.outputs, **options, read=ReadOptions(**call.read)
            )
        shown = _SHOWN[call.command](result) if call.command in _SHOWN else {}
        _tell(result={"sentences": result._sentences() if result else []} | shown)
    except (VidspanError, OSError) as error:
        _tell(error=str(error))
    except Exception as error:  # The page shows it.
        _tell(error=f"{type(error).__name__}: {error}. This is a fault in vidspan.")


if __name__ == "__main__":
    work(Call(**json.loads(sys.argv[1])))
