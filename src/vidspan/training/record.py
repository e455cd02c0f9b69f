"""What a run notes about itself, so that `--resume` continues the same run."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from vidspan.errors import InputError
from vidspan.progress import say
from vidspan.training.data.corpus import Split
from vidspan.training.loop.checkpoint import Checkpoint
from vidspan.training.plan import Plan
from vidspan.training.settings import Settings

FREE = ("device", "precision", "workers", "compile", "int8")
"""These concern speed and not what is learnt, so they may change when a run resumes."""


@dataclass
class Record:
    settings: Settings
    """As the user gave them."""
    sweep: bool = False
    """Whether every span trains to the end, and the shortest good one is kept."""
    folds: int | None = None
    plan: Plan | None = None
    data: str | None = None
    """The corpus's fingerprint."""
    pieces: list[tuple[int, int]] = field(default_factory=list)
    """For each fold that has begun, how many of its training and validation pieces it uses."""
    split: Split | None = None
    """None in format 1, whose split is made again and must give the same fingerprint."""
    warnings: list[str] = field(default_factory=list)
    """Sentences that are stored with the model."""

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)
            say(sentence)

    def write(self, checkpoint: Checkpoint) -> None:
        checkpoint.write_run(_RECORD.dump_python(self, mode="json"))


_RECORD = TypeAdapter(Record)


def read_record(checkpoint: Checkpoint, asked: Record) -> Record:
    """The unfinished run's. Whatever is `asked` for now must agree with it."""
    try:
        record = _RECORD.validate_python(checkpoint.read_run())
        if record.plan is None:
            raise ValueError("it has no plan")
    except ValueError as error:
        raise checkpoint.damaged(error) from None
    if asked.sweep != record.sweep:
        command = "sweep" if record.sweep else "train"
        raise InputError(f"The unfinished run is one of `vidspan {command}`. Resume it with that.")
    if asked.folds not in (None, record.folds):
        raise _differs("folds", record.folds)
    given, used = asked.settings, record.plan.settings
    for name in sorted(given.model_fields_set - set(FREE)):
        if getattr(given, name) not in (getattr(record.settings, name), getattr(used, name)):
            raise _differs(name, record.settings.as_dict().get(name))
    free = {name: getattr(given, name) for name in given.model_fields_set & set(FREE)}
    plan = replace(record.plan, settings=used.model_copy(update=free))
    return replace(record, settings=record.settings.model_copy(update=free), plan=plan)


def _differs(name: str, was: object) -> InputError:
    flag = f"--{name.replace('_', '-')}"
    started = f"without {flag}" if was is None else f"with {flag} {was}"
    return InputError(
        f"The unfinished run was started {started}. "
        "Resume with the same settings or none, or start again with --overwrite."
    )
