"""The model's side of a review. One thread reads and retrains, and any thread may ask it things.

PyTorch is imported by that thread, so that the page opens at once.
"""

from __future__ import annotations

import random
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from vidspan.errors import InputError, VidspanError
from vidspan.labels.labelled import Key, LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE
from vidspan.review.choosing import choose
from vidspan.review.disputes import Dispute, standing
from vidspan.review.edits import Rename
from vidspan.review.moments import labelled_time
from vidspan.review.results import (
    MADE_BY,
    HeldOutScore,
    Naming,
    Scores,
    Status,
    Suggestion,
    merging,
)
from vidspan.review.similar import most_similar
from vidspan.review.survey import Survey
from vidspan.store.folder import StoredModel, is_model, is_unfinished, read_folder
from vidspan.video.cache import FrameCache
from vidspan.video.decode import file_state
from vidspan.video.info import VideoError

if TYPE_CHECKING:
    from vidspan.review.scoring import Part, Scoring

# Of video that is neither labelled nor on screen. It takes about 60 MB an hour.
_MOST_HOURS = 8
_PATIENCE_SECONDS = 60.0
_BLOCKS_AHEAD = 2
_EARLY_PER_BLOCK = 2
_CANCELLED = "Cancelled"
# Looking for videos that have changed, and opening them again, gets this share of the time.
_CHECKING_SHARE = 0.05

_Place = tuple[Key, int]


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class _Record:
    """What a review's model keeps of its retraining."""

    held_out: HeldOutScore | None = None
    warnings: tuple[str, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    renames: tuple[Rename, ...] | None = None


class Learner:
    """`out` is where a retrained model is saved. One that is there already is the first model,
    unless `model` names another. Answers are in the class names that `named` gives.
    """

    def __init__(
        self,
        recordings: Sequence[LabelledVideo],
        out: Path,
        *,
        model: Path | None = None,
        whole_videos: bool = False,
        video_fps: float | None = None,
        pretrained: bool = True,
    ) -> None:
        self._out, self._video_fps, self._pretrained = out, video_fps, pretrained
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="learner", daemon=True)
        self._status, self._closed, self._cancelled = Status(), False, False
        self._stored, self._record = read_folder(model) if model else None, _Record()
        if model is None and is_model(out):
            try:
                self._stored = read_folder(out)
            except InputError as error:
                self._note(str(error))
        if self._stored:
            self._show(self._stored)
        self._recordings, self._whole_videos = list(recordings), whole_videos
        self._must_open = True
        self._states: dict[Path, str] = {}
        self._next_check = 0.0
        self._job: list[LabelledVideo] | None = None

        self._scoring: Scoring | None = None
        self._videos: dict[Key, LabelledVideo] = {}
        self._parts: dict[Key, dict[int, Part]] = {}
        self._on_screen: tuple[Key, float] | None = None
        self._wanted: deque[tuple[Key, Stretch]] = deque()
        self._labelled: deque[tuple[Key, Stretch]] = deque()
        self._order: deque[_Place] = deque()
        self._planned = self._turn = 0
        self._failed: set[_Place] = set()

    def start(self) -> None:
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread.ident is not None:
            self._thread.join()

    def set_recordings(self, recordings: Sequence[LabelledVideo], whole_videos: bool) -> None:
        with self._changed:
            self._recordings, self._whole_videos = list(recordings), whole_videos
            self._must_open = True
            self._changed.notify_all()

    def look_at(self, key: Key, seconds: float = 0.0) -> None:
        """What is on screen is read first."""
        with self._changed:
            self._on_screen = key, seconds
            self._changed.notify_all()

    def ask_for(self, key: Key) -> None:
        """All of a video, ahead of the rest, as for the clips in the grid."""
        with self._changed:
            if (key, WHOLE[0]) not in self._wanted:
                self._wanted.append((key, WHOLE[0]))
            self._changed.notify_all()

    @property
    def renames(self) -> tuple[Rename, ...] | None:
        """Those that were made before the model was trained, if that is known."""
        return self._record.renames

    def status(self) -> Status:
        return self._status

    def scores(self, key: Key, named: Naming = str) -> Scores | None:
        with self._changed:
            scoring, parts = self._scoring, _in_order(self._parts.get(key, {}))
        return scoring.scores(parts, named) if scoring else None

    def has_failed(self, key: Key) -> bool:
        """Whether the video, or some of it, cannot be read."""
        with self._changed:
            is_missing = bool(self._videos) and not self._must_open and key not in self._videos
            return is_missing or any(key == each for each, _ in self._failed)

    def suggest(
        self, labels: Sequence[LabelledVideo], count: int = 20, named: Naming = str
    ) -> list[Suggestion]:
        """From what has been read so far."""
        done = labelled_time(labels)
        with self._changed:
            # What is new can be told only once the labelled video has been read too.
            self._labelled = deque(
                (key, each) for key, stretches in done.items() for each in stretches
            )
            self._changed.notify_all()
        classes, surveys = self._surveys()
        classes, merge = merging(classes, named)
        surveys = [replace(each, scores=(each.scores @ merge).clip(max=1)) for each in surveys]
        if self._status.read_share < 1:
            # More would just cover the first blocks, and keep the user from better ones.
            count = min(count, _EARLY_PER_BLOCK * len(surveys))
        return choose(surveys, labels, classes, count=count)

    def similar(
        self,
        key: Key,
        example: Stretch,
        label: str | None,
        labels: Sequence[LabelledVideo],
        count: int = 20,
    ) -> list[Suggestion]:
        """Unlabelled stretches, or whole videos, that look and move most like the example."""
        wish = key, WHOLE[0] if self._whole_videos else example
        with self._changed:
            self._wanted.appendleft(wish)
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._closed or not (self._must_open or self._unread(*wish)),
                _PATIENCE_SECONDS,
            )
        return most_similar(self._surveys()[1], key, example, label, labels, count)

    def disagreements(
        self, labels: Sequence[LabelledVideo], count: int = 50, named: Naming = str
    ) -> list[Suggestion]:
        """By the held-out scores of the latest retraining, without those corrected since."""
        return [*islice(standing(self._record.disputes, labels, named), count)]

    def retrain(self, labels: Sequence[LabelledVideo], renames: Sequence[Rename] = ()) -> None:
        """Returns at once. It does nothing while a retraining is under way."""
        with self._changed:
            if not self._status.training:
                self._job, self._cancelled, self._renames = list(labels), False, [*renames]
                self._update(training=True, stage="Starting", progress=0.0, error=None)
        self.start()

    def cancel(self) -> None:
        """The earlier model stays, on disk too."""
        with self._changed:
            self._cancelled = True
            if self._job is not None:
                self._job = None
                self._update(training=False, stage=_CANCELLED, progress=0.0)
            elif self._status.training:
                self._update(stage="Cancelling")

    def _surveys(self) -> tuple[tuple[str, ...], list[Survey]]:
        """With the classes that their scores are of."""
        with self._changed:
            scoring, parts = self._scoring, [*map(_in_order, self._parts.values())]
        classes = scoring.spec.classes if scoring and scoring.spec else ()
        return classes, [
            survey for of_video in parts if scoring for survey in scoring.surveys(of_video)
        ]

    def _update(self, **changes: Any) -> None:
        with self._changed:
            self._status = replace(self._status, **changes)
            self._changed.notify_all()

    def _note(self, *sentences: str) -> None:
        self._update(notes=tuple(dict.fromkeys((*self._status.notes, *sentences))))

    def _show(self, stored: StoredModel) -> None:
        spec, record = stored.description.spec, _Record()
        if MADE_BY in spec.training.other:
            try:
                record = TypeAdapter(_Record).validate_python(spec.training.as_stored())
            except ValueError:
                self._note(f"The score and the disputes in {stored.folder} are damaged. Retrain.")
        self._record, shown = record, {"held_out": record.held_out, "warnings": record.warnings}
        self._update(classes=spec.classes, model=stored.folder, **shown)

    def _work(self) -> None:
        while not self._closed:
            try:
                self._step()
            except _CancelledError:
                self._update(training=False, stage=_CANCELLED, progress=0.0)
            except Exception as error:  # The page shows it, and labelling goes on.
                known = isinstance(error, VidspanError | OSError)
                problem = str(error) if known else f"{type(error).__name__}: {error}"
                self._update(training=self._job is not None, stage="", error=problem)

    def _step(self) -> None:
        if self._must_open or self._job is not None or time.monotonic() > self._next_check:
            self._follow_files()
        with self._changed:
            if self._must_open:
                return
            job, self._job = self._job, None
            place = self._next_place() if job is None else None
            if not (place or self._closed) and job is None:
                self._changed.wait()
        if job is not None:
            self._retrain(job)
        elif place:
            self._read(*place)

    def _follow_files(self) -> None:
        """Opens the recordings anew if they are others, or a video has gone, come or changed."""
        began, recordings = time.monotonic(), self._recordings
        states = {path: _state(path) for path in {video.path for video in recordings}}
        try:
            if self._must_open or states != self._states:
                self._states = states
                self._open(recordings, self._whole_videos)
        finally:
            with self._changed:
                self._next_check = began + (time.monotonic() - began) / _CHECKING_SHARE
                self._must_open = self._recordings is not recordings
                self._changed.notify_all()

    def _open(self, recordings: Sequence[LabelledVideo], whole_videos: bool) -> None:
        from vidspan.review.footage import Footage
        from vidspan.review.scoring import Scoring

        cache, videos = FrameCache(), {}
        for video in recordings:
            try:
                cache.info(video.path, self._video_fps)
                videos[video.key] = video
            except VideoError as error:
                self._note(str(error))
            if self._closed:
                return
        with self._changed:
            self._scoring, self._videos, self._parts, self._order = None, {}, {}, deque()
        if not videos:
            raise InputError("None of the videos can be read.")
        footage = Footage(
            [*videos.values()],
            self._out,
            cache,
            whole_videos=whole_videos,
            pretrained=self._pretrained,
            video_fps=self._video_fps,
        )
        self._note(*footage.notes)
        scoring = Scoring.of(footage, self._stored)

        # Recordings take turns, so that the first suggestions already come from all over.
        rng, ranked = random.Random(0), []
        for key, video in videos.items():
            scored = (footage.blocks_in(video, each) for each in video.scored or WHOLE)
            numbers = sorted({number for blocks in scored for number in blocks})
            numbers, turn = _scattered(numbers, rng), rng.random()
            ranked += [(turn + n * (not whole_videos), key, each) for n, each in enumerate(numbers)]
        order, seconds = deque[_Place](), 0.0
        for _, key, number in sorted(ranked, key=lambda each: each[0]):
            start, end = footage.stretch(videos[key], number)
            if (seconds := seconds + end - start) > 3600 * _MOST_HOURS:
                self._note(
                    f"Suggestions come from a sample of {_MOST_HOURS} hours, and from the "
                    "recordings that you open."
                )
                break
            order.append((key, number))
        with self._changed:
            self._scoring, self._videos, self._order = scoring, videos, order
            self._planned, self._failed = len(order), set()
            self._update(version=self._status.version + 1, read_share=0.0)

    def _unread(self, key: Key, stretch: Stretch) -> list[int]:
        if not (self._scoring and (video := self._videos.get(key))):
            return []
        numbers = self._scoring.footage.blocks_in(video, stretch)
        return [each for each in numbers if not self._is_done(key, each)]

    def _next_place(self) -> _Place | None:
        """What was asked for, and then what is about to be shown. After that, the labelled video,
        the sample and the rest of the recording on screen take turns. Without a model there is
        nothing to show, so the sample comes before what is on screen.
        """
        if self._scoring is None:
            return None
        if wanted := self._first_unread(self._wanted):
            return wanted
        places = [self._first_unread(self._labelled)]
        if self._on_screen and (self._scoring.spec or not self._order):
            key, seconds = self._on_screen
            now = self._scoring.footage.block_at(seconds)
            # From the playhead on, and then from the start.
            if unread := sorted(self._unread(key, WHOLE[0]), key=lambda each: each < now):
                if 0 <= unread[0] - now < _BLOCKS_AHEAD:
                    return key, unread[0]
                places.append((key, unread[0]))
        while self._order and self._is_done(*self._order[0]):
            self._order.popleft()
        if self._order:
            places.append(self._order[0])
        elif self._status.read_share < 1:
            self._update(read_share=1.0)
        self._turn += 1
        waiting = [place for place in places if place]
        return waiting[self._turn % len(waiting)] if waiting else None

    def _first_unread(self, wishes: deque[tuple[Key, Stretch]]) -> _Place | None:
        """Those that are read are dropped."""
        while wishes:
            if unread := self._unread(*wishes[0]):
                return wishes[0][0], unread[0]
            wishes.popleft()
        return None

    def _is_done(self, key: Key, number: int) -> bool:
        return number in self._parts.get(key, {}) or (key, number) in self._failed

    def _read(self, key: Key, number: int) -> None:
        scoring, video = self._scoring, self._videos[key]
        assert scoring
        if not scoring.suits(video):
            self._note("The model was trained on arenas, so it scores no video until it has one.")
        try:
            part = scoring.part(video, number)
        except Exception as error:
            with self._changed:
                self._failed.add((key, number))
            if not isinstance(error, VideoError):
                raise
            self._note(str(error))
            return
        with self._changed:
            self._parts.setdefault(key, {})[number] = part
            share = sum(map(len, self._parts.values())) / max(self._planned, 1)
            # Only `_next_place` says that all is read.
            share = min(share, 0.999) if self._status.read_share < 1 else 1.0
            self._update(version=self._status.version + 1, read_share=share)

    def _retrain(self, labels: Sequence[LabelledVideo]) -> None:
        from vidspan.review.refit import refit
        from vidspan.review.scoring import Scoring

        def report(stage: str, share: float) -> None:
            if self._cancelled or self._closed:
                raise _CancelledError
            self._update(stage=stage, progress=0.9 * share)

        if self._scoring is None:
            raise InputError("The videos could not be read, so there is nothing to learn from.")
        footage = self._scoring.footage
        self._check_out()
        fitted = refit(footage, labels, report)
        fitted.spec.training.other["renames"] = [*map(list, self._renames)]
        scoring, parts = Scoring(footage, fitted.net, fitted.spec), {}
        for key, numbers in self._parts.items():
            report("Scoring the recordings", 1.0)
            parts[key] = {number: scoring.part(self._videos[key], number) for number in numbers}
        report("Saving the model", 1.05)
        self._check_out()
        fitted.save(self._out, footage)
        stored = read_folder(self._out)
        with self._changed:
            self._stored, self._scoring, self._parts = stored, scoring, parts
            self._show(stored)
            version = self._status.version + 1
            self._update(version=version, training=False, stage="Done", progress=1.0)

    def _check_out(self) -> None:
        out, is_ours = self._out, False
        with suppress(InputError):
            is_ours = MADE_BY in read_folder(out).description.spec.training.other
        if out.is_file() or is_unfinished(out) or (is_model(out) and not is_ours):
            raise InputError(
                f"{out} is in the way: a review did not make it, so it is not replaced. Move it, "
                "and retrain."
            )


def _scattered(numbers: list[int], rng: random.Random) -> list[int]:
    """In an order of which every beginning is spread evenly: each halves one of the widest gaps."""
    first, count = rng.randrange(len(numbers) or 1), len(numbers)
    bits = count.bit_length()
    places = (int(f"{n:0{bits}b}"[::-1], 2) * count >> bits for n in range(1 << bits))
    return [numbers[(first + place) % count] for place in dict.fromkeys(places) if count]


def _in_order(parts: dict[int, Part]) -> list[Part]:
    return [parts[number] for number in sorted(parts)]


def _state(path: Path) -> str:
    try:
        return file_state(path)
    except VideoError as error:
        return error.problem
