"""What a run notes about itself, so that `--resume` continues the same run."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import TypeAdapter

from vidspan.errors import InputError
from vidspan.geometry import Span
from vidspan.progress import say
from vidspan.store.folder import read_folder
from vidspan.training.data.corpus import Corpus, Split
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.migration import migrated
from vidspan.training.plan import Plan
from vidspan.training.settings import Settings

FREE = ("device", "precision", "workers", "compile", "int8", "tracks")
"""These concern speed or where files lie, so they may change when a run resumes."""


@dataclass
class Record:
    settings: Settings
    """What the user asked for."""
    command: Literal["train", "sweep", "crossval"] = "train"
    by: str | None = None
    """The column whose values are held out in turn."""
    every_split: bool = False
    """Whether a test split is used like the rest."""
    plan: Plan | None = None
    data: str | None = None
    """The corpus's fingerprint."""
    split: Split | None = None
    """None in format 1, which did not record it."""
    network_spans: tuple[Span, ...] = (1, 9, 17, 33, "video")
    """Those of the networks that train side by side, if the span is open."""
    rounds: list[list[int]] | None = None
    """The folds that each round holds out. There are none where no network trains."""
    on_everything: bool = False
    """Whether a last round follows, which holds out nothing."""
    sections: list[tuple[int, int]] = field(default_factory=list)
    """For each round that has begun, how many of its training and held-out sections it uses."""
    warnings: list[str] = field(default_factory=list)
    """Sentences that are stored with the model."""


_RECORD = TypeAdapter(Record)


@dataclass(frozen=True)
class Journal:
    """A record, and the checkpoint that keeps it."""

    record: Record
    checkpoint: Checkpoint

    def warn(self, sentence: str) -> None:
        if sentence not in self.record.warnings:
            self.record.warnings.append(sentence)
            say(sentence)

    def begin(self, plan: Plan, corpus: Corpus) -> None:
        """From here on, the run can be resumed."""
        record = self.record
        if record.plan is None:
            self.checkpoint.begin()
        record.plan, record.data, record.split = plan, corpus.fingerprint, corpus.split
        self.save()

    def save(self) -> None:
        self.checkpoint.write_run(_RECORD.dump_python(self.record, mode="json"))


def read_record(checkpoint: Checkpoint, asked: Record) -> Record:
    """The unfinished run's. Whatever is `asked` for now must agree with it."""
    stored = checkpoint.read_run()
    try:
        record = _RECORD.validate_python(migrated(stored))
        if record.plan is None:
            raise ValueError("it has no plan")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise checkpoint.damaged(error) from None
    if asked.command != record.command:
        raise InputError(
            f"The unfinished run is one of `vidspan {record.command}`. Resume it with that."
        )
    if asked.by not in (None, record.by):
        raise _differs("by", record.by)
    if asked.every_split and not record.every_split:
        raise _differs("all", None)
    given, used = asked.settings, record.plan.as_settings()
    for name in sorted(given.model_fields_set - set(FREE)):
        if getattr(given, name) not in (getattr(record.settings, name), used.get(name)):
            raise _differs(name, record.settings.as_dict().get(name))
    free = {name: getattr(given, name) for name in given.model_fields_set & set(FREE)}
    return replace(record, settings=record.settings.model_copy(update=free))


def video_fps(record: Record, given: float | None) -> float | None:
    """A resumed run keeps its `--video-fps`, and one with `--init` takes the earlier model's."""
    if record.plan is None:
        init = record.settings.init
        return given or (read_folder(init).description.spec.view.video_fps if init else None)
    if (used := record.plan.view.video_fps) and given not in (None, used):
        raise _differs("video_fps", used)
    return given or used


def _differs(name: str, was: object) -> InputError:
    flag = f"--{name.replace('_', '-')}"
    started = f"without {flag}" if was is None else f"with {flag} {was}"
    return InputError(
        f"The unfinished run was started {started}. "
        "Resume with the same settings or none, or start again with --overwrite."
    )
