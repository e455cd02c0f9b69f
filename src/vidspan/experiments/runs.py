"""What was asked of an experiment, and its runs, which are kept so that it can continue."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil
import torch

from vidspan.engines.devices import pick_device
from vidspan.experiments.hardware import describe_hardware
from vidspan.experiments.workers import side_by_side
from vidspan.files import write_json
from vidspan.labels.labelled import LabelledVideo
from vidspan.outputs import ResultFile
from vidspan.progress import say

T = TypeVar("T")

PLAIN: dict[str, Any] = {"augment": [], "label_smoothing": 0, "balance": False}
"""Turns off those of our training's defaults that neither paper has."""
_PROCESS_BYTES = 1_500_000_000


@dataclass(frozen=True)
class Request:
    name: str
    out: Path
    scale: Literal["quick", "default", "full"] = "default"
    data: Path | None = None
    layout: str = "default"
    """Of the BagNets."""
    seeds: tuple[int, ...] = (0,)
    """Every training is done once with each."""
    device: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Training settings that take the place of the recipe's, in the form of a TOML file."""
    overwrite: bool = False
    """Whether files in `out` that no experiment wrote give way."""

    def recipe(self, **settings: Any) -> dict[str, Any]:
        """The settings of one training: these, with the user's over them."""
        for given, other in ("time", "epochs"), ("epochs", "time"):
            if given in self.overrides:
                settings.pop(other, None)
        return settings | dict(self.overrides)


def digest(settings: object) -> str:
    """A short name for anything that JSON can hold."""
    text = json.dumps(settings, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def identity_of(videos: Sequence[LabelledVideo]) -> str:
    """Changes when a download is completed or relabelled, but not when it is moved."""

    def facts(video: LabelledVideo) -> object:
        size = video.path.stat().st_size if video.path.is_file() else None
        segments = [(s.start_seconds, s.end_seconds, s.label) for s in video.segments or ()]
        return video.name, size, video.labels, segments, video.split, video.group, str(video.crop)

    return digest([*map(facts, videos)])


class Runs:
    """A run's folder is named after its settings, so other settings never get its result."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.records: list[dict[str, Any]] = []
        """The `folder`, `settings`, `hardware` and `result` of every run asked for so far."""

    @property
    def processes(self) -> int:
        """How many scaled-down runs go at a time: one for each of PyTorch's threads, on a CPU."""
        if self.request.scale == "full" or pick_device(self.request.device).type != "cpu":
            return 1
        room = psutil.virtual_memory().available // _PROCESS_BYTES
        return max(min(torch.get_num_threads(), room), 1)

    def with_seeds(self, jobs: Mapping[str, Callable[[int], T]]) -> dict[str, list[T]]:
        """Each job's result for every seed, several at a time. No two may ask for the same run."""
        noted = {
            f"{name}-seed{seed}": partial(self._with_records, partial(job, seed))
            for seed in self.request.seeds
            for name, job in jobs.items()
        }
        results: dict[str, list[T]] = {name: [] for name in jobs}
        done = side_by_side(noted, self.processes).values()
        for name, (result, records) in zip(cycle(jobs), done):
            results[name].append(result)
            self.records += [record for record in records if record not in self.records]
        return results

    def _with_records(self, job: Callable[[], T]) -> tuple[T, list[dict[str, Any]]]:
        """Another process notes them in its own copy of this object, which the job shares."""
        return job(), self.records

    def once(
        self, name: str, settings: Mapping[str, Any], work: Callable[[Path], dict[str, Any]]
    ) -> dict[str, Any]:
        """`work(folder)`, or what it returned before. `settings` is all that it depends on."""
        folder = self._folder(name, settings)
        record = _read(folder / "run.json")
        if record is None:
            file = ResultFile(folder / "run.json", self.request.overwrite, kind="reproduce")
            say(f"Running {name}")
            record = {
                "folder": folder.relative_to(self.request.out).as_posix(),
                "settings": json.loads(json.dumps(dict(settings), default=os.fspath)),
                "result": work(folder),
                "hardware": describe_hardware(self.request.device),
            }
            file.write(partial(write_json, document=record))
        elif record not in self.records:
            say(f"Keeping the finished run {name}")
        if record not in self.records:
            self.records.append(record)
        return record["result"]

    def train(
        self,
        name: str,
        recipe: Mapping[str, Any],
        *,
        data: object,
        videos: Callable[[], Sequence[LabelledVideo]],
    ) -> Path:
        """The folder of a model trained as `vidspan train` does it, resumed if it was cut short.

        `data` identifies the videos, in JSON. `videos` is called only if there is work to do.
        """
        from vidspan.training.train import train

        def work(folder: Path) -> dict[str, Any]:
            done = train(
                videos(),
                folder / "model",
                resume=True,
                **{"device": self.request.device, "int8": False, **recipe},
            )
            return {"seconds": round(done.seconds, 1)}

        name += f"-seed{recipe.get('seed', 0)}"
        settings = {"data": data, "training": dict(recipe)}
        self.once(name, settings, work)
        return self._folder(name, settings) / "model"

    def test(
        self, model: Path, name: str, work: Callable[[], dict[str, Any]], **protocol: Any
    ) -> dict[str, Any]:
        """`once`, for scores of a model from `train`. `protocol` tells one test from another."""
        trained = model.parent.name
        return self.once(f"{trained}/{name}", {"model": trained, **protocol}, lambda _: work())

    def _folder(self, name: str, settings: Mapping[str, Any]) -> Path:
        return self.request.out / "runs" / f"{name}-{digest(dict(settings))}"


def _read(path: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError):
        record = json.loads(path.read_text(encoding="utf-8"))
        if isinstance(record, dict) and isinstance(record.get("result"), dict):
            return record
    return None
