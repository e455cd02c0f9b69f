"""Fitting the temporal head: every fold and every span in one pass of gradient descent.

Each fold is one member of the head, and the model keeps them all. A classifier after each layer
makes the layers so far a head of that shorter span.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Span
from vidspan.models.heads.temporal import Dense, TemporalHead, rooted
from vidspan.models.pooling import pool
from vidspan.models.small import vector_span
from vidspan.progress import track
from vidspan.store.spec import ModelSpec
from vidspan.training.data.folds import Folds
from vidspan.training.extraction import Extracted
from vidspan.training.loop.muon import Muon
from vidspan.training.paths.crops import Crops
from vidspan.training.paths.frozen import (
    AS_RECORDED,
    FEW_LOTS,
    Frozen,
    Turn,
    in_passes,
    pass_places,
)
from vidspan.training.paths.series import Series, series_of
from vidspan.training.scores import Scored, marked, pooled_again

_LONGEST_SECONDS = 60
_CHANNELS, _COMPONENTS = 48, 64
# An extractor with no more channels is read whole, and a wider one by its main components.
_FEW_CHANNELS = 320
_PLACES_IN_A_STEP = 8
_CROP_PLACES, _BATCH_PLACES, _MOST_CROPS = 96, 576, 32
_CLIP_EPOCHS, _SEGMENT_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 30, 80, 60, 400
_LR, _WARMUP, _DECAY, _SMOOTHING = 4e-3, 0.1, 0.3, 0.1
# Each crop loses this share of its features, and the others are shifted, as by another scene.
_DROPOUT, _SHIFT = 0.25, 0.5
_MOST_ROWS, _COMPONENT_ROWS = 400_000, 3000
_UNTURNED = AS_RECORDED[0]

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Lesson:
    """What the user has asked of the temporal head."""

    span: Span | None = None
    """None tries all up to a minute, and the whole video."""
    reorder: bool = True
    width: float = 1.0
    seed: int = 0
    bf16: bool = False
    copies: int = 1
    """How many members hold out each lot of folds. Their mean scores it."""


class Temporal:
    """The learner of the temporal head, which reads what these linear heads read.

    The first must have a vector for every window.
    """

    name = "temporal"

    def __init__(self, reads: Sequence[Frozen], folds: Folds, lesson: Lesson) -> None:
        self.reads, self._folds, self._task, self._lesson = reads, folds, folds.task, lesson
        self.base = max(reads[0].spans, key=lambda span: 0 if span == "video" else span)
        """The span of the linear heads and networks beside it, unless they see the whole video."""
        self.is_asked_for = isinstance(lesson.span, int)
        self._grid, self._pooling = reads[0].extracted, reads[0].pooling
        self._series = series_of([each.extracted for each in reads], folds)
        self._frames = [each.frames(self._grid) for each in self._series]
        self._edges = [
            np.unique([0, *frames.searchsorted(series.edges()[1:-1]), len(frames)])
            for series, frames in zip(self._series, self._frames, strict=True)
        ]
        self._lots = folds.dealt(FEW_LOTS)
        self._scores: dict[object, dict[Span, list[Scored]]] = {}
        self.spans: dict[Span, int] = {}
        """How many layers each span has. There are none where there is too little to learn from."""
        # In a short stretch around one bout, the stretch's own edges would give the label away.
        has_sequences = self._series and self._usual([len(each) - 1 for each in self._edges]) > 2
        if self._series and (has_sequences or lesson.span or not self._task.from_segments):
            self._lay_out()
        if self.spans:
            with torch.random.fork_rng(devices=[]), torch.enable_grad():
                torch.manual_seed(lesson.seed)
                self._learn()

    def _usual(self, values: Sequence[int]) -> float:
        """The median of the series' values, by their length."""
        return float(np.median(np.repeat(values, [*map(len, self._frames)])))

    def _lay_out(self) -> None:
        """Dilations double from the stride, of which a usual step holds several."""
        step, asked = self._grid.step, self._lesson.span
        rate = self._series[0].sections[0].fps / step
        length = self._usual([*map(len, self._frames)])
        first = vector_span([each.extracted.extractors[self.base] for each in self.reads], step)
        reach = max(int(min(_LONGEST_SECONDS * rate - first / step, length) / 2), 3)
        if isinstance(asked, int) and (reach := (asked - first) // (2 * step)) < 1:
            return
        piece = np.median(np.concatenate([*map(np.diff, self._edges)]))
        stride = max(round(min(piece / _PLACES_IN_A_STEP, rate, reach / 3)), -(-reach // 64))
        self._stride, self._dilations = stride, list[int]()
        while left := reach - stride // 2 - sum(self._dilations):
            usual = stride * 2 ** len(self._dilations)
            self._dilations.append(left if left < 2 * usual else usual)
        self._places = min(math.ceil(length / stride), _CROP_PLACES)
        self.pass_seconds = self._places * stride / rate
        """How much of a long recording the whole-video span has learnt to read at a time."""
        reaches = accumulate(self._dilations, initial=stride // 2)
        spans: dict[Span, int] = {first + 2 * r * step: n for n, r in enumerate(reaches)}
        if isinstance(asked, int):
            span, layers = spans.popitem()
            self.spans = {span: layers} if int(span) > int(self.base) else {}
            return
        linear = self._grid.extractors[self.base].geometry.span
        longer = {s: n for s, n in spans.items() if not asked and int(s) > 1.25 * linear}
        self.spans = longer | {"video": len(self._dilations) + 1}

    def _vectors(self, number: int, turn: Turn, shown: Mapping[str, Extracted]) -> list[Tensor]:
        """(1, channels, windows) of each extractor, for one series."""
        series, frames = self._series[number], self._frames[number]
        found = (series.vectors(shown.get(e.name, e.extracted), frames) for e in self.reads)
        return [e.as_learnt(v[None], turn) for e, v in zip(self.reads, found, strict=True)]

    def _learn(self) -> None:
        lesson, numbers = self._lesson, range(len(self._series))
        windows = sum(map(len, self._frames))
        turns = max((e.turns for e in self.reads if e.can_turn), key=len, default=AS_RECORDED)
        turns = turns[: max(_MOST_ROWS // windows, 1)]
        sample = [
            [each[0, :, :: -(-windows // _COMPONENT_ROWS)] for each in vectors]
            for vectors in (self._vectors(n, turns[n % len(turns)], {}) for n in numbers)
        ]
        parts = [_reduction(rooted(torch.cat(each, 1).T)) for each in zip(*sample, strict=True)]
        weight, bias = torch.block_diag(*(w for w, _ in parts)), torch.cat([b for _, b in parts])
        # Members beyond the folds learn from everything.
        members = max(len(self._lots) * lesson.copies, FEW_LOTS)
        self._head = head = TemporalHead(
            weight.shape[1],
            len(self._task.classes),
            self._dilations,
            features=len(weight),
            channels=max(round(_CHANNELS * lesson.width), 1),
            members=members,
            smoothing=self._stride | 1,
            whole_video="video" in self.spans,
        )
        head.reduce.requires_grad_(False).load_state_dict({"weight": weight, "bias": bias})
        self._exits = nn.ModuleList(copy.deepcopy(head.classifier) for _ in self.spans)
        rows = [self._reduced(number, turn, {})[0] for turn in turns for number in numbers]
        tape = torch.cat(rows).unflatten(0, (len(turns), -1))
        self._descend(tape.bfloat16() if lesson.bf16 else tape)

    def _reduced(self, number: int, turn: Turn, shown: Mapping[str, Extracted]) -> Tensor:
        vectors = torch.cat(self._vectors(number, turn, shown), 1)
        return self._head.reduced(vectors, torch.tensor([vectors.shape[2]]))

    def _descend(self, rows: Tensor) -> None:
        """`rows` are (turns, windows, features) of all series, end to end."""
        head, task, lesson = self._head, self._task, self._lesson
        targets = torch.cat([*map(self._targets, self._series)])
        starts = np.cumsum([0, *map(len, self._frames)])
        kinds = [each.sections[0].labels for each in self._series]
        sizes, evens = Counter(kinds), task.balance and not task.multi_label
        crops = Crops(
            [edges + start for edges, start in zip(self._edges, starts, strict=False)],
            np.unique(targets.numpy() >= 0.5, axis=0, return_inverse=True)[1].ravel(),
            [1 / sizes[kind] if evens else 1 for kind in kinds],
            reorder=lesson.reorder,
            seed=lesson.seed,
        )
        holder = torch.tensor([*map(self._holder, self._series)])
        members = head.options["members"]
        learns = holder != torch.arange(members)[:, None] // lesson.copies

        named = [*head.named_parameters(), *self._exits.named_parameters()]
        hidden = [p for name, p in named if name.startswith("layers") and name.endswith("weight")]
        others = [p for _, p in named if p.requires_grad and all(p is not h for h in hidden)]
        groups: list[dict[str, Any]] = [
            {"params": others},
            {"params": hidden, "hidden": True, "stacked": True},
        ]
        optimizer = Muon(groups, _LR, betas=(0.9, 0.99), weight_decay=_DECAY, fused=True)
        places, stride = self._places, self._stride
        size = min(_BATCH_PLACES // places, _MOST_CROPS)
        epochs = _SEGMENT_EPOCHS if task.from_segments else _CLIP_EPOCHS
        steps = round(epochs * len(targets) / (stride * places * size))
        steps = min(max(steps, _LEAST_STEPS), _MOST_STEPS)
        for step in track(range(steps), "Fitting the temporal head", steps):
            series, drawn = zip(*(crops.draw(places, stride) for _ in range(size)), strict=True)
            windows = nn.utils.rnn.pad_sequence([*map(torch.from_numpy, drawn)], batch_first=True)
            x = rows[torch.randint(len(rows), (size, 1)), windows]
            kept = F.dropout(x.new_ones(members, size, 1, x.shape[2]), _DROPOUT)
            x = torch.addcmul(_SHIFT * torch.randn_like(kept) * kept, x, kept)
            counts = torch.tensor([*map(len, drawn)])
            with torch.autocast("cpu", torch.bfloat16, enabled=lesson.bf16):
                logits = self._logits(head, self._exits, x, counts, stride)
            losses = self._losses(logits.float(), targets[windows], counts)
            optimizer.zero_grad()
            (losses * learns[:, series]).mean(2).sum().backward()
            pace = min((step + 1) / _WARMUP, (steps - step) / (1 - _WARMUP)) / steps
            for group in optimizer.param_groups:
                group["lr"] = _LR * pace
            optimizer.step()
        head.eval()

    def _logits(
        self, head: TemporalHead, exits: nn.ModuleList, x: Tensor, counts: Tensor, stride: int = 1
    ) -> Tensor:
        """(spans, members, batch, windows, classes)."""
        depths = [*head.depths(x, counts, stride)]
        pairs = zip(exits, self.spans.values(), strict=True)
        return torch.stack([classifier(depths[layers - 1]) for classifier, layers in pairs])

    def _losses(self, logits: Tensor, targets: Tensor, counts: Tensor) -> Tensor:
        """(spans, members, batch)."""
        task, real = self._task, torch.arange(targets.shape[1]) < counts[:, None]
        smoothing = _SMOOTHING * (task.competing or not task.multi_label)
        if not task.from_segments:
            valid = real.expand(logits.shape[:-1]).flatten(0, 2)
            pooled = pool(logits.flatten(0, 2).mT, self._pooling, valid)
            logits, targets = pooled.reshape(*logits.shape[:3], 1, -1), targets[:, :1]
            real = real[:, :1]
        wanted = targets.expand_as(logits).flatten(0, 3)
        losses = task.losses(logits.flatten(0, 3), wanted, smoothing)
        return (losses.reshape(logits.shape[:-1]) * real).mean(3)

    def _targets(self, series: Series) -> Tensor:
        """(windows, classes)."""
        found = (self.reads[0].labelled(self.base, section) for section in series.sections)
        return torch.cat([targets.expand(len(seconds), -1) for seconds, targets in found])

    def _holder(self, series: Series) -> int:
        """The lot that holds it out, or -1."""
        fold = self._folds.fold_of.get(series.sections[0])
        return next((number for number, lot in enumerate(self._lots) if fold in lot), -1)

    def held_out(
        self, span: Span, spec: ModelSpec, shown: Mapping[str, Extracted] | None = None
    ) -> list[Scored]:
        """Each section's scores from the members that held it out. `shown` replaces the vectors."""
        if shown:
            return self._cross_validate(spec, shown)[span]
        if spec.clip_seconds not in self._scores:
            self._scores[spec.clip_seconds] = self._cross_validate(spec, {})
        return self._scores[spec.clip_seconds][span]

    @torch.no_grad()
    def _cross_validate(
        self, spec: ModelSpec, shown: Mapping[str, Extracted]
    ) -> dict[Span, list[Scored]]:
        found: dict[Span, list[Scored]] = {span: [] for span in self.spans}
        holders, copies = [*map(self._holder, self._series)], self._lesson.copies
        for lot in range(len(self._lots)):
            held = [number for number, holder in enumerate(holders) if holder == lot]
            others = (each for each, h in zip(self._series, holders, strict=True) if h != lot)
            rest = [section for each in others for section in each.sections]
            members = slice(lot * copies, (lot + 1) * copies)
            read = partial(self._read, _only(self._head, members), _only(self._exits, members))
            scored: dict[Span, list[Scored]] = {span: [] for span in self.spans}
            for number in held if rest else ():
                sections, x = self._series[number].sections, self._reduced(number, _UNTURNED, shown)
                logits = dict(zip(self.spans, read(x.mT), strict=True))
                if "video" in logits and (length := pass_places(self._grid, sections[0], spec)):
                    logits["video"] = in_passes(read, x.mT, x.shape[1], length)[-1]
                sizes = [len(self._grid.features[each].frames) for each in sections]
                for span, each in logits.items():
                    parts = zip(sections, each.T.split(sizes), strict=True)
                    scored[span] += (self.reads[0].scored(self.base, *part) for part in parts)
            for span, some in scored.items():
                found[span] += marked(some, rest, self._task)
        return {span: pooled_again(some, self._pooling) for span, some in found.items()}

    def _read(self, head: TemporalHead, exits: nn.ModuleList, x: Tensor) -> Tensor:
        """From (1, features, windows) to (spans, classes, windows)."""
        return self._logits(head, exits, x.mT, torch.tensor([x.shape[2]])).mean(1)[:, 0].mT

    def head(self, span: Span) -> TemporalHead:
        """For the model, with all its members."""
        shape: dict[str, Any] = {
            "dilations": self._dilations[: self.spans[span]],
            "whole_video": span == "video",
        }
        head, state = TemporalHead(**self._head.options | shape), self._head.state_dict()
        last = self._exits[[*self.spans].index(span)].state_dict()
        state |= {f"classifier.{name}": tensor for name, tensor in last.items()}
        head.load_state_dict({name: state[name] for name in head.state_dict()})
        return head.eval()


def _reduction(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias that centre one extractor's (rows, channels), at a deviation of 1."""
    rows, mean = rows - rows.mean(0), rows.mean(0)
    if rows.shape[1] > _FEW_CHANNELS:
        weight = torch.svd_lowrank(rows, min(_COMPONENTS + 16, len(rows)))[2].T[:_COMPONENTS]
    else:
        deviation = rows.square().mean(0).sqrt()
        weight = torch.diag((deviation > 0) / (deviation + deviation.mean() / 10 + 1e-6))
    weight = weight / ((rows @ weight.T).square().mean().sqrt() + 1e-3)
    return weight, -weight @ mean


def _only(module: M, members: slice) -> M:
    """A copy with those members alone."""
    module = copy.deepcopy(module)
    for each in module.modules():
        for tensor in each.parameters() if isinstance(each, Dense) else ():
            tensor.data = tensor.data[members]
    return module
