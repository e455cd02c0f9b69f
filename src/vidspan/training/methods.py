"""A cross-validation in words, for the methods section of a paper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from vidspan import __version__
from vidspan.evaluation.report import METRIC_NAMES, Evaluation
from vidspan.labels.labelled import amount_of, has_segments
from vidspan.labels.stretches import total_seconds, union
from vidspan.models.table import PARTS
from vidspan.training.data.sections import Section
from vidspan.training.saving import Trained, learnt_from
from vidspan.wording import listed

_ORDER = (
    "A hidden Markov model, whose transitions were counted in the training labels, smoothed the "
    "scores over time."
)


def methods_paragraph(trained: Trained, result: Evaluation) -> str:
    unit = result.by or "video"
    spec, corpus, rounds = trained.spec, trained.fit.folds.corpus, trained.fit.folds.count
    held, settings = [each.section for each in trained.fit.held_out], spec.training.settings
    count = len({corpus.families[each.video.key] for each in held})
    labels = "the start and end of each bout" if spec.from_segments else "whole videos"
    scheme = f"leave-one-{unit}-out cross-validation ({rounds} folds)"
    if corpus.held_out == "stretches":
        scheme = f"{rounds}-fold cross-validation over stretches of the same recordings"
    elif rounds != count:
        scheme = f"{rounds}-fold cross-validation that kept each {unit} (n = {count}) in one fold"
    # A video that turned out to be damaged counts only if some of it was scored.
    failed = spec.training.failed.keys() - {str(each.video.path) for each in held}
    learnt = learnt_from(trained.fit, trained.record)
    learnt = [each for each in learnt if str(each.video.path) not in failed]
    used = _amount([*learnt, *held])
    sentences = [
        f"Videos were classified with vidspan {__version__} into {len(spec.classes)} classes, "
        f"from labels of {labels} in {used}.",
        _model(trained),
        f"Performance was estimated by {scheme}, with seed {settings['seed']}.",
        "Scenes were found by clustering the videos' pictures." * (corpus.held_out == "scenes"),
        _ORDER * bool(trained.spec.order),
        _choices(trained),
    ]
    text = f"Over the held-out predictions of {_amount(held)}, {METRIC_NAMES[result.metric]} was"
    interval = f"{result.interval}, from a bootstrap; " if result.interval else ""
    sentences.append(f"{text} {result.score:.3f} ({interval}chance {result.chance:.3f}).")
    if steps := result.steps:
        f1, overlaps = listed([f"{each:.3f}" for each in steps.f1.values()]), listed([*steps.f1])
        sentences.append(
            f"The edit score was {steps.edit:.3f}, and segmental F1 was {f1} at overlaps of "
            f"{overlaps}."
        )
    final = "all these videos" if _amount(learnt) == used else _amount(learnt)
    return " ".join([*filter(None, sentences), f"The final model was trained on {final}."])


def _amount(sections: Sequence[Section]) -> str:
    """`4 videos` or, with segment labels, `4 videos (12.5 minutes)`."""
    videos, times = {}, defaultdict(list)
    for each in sections:
        videos[each.video.key] = each.video
        times[each.video.key].append(each.stretch)
    minutes = sum(total_seconds(union(each)) for each in times.values()) / 60
    return amount_of([*videos.values()]) + f" ({minutes:.1f} minutes)" * has_segments(
        videos.values()
    )


def _model(trained: Trained) -> str:
    net, fps = trained.fit.net, trained.spec.sampler.fps
    seen = "the whole video" if net.span == "video" else f"{net.span} frame{'s' * (net.span != 1)}"
    rate = f" at {fps:.3g} frames per second" if fps else ""
    parts = [_path(name, trained) for name in net.options.get("paths", ())]
    if not parts:
        return f"The model was {net.name}, and each of its decisions saw {seen}{rate}."
    joined = f"added the scores of {', '.join(parts[:-1])} and" if parts[1:] else "was"
    return f"The model {joined} {parts[-1]}, and each of its decisions saw {seen}{rate}."


def _path(name: str, trained: Trained) -> str:
    kind = PARTS[name]
    if kind.frozen:
        return f"a linear classifier of {kind.description()}"
    how = (
        "fine-tuned from an earlier model"
        if trained.record.settings.init
        else "trained from scratch"
    )
    return f"a small {kind.title} network {how}"


def _choices(trained: Trained) -> str:
    facts = trained.spec.training
    nested = [
        name for name, made in (("span", facts.sweep), ("paths' weights", facts.paths)) if made
    ]
    shared = ["the calibration of probabilities"]
    shared += ["the rules that turn scores into segments"] * trained.spec.from_segments
    frozen = trained.record.plan.frozen if trained.record.plan else ()
    if trained.record.settings.augment is None and not all(PARTS[n].pretrained for n in frozen):
        shared.append("the use of mirrored and rotated pictures")
    shared += ["what the encoder attends to"] * bool(trained.fit.net.options.get("subject"))
    text = f"No video's group had a say in the {' or the '.join(nested)} that scored it. "
    return f"{text * bool(nested)}All held-out folds together set {', and '.join(shared)}."
