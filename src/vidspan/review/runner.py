"""Runs a study's steps, one at a time, and keeps what each last gave beside its results."""

from __future__ import annotations

import secrets
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vidspan.errors import InputError
from vidspan.files import write_text
from vidspan.outputs import RECORDS
from vidspan.review.jobs import Job
from vidspan.review.labels import id_of
from vidspan.review.moments import spread
from vidspan.review.steps import STEPS, Choices
from vidspan.review.workspace import Workspace

TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
"""Of the files that the page offers."""
_SHOWN_ROWS, _MOST_BOUTS = 200, 200


class _Bout(BaseModel):
    group: str
    label: str
    video: str
    """Named from the study's folder."""
    arena: str | None
    track: str | None
    subject: str | None
    start: float
    end: float


class _Result(BaseModel):
    id: str
    chosen: Choices
    line: str
    fingerprints: dict[str, str]
    files: list[str]
    said: list[str]
    sentences: list[str]
    methods: str | None = None
    tables: dict[str, list[dict[str, Any]]] = {}
    bars: dict[str, tuple[str, str]] = {}
    """The class and the group of each bar of the figure, by its id there."""
    bouts: list[_Bout] = []


class Runner:
    """For any thread."""

    def __init__(self, study: Workspace) -> None:
        self._study, self._lock = study, threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._results: dict[str, _Result] = {}
        for name in STEPS:
            # Without its record, a step only has to be run again.
            with suppress(OSError, ValueError):
                self._results[name] = _Result.model_validate_json(self._record(name).read_bytes())

    @property
    def is_busy(self) -> bool:
        return any(job.is_running for job in [*self._jobs.values()])

    def start(self, name: str, chosen: Choices) -> None:
        study, step = self._study, STEPS[name]

        def finish(job: Job, shown: dict[str, Any]) -> None:
            if step.makes:
                before[step.makes] = study.fingerprints()[step.makes]
            for bout in shown.get("bouts", ()):
                bout["video"] = study.name(Path(bout["video"]))
            for title, rows in [*shown.get("tables", {}).items()]:
                more = f": the first {_SHOWN_ROWS} of {len(rows):,} rows" * (
                    len(rows) > _SHOWN_ROWS
                )
                shown["tables"][title + more] = shown["tables"].pop(title)[:_SHOWN_ROWS]
            outputs = shown.pop("files", call.outputs.values())
            files = [file for output in outputs for file in self._files(output)]
            shown |= {"id": secrets.token_hex(8), "chosen": chosen, "line": call.line()}
            result = _Result(**shown, fingerprints=before, files=files, said=[*job.said])
            write_text(self._record(name), result.model_dump_json())
            self._results[name] = result

        with self._lock:
            if self.is_busy:
                raise InputError("Another step is running. Wait for it, or cancel it.")
            call, needs = step.plan(study, chosen)
            # A file that the user has changed is kept as a backup.
            call = replace(
                call, options=call.options | {"overwrite": True}, read=study.reading(call)
            )
            before = {what: mark for what, mark in study.fingerprints().items() if what in needs}
            self._jobs[name] = Job(call, study.folder, finish)

    def cancel(self) -> None:
        for job in [*self._jobs.values()]:
            job.cancel()

    close = cancel

    def status(self) -> dict[str, dict[str, Any]]:
        """Of each step: its latest job, the id of its result, and why that is out of date."""
        # A job has its result by the time that it is done, so jobs are asked first.
        jobs = {name: job.status() for name, job in [*self._jobs.items()]}
        now = self._study.fingerprints() if self._results else {}
        found, outdated = dict[str, dict[str, Any]](), set[str | None]()
        for name, step in STEPS.items():
            result = self._results.get(name)
            then = result.fingerprints if result else {}
            changed = [what for what, mark in then.items() if now.get(what) != mark]
            behind = [what for what in then if what in outdated and what not in changed]
            outdated |= {step.makes} if changed or behind else set()
            found[name] = {"job": jobs.get(name), "result": result and result.id}
            found[name] |= {"changed": changed, "behind": behind}
        return found

    def result(self, name: str) -> dict[str, Any] | None:
        result = self._results.get(name)
        return result.model_dump(exclude={"bouts", "fingerprints"}) if result else None

    def bouts(self, label: str | None, group: str) -> tuple[int, list[dict[str, Any]]]:
        """How many a bar of the figure has, and an even sample of them."""
        result, folder = self._results.get("summarize"), self._study.folder
        found = [
            b for b in (result.bouts if result else ()) if (b.label, b.group) == (label, group)
        ]
        sample = (found[number] for number in spread(len(found), _MOST_BOUTS))
        return len(found), [b.model_dump() | {"video": id_of(folder / b.video)} for b in sample]

    def file(self, name: str) -> Path:
        """One that a step wrote. No link or damaged record leads out of the results."""
        study = self._study
        if any(name in result.files for result in [*self._results.values()]):
            path = (study.folder / name).resolve()
            is_inside = any(path.is_relative_to(f.resolve()) for f in (study.results, study.tracks))
            if is_inside and path.suffix in TYPES and path.is_file():
                return path
        raise InputError("That file is not among the study's results.")

    def _files(self, output: str) -> list[str]:
        path = self._study.folder / output
        paths = sorted(path.iterdir()) if path.is_dir() else [path]
        return [self._study.name(p) for p in paths if p.suffix in TYPES and p.is_file()]

    def _record(self, name: str) -> Path:
        return self._study.results / RECORDS / f"page-{name}.json"
