"""What a run notes about itself, so that `--resume` continues the same run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from vidspan.errors import InputError
from vidspan.training.checkpoint import Checkpoint
from vidspan.training.corpus import Corpus
from vidspan.training.plan import Plan
from vidspan.training.settings import Settings

FREE = ("device", "precision", "workers")
"""These change how fast a run goes and not what it is, so they may change when it resumes."""

_PLAN = TypeAdapter(Plan)


def make_record(settings: Settings, plan: Plan, corpus: Corpus) -> dict[str, Any]:
    return {
        "settings": settings.as_dict(),
        "plan": _PLAN.dump_python(plan, mode="json"),
        "data": corpus.fingerprint(),
    }


def restore_plan(
    record: Mapping[str, Any], given: Settings, checkpoint: Checkpoint
) -> tuple[Settings, Plan]:
    """The settings and plan of the unfinished run. Any given now must agree with them."""
    try:
        settings, plan = Settings(**record["settings"]), _PLAN.validate_python(record["plan"])
    except (KeyError, TypeError, ValueError) as error:
        raise checkpoint.damaged(error) from None
    for name in sorted(given.model_fields_set - set(FREE)):
        if getattr(given, name) not in (getattr(settings, name), getattr(plan.settings, name)):
            flag, was = f"--{name.replace('_', '-')}", settings.as_dict().get(name)
            started = f"without {flag}" if was is None else f"with {flag} {was}"
            raise InputError(
                f"The unfinished run was started {started}. "
                "Resume with the same settings or none, or start again with --overwrite."
            )
    free = {name: getattr(given, name) for name in given.model_fields_set & set(FREE)}
    plan = replace(plan, settings=plan.settings.model_copy(update=free))
    return settings.model_copy(update=free), plan
