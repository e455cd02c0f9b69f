"""Both papers' claims on real video: lip reading, on words cut from GRID's sentences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from vidspan.errors import InputError
from vidspan.experiments.figures import bars
from vidspan.experiments.generated.example import FPS
from vidspan.experiments.generated.spoken_words import (
    WORD_FRAMES,
    distant_words,
    read_sentences,
    word_order,
)
from vidspan.experiments.generated_runs import GeneratedSet
from vidspan.experiments.report import Reproduction, Table, over_seeds, write_report
from vidspan.experiments.runs import PLAIN, Request, Runs, identity_of
from vidspan.experiments.snitch_runs import TEST_CLIPS
from vidspan.experiments.verdicts import HOW, interval, judge
from vidspan.models.zoo import BAGNETS
from vidspan.video.sampling import Sampler

SIZE = 32
_REPEATS = 2
_RECIPE = PLAIN | {"width": 0.125, "pretrained": False, "batch_size": 16, "warmup": 0.1}


@dataclass(frozen=True)
class _Design:
    title: str
    note: str
    words: int
    """In a video."""
    recipes: Mapping[str, Mapping[str, Any]]
    """By the row's name."""
    tests: Mapping[str, str]
    """The split behind each column. The claims are about the last."""
    claims: Sequence[tuple[str, str]]
    """The row that the paper expects to be ahead, and the other."""


def run(request: Request) -> Reproduction:
    assert request.data is not None
    if request.scale == "full":
        raise InputError(f"{request.name} takes no --full, since neither paper uses GRID.")
    runs, sentences, seeds = Runs(request), read_sentences(request.data), request.seeds
    if request.name == "grid-order":
        design, make = _order(request), partial(word_order, sentences, SIZE)
    else:
        design, make = _distant(request), partial(distant_words, sentences, SIZE, _REPEATS)
    settings = {"task": request.name, "size": SIZE, "sentences": identity_of(sentences)}
    data = GeneratedSet(runs, settings, make)
    data.draw()
    done = runs.with_seeds({name: partial(_run, data, design, name) for name in design.recipes})
    rows = {name: over_seeds(scores) for name, scores in done.items()}
    for row in rows.values():
        for column in design.tests:
            row |= interval(row, column, len(seeds))

    *_, judged = design.tests
    train, test = (len(data.examples(split)) for split in ("train", "test"))
    claims = [
        {"model": ahead, "against": other}
        | judge(rows[ahead], rows[other], judged, seeds=len(seeds), videos=test, paper=1)
        for ahead, other in design.claims
        if {ahead, other} <= rows.keys()
    ]
    classes = len({each.label for each in data.examples("train")})
    width = request.overrides.get("width", _RECIPE["width"])
    notes = [
        design.note,
        f"Neither paper uses GRID. Videos have {SIZE}×{SIZE} pixels and models width {width:g}. "
        f"There are {train} videos for training and {test} for testing, in {classes} classes.",
        HOW,
    ]
    tables = [
        Table("results", design.title, [{"model": name} | row for name, row in rows.items()]),
        Table("comparisons", f"The paper's claims: gains in {judged}", claims),
    ]
    figures = {
        "results": bars(
            rows, {name: name for name in design.tests}, "Accuracy on GRID's words", 1 / classes
        )
    }
    return write_report(runs, tables, notes=notes, figures=figures, settings=settings)


def _order(request: Request) -> _Design:
    models = ("r3d50", "bagnet9") if request.scale == "quick" else ("r3d50", *BAGNETS)
    recipe = {"sampler": "consecutive", "fps": FPS, "frames": 2 * WORD_FRAMES}
    recipe |= {"epochs": 12, "lr": 3e-3}
    # The norms start as they do for the moving digits, and for the same reason.
    of_bagnets = {name: {"zero_norms": True, "layout": request.layout} for name in BAGNETS}
    return _Design(
        "Accuracy on a colour and an adverb, in the training order and swapped",
        f"Each word lasts {WORD_FRAMES} frames. Video BagNet expects a model with a longer span "
        "than that to lose accuracy when they are swapped.",
        2,
        {
            name: recipe | {"model": name, "zero_norms": False} | of_bagnets.get(name, {})
            for name in models
        },
        {"same_order": "test", "reordered": "test_reordered"},
        [(name, "r3d50") for name in BAGNETS if name != "bagnet1"],
    )


def _distant(request: Request) -> _Design:
    backbones = ("tsn50",) if request.scale == "quick" else ("tsn50", "v3d50")
    models = [prefix + name for name in backbones for prefix in ("", "tfc_")]
    recipe = {"frames": WORD_FRAMES, "epochs": 6, "lr": 4e-3}
    samplers = {"video": {}, "clip": {"test_clips": TEST_CLIPS}}
    return _Design(
        "Accuracy on the colours at a video's start and end",
        "A model that reads both colours but cannot tell which came first scores about 0.5, and "
        "one that reads only the first scores about a third.",
        4,
        {
            f"{model}-{kind}": recipe | {"model": model, "sampler": kind, **more}
            for model in models
            for kind, more in samplers.items()
        },
        {"top1": "test"},
        [
            *((f"tfc_{name}-{kind}", f"{name}-{kind}") for name in backbones for kind in samplers),
            *((f"{model}-video", f"{model}-clip") for model in models),
        ],
    )


def _run(data: GeneratedSet, design: _Design, name: str, seed: int) -> dict[str, float]:
    of_row = design.recipes[name]
    recipe = {**_RECIPE, **of_row, "size": SIZE, "validation": 0, "seed": seed}
    model = data.train(name, recipe)
    sampler = Sampler(
        of_row["sampler"], frames=of_row["frames"], test_clips=of_row.get("test_clips", 1)
    )
    clips = sampler.test_indices(design.words * WORD_FRAMES)
    return data.runs.test(model, "test", partial(data.accuracies, model, design.tests, clips))
