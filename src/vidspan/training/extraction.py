"""The extractors' features of a run's sections, from the feature store and within the budget."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from torch import Tensor

from vidspan.engines.backend import float_backend
from vidspan.features.decisions import Decisions
from vidspan.features.parts import reader_of, runs_of
from vidspan.features.reader import Reader
from vidspan.geometry import Geometry, Span
from vidspan.models.extractors.base import VIDEO_WINDOW_FRAMES, Extractor, Features
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.table import PARTS, extractor_class
from vidspan.progress import say
from vidspan.store.spec import ModelSpec
from vidspan.training.adapting import INT8, Sample, adapt
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.gathering import Account, Gathering, Wanted
from vidspan.training.hardware import Hardware
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.candidates import Candidates
from vidspan.training.plan import Plan

# Of the time left, for an extractor's trial, for a costly extractor, and then for a cheap one.
_TRIAL_SHARE, _COSTLY_SHARE, _CHEAP_SHARE = 0.1, 0.45, 0.3
# Where no network waits for its turn, the last two grow by this factor, to 86% together.
_WITHOUT_NETWORK = 1.4
_TRIAL_SECTIONS = 180
# The places that are enough to judge a video by, and beyond which more do not help.
_KEY_FRAMES, _WINDOWS = (1, 5), (8, math.inf)
# The share of the way from guessing to a perfect score below which an extractor is not worth its
# time. From a few long recordings the network learns less, so a weak extractor is worth more.
_LEAST_SKILL, _LEAST_SKILL_AMONG_FEW = 0.2, 0.1


@dataclass(frozen=True, eq=False)
class Extracted:
    """What one extractor made of the sections that there was time for."""

    name: str
    extractors: Mapping[Span, Extractor]
    """The same weights, with the head of each span that it fits."""
    extractor: Extractor
    """The one whose places are read. Its runs serve the others too."""
    spec: ModelSpec
    """With the view that it read."""
    reader: Reader
    count: Callable[[Section], int]
    """How many frames a section's whole video has."""
    ranges: Mapping[str, Tensor] = field(default_factory=dict)
    """Those of its int8 form, if it has a faithful one."""
    features: Mapping[Section, Features] = field(default_factory=dict)

    @property
    def step(self) -> int:
        """How many frames apart the places lie."""
        return self.extractor.geometry.step

    def centres(self, section: Section, span: Span) -> np.ndarray:
        """The frames of the video on which that span's windows are centred."""
        late = self.extractors[span].half_step_late * self.step // 2
        return (self.features[section].frames + late).clip(section.start, section.stop - 1)

    def wanted(self, section: Section, amount: float = math.inf) -> Wanted:
        """Key frames spread evenly over a section, or else the windows in its middle.

        They are those of the whole video, so they stay where they are if a section's edge moves.
        """
        extractor, step, frames = self.extractor, self.step, self.count(section)
        first = section.start if extractor.keyed else min(section.start + step - 1, frames - 1)
        windows = np.arange(first // step, max(-(-section.stop // step), first // step + 1))
        count = int(min(amount, len(windows)))
        if extractor.keyed:
            windows = windows[(2 * np.arange(count) + 1) * len(windows) // (2 * count)]
        else:
            windows = windows[(len(windows) - count) // 2 :][:count]
        places = windows * step + math.ceil(extractor.geometry.centre(0))
        return places.clip(max=frames - 1), runs_of(extractor, windows.tolist(), frames)


@dataclass(frozen=True)
class Extraction:
    """Sets up a plan's extractors for a set of videos. It extracts nothing yet."""

    plan: Plan
    spec: ModelSpec
    frames: Frames
    decisions: Decisions
    hardware: Hardware
    exact: bool = False
    """Whether an encoder keeps the hardware's precision, even if it has an int8 form."""

    def weightless(self, name: str, spans: Iterable[Span], width: float = 1.0) -> Extracted:
        kind = extractor_class(name)
        extractors = {span: kind(span, width).eval() for span in spans if kind.fits(span)}
        longest = max(extractors.values(), key=lambda each: each.geometry.span)
        return self._opened(name, extractors, longest, {})

    def pretrained(
        self,
        name: str,
        encoder: Encoder,
        windows: Mapping[Span, Geometry],
        lead: Span,
        samples: Iterable[Sample],
        *,
        budget: Budget | None = None,
        int8: bool = False,
    ) -> Extracted:
        """`windows` are those of the model of each span. The `lead`'s key frames are read."""
        encoder.subject, key_step = None, self.plan.key_step
        plain = encoder.placed(windows[lead])
        extractors = {
            span: encoder.placed(each, key_step) if key_step and span != 1 else plain
            for span, each in windows.items()
            if encoder.fits(span)
        }
        given = self._spec(name), self.frames, self.decisions, self.hardware
        encoder.subject, ranges = self.hardware.processes.lead(
            lambda: adapt(plain, samples, *given, budget, int8)
        )
        return self._opened(name, extractors, extractors[lead], ranges)

    def _spec(self, name: str) -> ModelSpec:
        return replace(self.spec, view=self.plan.frozen[name])

    def _opened(
        self,
        name: str,
        extractors: Mapping[Span, Extractor],
        read: Extractor,
        ranges: Mapping[str, Tensor],
    ) -> Extracted:
        spec, hardware = self._spec(name), self.hardware
        rounds = ranges and not self.exact and hardware.device == INT8.device
        backend = INT8 if rounds else float_backend(hardware.device, hardware.precision)
        reader = reader_of(read, spec, backend, ranges)
        count = partial(self.frames.count, spec.view)
        return Extracted(name, extractors, read, spec, reader, count, ranges)


def extract(
    plan: Plan,
    spec: ModelSpec,
    folds: Folds,
    frames: Frames,
    hardware: Hardware,
    nets: Candidates,
    encoder: Encoder | None,
    budget: Budget,
    *,
    int8: bool,
    exact: bool,
    skill: Callable[[Extracted], float | None],
) -> list[Extracted]:
    """Those that are worth having, with the encoder last.

    With `int8`, the encoder gets an int8 form, and runs in that unless it must be `exact`.
    `skill` judges a trial's features, from 0 for guessing to 1. None means that it cannot.
    """
    if not plan.frozen:
        return []
    sections, timed, lead = folds.sections, folds.task.from_segments, nets.lead
    gathering = Gathering(sections, frames, budget.total, hardware.processes)
    extraction = Extraction(plan, spec, frames, gathering.decisions, hardware, exact)
    windows = {net.span: net.geometry for net in nets.nets.values()}
    if "video" in windows and plan.key_step:
        windows["video"] = replace(windows["video"], span=VIDEO_WINDOW_FRAMES)
    if lead.span == 1:
        # A one-frame model encodes every frame that it reads, so it will read one in so many.
        windows[1] = Geometry(5, 4) if timed else Geometry(17, 16)
    samples = ((each, np.array([1, 3, 5]) * each.frames // 6) for each in sections)
    opened = [
        extraction.pretrained(name, encoder, windows, lead.span, samples, budget=budget, int8=int8)
        if encoder is not None and PARTS[name].pretrained
        else extraction.weightless(name, windows, lead.options["width"])
        for name in plan.frozen
    ]
    left = max(budget.total - budget.sync(), 0)
    spent = dict.fromkeys(opened, 0.0)

    # With few sections, it is cheaper to look at all than to be wrong about an extractor.
    some = max(_TRIAL_SECTIONS, (2 if timed else 5) * len(folds.task.classes))
    if len(sections) > 2 * some and folds.count:
        untried = [each for each in opened if not gathering.has_read(each.reader, "all")]
        trials = {each: _trial(each, _TRIAL_SHARE * left, some, timed) for each in untried}
        gathering.gather([*trials.values()], "trial", "Trying the extractors")
        least = _LEAST_SKILL_AMONG_FEW if timed and not folds.are_large else _LEAST_SKILL
        for each, account in trials.items():
            spent[each], tried = account.spent, replace(each, features=account.found)
            shown = hardware.processes.lead(lambda tried=tried: skill(tried))  # type: ignore[misc]
            if shown is not None and shown < least:
                opened.remove(each)
                say(
                    f"A trial shows that {each.extractor.title} says little about these classes, "
                    "so the time goes to the other paths."
                )

    left *= _WITHOUT_NETWORK if all(part.frozen for part in lead.paths) else 1
    accounts = _accounts(opened, left, timed)
    for each, account in accounts.items():
        account.spent = spent[each]
    titles = " and ".join(each.extractor.title for each in opened)
    gathering.gather([*accounts.values()], "all", f"Looking at {titles}")
    return [replace(each, features=got.found) for each, got in accounts.items() if got.found]


def _trial(extracted: Extracted, seconds: float, sections: int, timed: bool) -> Account:
    amount = 1 if extracted.extractor.costly else math.inf if timed else 2 * _WINDOWS[0]
    return Account(extracted.reader, extracted.wanted, seconds, amount, amount, (1, sections))


def _accounts(opened: Sequence[Extracted], left: float, timed: bool) -> dict[Extracted, Account]:
    """Segments need every place of a section."""
    accounts = {}
    for each in reversed(opened):
        share = _COSTLY_SHARE if each.extractor.costly else _CHEAP_SHARE
        amounts = _KEY_FRAMES if each.extractor.keyed else _WINDOWS
        least, usual = (math.inf, math.inf) if timed else amounts
        accounts[each] = Account(each.reader, each.wanted, share * left, least, usual)
        left *= 1 - share
    return dict(reversed(accounts.items()))
