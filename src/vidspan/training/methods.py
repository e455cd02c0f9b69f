"""A cross-validation in words, for the methods section of a paper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from vidspan import __version__
from vidspan.evaluation.report import METRIC_NAMES, Evaluation
from vidspan.labels.labelled import amount_of, has_segments
from vidspan.labels.stretches import total_seconds, union
from vidspan.models.table import part_class
from vidspan.training.data.sections import Section
from vidspan.training.saving import Trained, learnt_from
from vidspan.wording import counted, duration, listed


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
        *_model(trained),
        f"Performance was estimated by {scheme}, with seed {settings['seed']}.",
        "Scenes were found by clustering the videos' pictures." * (corpus.held_out == "scenes"),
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
    if order := spec.training.reordered:
        sentences.append(
            f"Reordering the labelled segments of the held-out videos changed the score of the "
            f"classifiers on frozen features from {order['score']:.3f} to {order['reordered']:.3f}."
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


def _model(trained: Trained) -> Iterator[str]:
    net, spec, settings = trained.fit.net, trained.spec, trained.record.settings
    seen = "the whole video" if net.span == "video" else counted(net.span, "frame")
    if fps := spec.sampler.fps:
        seen += f" ({duration(net.span / fps)})" if net.span != "video" else ""
        seen += f" at {fps:.3g} frames per second"
    parts = [_path(name, bool(settings.init)) for name in net.options.get("paths", ())]
    if head := net.options.get("temporal"):
        kind = "dilated temporal convolutional networks" + " with a TFC layer" * head["whole_video"]
        parts.append(f"the mean of {head['members']} {kind} on frozen features")
    what = f"added the scores of {listed(parts)}" if parts[1:] else f"was {[*parts, net.name][0]}"
    yield f"The model {what}, and each of its decisions saw {seen}."
    if spec.zoom:
        how = "given tracks" if settings.tracks else "vidspan's tracker"
        yield f"Each subject was followed by {how}."
    if head and spec.from_segments and settings.order == "any":
        yield "The temporal networks also learnt from sequences whose segments were reordered."
    if spec.segment_rules.steps:
        yield "Each frame was given one step, by the Viterbi path with one cost for every change."


def _path(name: str, fine_tuned: bool) -> str:
    kind, view = part_class(name), " of a square around the subject" * ("@" in name)
    if kind.frozen:
        return f"a linear classifier of {kind.description()}{view}"
    how = "fine-tuned from an earlier model" if fine_tuned else "trained from scratch"
    return f"a small {kind.title} network{view}, {how}"


def _choices(trained: Trained) -> str:
    facts, settings, options = (
        trained.spec.training,
        trained.record.settings,
        trained.fit.net.options,
    )
    nested = ["span"] * bool(facts.sweep) + ["paths' weights"] * bool(facts.paths)
    frozen = trained.record.plan.frozen if trained.record.plan else ()
    can_turn = not all(part_class(name).pretrained for name in frozen)
    shared = {
        "the calibration of probabilities": True,
        "the rules that turn scores into segments": trained.spec.from_segments,
        "the use of mirrored and rotated pictures": settings.augment is None and can_turn,
        "what the encoder attends to": options.get("subject"),
        "whether to zoom in on the subject": settings.zoom == "auto" and "@" in "".join(frozen),
        "the temporal networks' inputs": options.get("temporal"),
    }
    together = listed([choice for choice, was_made in shared.items() if was_made])
    text = f"No video's group had a say in the {' or the '.join(nested)} that scored it. "
    return f"{text * bool(nested)}All held-out folds together set {together}."
