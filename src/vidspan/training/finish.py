"""From a trained fold to a model folder: choose the span, join the paths, calibrate, write."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from vidspan.engines.loading import write_model
from vidspan.files import write_text
from vidspan.geometry import Span
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.outputs import Resembles, ResultFolder, begins_with, drawn_beside
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import calibrate
from vidspan.training.data.corpus import Corpus
from vidspan.training.fold import Fold, Outcome
from vidspan.training.loop.curves import Point, draw_curves, write_curves
from vidspan.training.loop.validation import examples
from vidspan.training.paths.probe import one_frame_thinning
from vidspan.training.paths.weighting import add_appearance
from vidspan.training.quantisation import try_int8
from vidspan.training.record import FREE, Record
from vidspan.training.settings import to_toml
from vidspan.training.spans.comparison import Comparison, Trial
from vidspan.training.spans.verdict import best_span, describe, shortest_sufficient


def _is_settings(path: Path) -> bool:
    """A user's own file names a few settings, and a run's names all."""
    always = {"seed", "validation", "optimizer", "lr", "schedule", "warmup", "patience", "balance"}
    return tomllib.loads(path.read_text(encoding="utf-8")).keys() >= always


_IS_CURVES = begins_with(f"{','.join(Point._fields)}\n")
RUN_FILES: dict[str, Resembles] = {
    "settings.toml": _is_settings,
    "curves.csv": _IS_CURVES,
    "curves.png": drawn_beside("curves.csv", _IS_CURVES),
}
"""What a run writes beside the model."""


def finish(
    fold: Fold,
    trials: Mapping[Span, Trial],
    encoder: DinoV2Small | None,
    record: Record,
    corpus: Corpus,
    files: ResultFolder,
) -> tuple[Span, dict[str, Any]]:
    """Returns the span and the record. `trials` are every fold's, where spans are compared."""
    job, state, task = fold.job, fold.state, fold.job.task
    out = files.folder
    facts: dict[str, Any] = {}
    span = job.candidates.lead.span
    if trials:
        comparison, shortest = Comparison(trials, task), record.sweep
        running = [job.candidates.nets[name].span for name in state.running]
        span = shortest_sufficient(comparison) if shortest else best_span(comparison, running)
        facts["sweep"] = describe(comparison, span, state.tracks, job.plan, task, shortest=shortest)
        if not shortest:
            say(" ".join([facts["sweep"]["sentences"][0], *facts["sweep"]["caveats"][:1]]))
    outcome, spec = fold.outcomes[span], job.spec
    net, track = outcome.net, state.tracks[outcome.net.name]
    if outcome.weights and encoder:
        spec = _with_encoder(fold, outcome, encoder, record)
        facts["path_weights"] = dict(zip(("motion", "appearance"), outcome.weights, strict=True))
    elif fold.stills:
        say("Single frames add little to motion, so the model leaves out their encoder.")
    spec = calibrate(spec, net, task, outcome.scored)
    if trial := try_int8(fold, outcome, encoder):
        spec, facts["int8"] = replace(spec, int8=trial["held"]), trial
    elif job.plan.settings.int8:
        say("int8 was not tried: it needs OpenVINO, validation videos, and a costly network.")
    if outcome.scored:
        facts |= {"metric": task.metric, "score": task.score(*examples(outcome.scored, net, task))}

    used = {name: value for name, value in job.plan.settings.as_dict().items() if name not in FREE}
    if len(fold.outcomes) > 1:
        del used["model"]
        used = {"span": "auto", **used}
    files.write("curves.csv", lambda path: write_curves(path, track.points))
    files.write("curves.png", lambda p: draw_curves(p, track.points, task.metric, track.best_step))
    files.write("settings.toml", lambda path: write_text(path, to_toml(used)))
    facts |= {
        "vidspan": version("vidspan"),
        "settings": used,
        "videos": {"train": len(corpus.training), "val": len(corpus.validation)},
        "steps": state.step,
        "kept_step": track.best_step,
        "seconds": round(job.budget.spent, 1),
        "failed": {str(path): why for path, why in (corpus.failed | job.frames.failed).items()},
        "warnings": record.warnings,
    }
    if state.diverged:
        facts["diverged"] = fold.divergence(f"and the best model until then is in {out}")
    spec = replace(spec, training=facts)
    write_model(out, net, spec)
    if (out / "evaluation").exists():
        say(f"{out / 'evaluation'} describes the model that was replaced. Evaluate again.")
    return net.span, facts


def _with_encoder(fold: Fold, outcome: Outcome, encoder: DinoV2Small, record: Record) -> ModelSpec:
    job, sampler = fold.job, fold.job.spec.sampler
    assert fold.stills and outcome.weights and job.plan.encoder_view
    add_appearance(job, outcome.net, fold.stills, encoder, outcome.weights)
    say("Motion counts {:.2f} and appearance {:.2f}.".format(*outcome.weights))
    chosen = record.settings.fps is None and record.settings.init is None
    if outcome.net.span == 1 and sampler.kind == "consecutive" and sampler.fps and chosen:
        sampler = replace(sampler, fps=sampler.fps / one_frame_thinning(job.task))
        say(f"It encodes every frame that it reads, so it will read {sampler.fps:.2g} a second.")
    return replace(job.spec, view=job.plan.encoder_view, sampler=sampler)
