"""What a finished run says about itself, and the files that it writes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from typing import Any

from vidspan import __version__
from vidspan.engines.loading import write_model
from vidspan.evaluation.intervals import FEW_GROUPS_NOTE
from vidspan.files import write_text
from vidspan.models.base import VideoNet
from vidspan.outputs import ResultFolder
from vidspan.progress import say
from vidspan.store.records import CurvePoint, Estimate
from vidspan.store.spec import ModelSpec
from vidspan.training.data.corpus import Corpus
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.estimate import measure_held_out, path_scores
from vidspan.training.loop.curves import curves_figure, write_curves
from vidspan.training.loop.history import History
from vidspan.training.loop.rounds import Round
from vidspan.training.record import FREE, Record
from vidspan.training.scores import examples, learnable
from vidspan.training.selection import Selection
from vidspan.training.settings import Settings, to_toml
from vidspan.training.start import Start

RUN_FILES = ("settings.toml", "curves.csv", "curves.png")
"""What a run writes beside the model."""


REGARD_SENTENCES = {
    name: f"Going by held-out videos, the encoder looks at {what}."
    for name, what in (
        ("subject", "the subject alone"),
        ("both", "both the subject and the whole picture"),
        ("picture", "the whole picture"),
    )
}


def augmentation_sentence(added: Collection[str]) -> str:
    mirrored = "also learns from" if "flip" in added else "does not learn from"
    turned = "also learns from" if "rotate" in added else "does not learn from"
    return f"Going by held-out videos, it {mirrored} mirrored pictures, and {turned} rotated ones."


def order_sentence(score: float, without: float) -> str:
    return (
        "The model also knows how long bouts last and what usually follows what, which raises the "
        f"held-out score from {without:.3f} to {score:.3f}. If that order may change, as between "
        "the conditions of an experiment, train with --span 33 or less."
    )


def held_out_sentence(corpus: Corpus, rounds: Sequence[Sequence[int]]) -> str:
    if len(rounds) > 1 or len(corpus.folds) == 1:
        return corpus.sentence
    if len(rounds[0]) == 1:
        return corpus.last_sentence
    held = {video.key for number in rounds[0] for video in corpus.folds[number][1]}
    units = len({corpus.families[key] for key in held})
    whole = f", in {units} whole {corpus.held_out}" * (corpus.held_out in ("groups", "scenes"))
    return f"Held out {len(held)} of {len(corpus.everything)} videos{whole}."


def held_out_facts(
    selection: Selection,
    curve: Sequence[CurvePoint],
    spec: ModelSpec,
    folds: Folds,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    scored, facts = selection.unselected, dict[str, Any]()
    if paths := path_scores(selection, folds):
        facts["paths"] = [*map(asdict, paths)]
    if selection.weights.order:
        sides = {"score": selection.scored, "without": selection.unordered}
        facts["order"] = {k: folds.task.score(*examples(v, folds.task)) for k, v in sides.items()}
    if curve:
        facts["learning_curve"] = [*map(asdict, curve)]
    if not scored or (found := measure_held_out(scored, spec, folds)) is None:
        return facts
    if unseen := set(scored).difference(learnable(scored)):
        names = sorted({label for each in unseen for label in each.section.labels})
        warn(
            f"The score leaves out {len({each.section.video.key for each in unseen})} videos of "
            f"{', '.join(names)}, since no example of their class was left to learn from while "
            "they were held out. Record those classes with other subjects or in other places."
        )
    if not folds.task.multi_label and len({each.section.labels for each in scored}) == 1:
        warn("Cannot tell whether anything was learned: the held-out videos are all of one class.")
    elif not found.above_chance_here:
        warn(
            f"Cannot tell whether anything was learned: the held-out score of {found.score:.3f} "
            f"({found.low:.2f} to {found.high:.2f}) is not measurably above the {found.chance:.3f} "
            "of guessing. Give it more labelled videos or a longer --time."
        )
    elif not found.above_chance:
        warn(FEW_GROUPS_NOTE)
    estimate = Estimate(found.score, found.low, found.high, folds.corpus.held_out)
    return facts | {"metric": folds.task.metric, "score": found.score, "estimate": asdict(estimate)}


def run_facts(
    record: Record,
    start: Start,
    folds: Folds,
    frames: Frames,
    last: Round,
    net: VideoNet,
    seconds: float,
) -> dict[str, Any]:
    assert record.plan
    corpus, chosen = folds.corpus, record.plan.as_settings() | {"pretrained": start.pretrained}
    chosen |= {"span": "auto", "model": None} if len(last.nets) > 1 else {"span": None}
    used = Settings.model_validate(record.settings.model_dump() | chosen).as_dict()
    sides = [corpus.everything, corpus.everything]
    if record.rounds and not record.on_everything:
        sections = folds.training(record.rounds[-1]), folds.held(record.rounds[-1])
        sides = [[each.video for each in own] for own in sections]
    learnt, held = ({video.key for video in side} for side in sides)
    return {
        "vidspan": __version__,
        "settings": {name: value for name, value in used.items() if name not in FREE},
        "videos": {"train": len(learnt), "val": len(held)},
        "steps": last.state.step,
        "kept_step": last.state.tracks[net.name].best_step,
        "seconds": round(seconds, 1),
        "failed": {str(key): why for key, why in (*corpus.failed.items(), *frames.failed.items())},
        "warnings": record.warnings,
    }


def save(
    files: ResultFolder, net: VideoNet, spec: ModelSpec, history: History, metric: str
) -> None:
    out, points = files.folder, history.points
    curve = spec.training.learning_curve
    files.write("curves.csv", lambda path: write_curves(path, points))
    files.write("curves.png", curves_figure(points, metric, history.best_step, curve).savefig)
    files.write("settings.toml", lambda path: write_text(path, to_toml(spec.training.settings)))
    write_model(out, net, spec)
    if (out / "evaluation").exists():
        say(f"{out / 'evaluation'} describes the model that was replaced. Evaluate again.")
