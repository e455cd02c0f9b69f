"""One reading of a video, which gives both its timeline and its answer."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from vidspan.engines.order import Chunk
from vidspan.errors import VidspanError
from vidspan.inference.answer import Prediction, interpret
from vidspan.inference.familiarity import DESCRIBER, Impression, spread
from vidspan.inference.looking import Sight
from vidspan.inference.pooling import RunningPool, pool
from vidspan.inference.scorer import Scorer
from vidspan.inference.sliding import (
    Part,
    Pass,
    Slide,
    is_long,
    one_pass,
    streamed,
    usual_frames,
    within,
)
from vidspan.inference.source import Source
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import WHOLE, clip, intersect, subtract, total_seconds
from vidspan.video.info import VideoError

APPROXIMATE = (
    "This model takes the maximum of features, not of window scores, so its timeline is "
    "approximate."
)
AVERAGED = (
    "This model's answer is the mean probability of sampled clips or crops, so pooling its "
    "timeline gives only about the same scores."
)


def slid_note(seconds: float) -> str:
    return (
        f"This model was trained on clips of about {seconds:.3g} s, so it is slid over videos "
        "that are much longer, and sees that much at a time."
    )


class Scan(Iterator[Timeline]):
    """Yields the timeline in chunks, and pools them on the way.

    `close` it, or use it in a `with`, to let go of the file before its end.
    """

    def __init__(
        self, scorer: Scorer, source: Source, stretches: Sequence[Stretch], *, timeline: bool
    ) -> None:
        self.info = source.info
        self._scorer, self._source = scorer, source
        spec, seconds = scorer.spec, source.info.seconds
        self.gaps = subtract([(0.0, seconds)], source.pieces)
        """The time in which nothing was recorded. No window lies in it or sees it."""
        stretches = intersect(stretches, source.pieces)
        if not stretches:
            where = "outside its gaps" if self.gaps else "within it"
            raise VideoError(
                source.path, f"is {seconds:.2f} s long, and no stretch to be scored lies {where}."
            )
        whole = not self.gaps and total_seconds(stretches) > seconds - 0.5 / source.rate
        pieces = _pieces(source, WHOLE if whole else stretches)

        longest = max(len(piece) for piece, _ in pieces)
        long = not scorer.streams and is_long(spec, source.rate, longest)
        # The clip sampler sees only some of a video, so its timeline takes passes of its own.
        self._sampled = spec.sampler.kind == "clip" and whole and not long
        length = usual_frames(spec, source.rate) or source.count
        self._opened, self._impression = ExitStack(), Impression(spec)
        self.due = 0
        """The next frame that it needs. Of a video's scans, the lowest should go on first."""
        self._windows = self._clips = None
        if self._sampled and not timeline:
            self._clips = self._test_clips()
        else:
            self._windows = self._open([p for each in pieces for p in self._passes(*each, length)])

        cropped = (source.view.width, source.view.height) != (spec.view.width, spec.view.height)
        notes = {
            slid_note(length / source.rate): long,
            APPROXIMATE: timeline and scorer.outline.pooling == "feature_max",
            AVERAGED: timeline and (self._sampled or cropped),
        }
        self.notes = tuple(note for note, applies in notes.items() if applies)
        """What a user should know about these scores."""
        self.features = np.empty((0, 0, 0), np.float32)
        """(crops, features, windows) of the latest chunk."""
        self._pool = RunningPool(scorer.outline.pooling)
        self._pooled = False
        self._logits: np.ndarray | None = None
        self._chunks = self._score()

    def __next__(self) -> Timeline:
        positions, logits = next(self._chunks)
        return self._scorer.timeline(self._source.seconds(positions), logits)

    def __enter__(self) -> Scan:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._chunks.close()
        self._opened.close()

    def timeline(self, earlier: Iterable[Timeline] = ()) -> Timeline:
        """The chunks that have not been yielded yet, as one, after any `earlier` ones."""
        chunks = [*earlier, *self]
        classes = self._scorer.spec.classes
        empty = np.empty((0, len(classes)), np.float32)
        return Timeline(
            classes,
            np.concatenate([np.empty(0), *(chunk.seconds for chunk in chunks)]),
            np.concatenate([empty, *(chunk.logits for chunk in chunks)]),
            np.concatenate([empty, *(chunk.scores for chunk in chunks)]),
            self._scorer.spec.segment_rules,
            self.gaps,
        )

    def logits(self) -> np.ndarray:
        """(classes,) before calibration. Reads on to the end of the video."""
        if self._logits is None:
            pooled = self._pool_clips() if self._sampled else self._pool_windows()
            self._logits = self._scorer.average(pooled)
        return self._logits

    def prediction(self) -> Prediction:
        """Reads on to the end of the video."""
        logits, unfamiliar = self.logits(), self.is_unfamiliar()
        return interpret(self._source.path, logits, self._scorer.spec, self.notes, unfamiliar)

    def is_unfamiliar(self) -> bool | None:
        """Once `logits` has been asked for."""
        return self._impression.is_unfamiliar()

    def _passes(self, piece: range, parts: Sequence[Part], length: int) -> list[Pass]:
        outline, spec, count = self._scorer.outline, self._scorer.spec, len(piece)
        if self._scorer.streams:
            return streamed(outline.geometry, outline.period, piece, parts)
        if spec.sampler.kind == "clip" or is_long(spec, self._source.rate, count):
            passes = list(Slide(outline.geometry, spec.sampler, length).over(count))
        else:
            passes = [one_pass(outline.geometry, spec.sampler.test_indices(count)[0])]
        return within(passes, piece, parts)

    def _open(self, passes: Sequence[Pass], is_answer: bool = False) -> Iterator[Chunk]:
        """The windows' positions and features. All that they need is asked for now."""
        scorer, frames = self._scorer, np.concatenate([each.frames for each in passes])
        # It is judged by the frames that give its answer.
        is_judged = scorer.spec.familiarity and (is_answer or not self._sampled)
        stills = frames[spread(len(frames)) if is_judged else slice(0), None]
        wanted = [
            (looker, np.concatenate([p.frames[looker.runs.places(len(p.frames))] for p in passes]))
            for looker in scorer.lookers
        ]
        opened = self._opened.enter_context(ExitStack())
        describe, *sights = self._source.sights(
            [(DESCRIBER, stills), *wanted],
            lambda looker: self._impression.look if looker is DESCRIBER else scorer.look(looker),
            opened,
        )

        starts = [*(int(each.frames[0]) for each in passes), self._source.count]
        self.due = starts[0]

        def windows() -> Iterator[Chunk]:
            with opened:
                for each, after in zip(passes, starts[1:], strict=True):
                    yield from self._run(each, sights, after)
                if len(stills):
                    self._impression.described = describe(stills).mean(0)

        return windows()

    def _run(self, each: Pass, sights: Sequence[Sight], after: int) -> Iterator[Chunk]:
        scorer, count, done = self._scorer, len(each.frames), 0
        advance, size = scorer.open(sights, each.frames), scorer.chunk_frames
        for frames in [*range(size, count * scorer.streams, size), count]:
            features = advance(frames, frames == count)
            self.due = after if frames == count else int(each.frames[frames])
            if features is not None:
                numbers, done = each.windows - done, done + features.shape[2]
                if (kept := (numbers >= 0) & (numbers < features.shape[2])).any():
                    yield each.positions[kept], features[:, :, numbers[kept]]

    def _score(self) -> Generator[tuple[np.ndarray, np.ndarray], None, None]:
        if self._windows is None:
            return
        of_features = self._scorer.outline.pooling == "feature_max"
        for positions, features, logits in self._scorer.read(self._windows):
            self.features = features
            self._pool.add(self.features if of_features else logits)
            if not self._sampled:
                self._impression.add(self.features)
            yield positions, logits
        self._pooled = True

    def _pool_windows(self) -> np.ndarray:
        for _ in self._chunks:
            pass
        if not self._pooled:
            raise VidspanError(f"{self._source.path} was not read to its end, so has no answer.")
        pooled = self._pool.result()
        if self._scorer.outline.pooling == "feature_max":
            return self._scorer.logits(pooled[:, :, None])[:, :, 0]
        return pooled

    def _test_clips(self) -> Iterator[Chunk]:
        clips = self._scorer.spec.sampler.test_indices(self._source.count)
        return self._open([one_pass(self._scorer.outline.geometry, each) for each in clips], True)

    def _pool_clips(self) -> np.ndarray:
        scorer, pooling = self._scorer, self._scorer.outline.pooling
        clips, self._clips = self._clips or self._test_clips(), None
        pooled = []
        for _, features in clips:
            self._impression.add(features)
            if pooling == "feature_max":
                features = features.max(2, keepdims=True)
            pooled.append(pool(scorer.logits(features), pooling))
        return np.concatenate(pooled)


def _pieces(source: Source, stretches: Sequence[Stretch]) -> list[tuple[range, list[Part]]]:
    """The frames between a recording's gaps, each with its parts, counted from its first frame.

    Each is read as a video of its own, so that no window sees the picture that a gap freezes.
    """
    pieces = []
    for (since, until), frames in source.pieces.items():
        parts = [
            (
                source.position(start) - frames.start if start > since else 0.0,
                source.position(end) - frames.start if end < until else float(len(frames)),
            )
            for start, end in clip(stretches, [(since, until)])
        ]
        pieces += [(frames, parts)] if parts else []
    return pieces
