"""The model's side of a review. One thread reads the videos, and any thread may ask it things.

That thread opens the model, so that the page opens at once.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from vidspan import progress
from vidspan.errors import InputError, VidspanError
from vidspan.features.decisions import at_home
from vidspan.inference.classifier import Classifier, at_video_fps
from vidspan.labels.labelled import Key, LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE
from vidspan.review.choosing import choose
from vidspan.review.disputes import Dispute, standing
from vidspan.review.edits import Rename
from vidspan.review.moments import labelled_time
from vidspan.review.proxy import give_way
from vidspan.review.reading import BLOCK_SECONDS, MOST_HOURS, Block, Reading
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
from vidspan.store.folder import StoredModel, is_model, read_folder
from vidspan.video.cache import FrameCache
from vidspan.video.decode import file_state
from vidspan.video.info import VideoError

_PATIENCE_SECONDS = 60.0
_EARLY_PER_BLOCK = 2
# Looking for videos that have changed, and opening them again, gets this share of the time.
_CHECKING_SHARE = 0.05


@dataclass(frozen=True)
class Footage:
    """What there is to read. It is read anew whenever this changes."""

    recordings: Sequence[LabelledVideo]
    whole_videos: bool = False
    tracks: Path | None = None
    tracks_mark: str = ""


@dataclass(frozen=True)
class Record:
    """What a review's model keeps of its retraining."""

    held_out: HeldOutScore | None = None
    warnings: tuple[str, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    renames: tuple[Rename, ...] | None = None
    """Those that were made before it, if that is known."""


def quick_settings(tracks: Path | None, pretrained: bool) -> dict[str, Any]:
    """Those of `train` for a retraining. It has no network, and never waits for tracking."""
    settings = {"paths": "flow", "pretrained": None if pretrained else False}
    return settings | ({"tracks": str(tracks)} if tracks else {"zoom": "off"})


class Learner:
    """`home` is the study's folder, under which training finds the features that are read here.

    It starts with `model`, if that is one. Answers are in the class names that `named` gives.
    """

    def __init__(
        self,
        footage: Footage,
        home: Path,
        model: Path | None = None,
        *,
        video_fps: float | None = None,
        pretrained: bool = True,
    ) -> None:
        self._footage, self._video_fps, self._pretrained = footage, video_fps, pretrained
        self._home, self._changed = home, threading.Condition()
        self._thread = threading.Thread(target=self._work, name="learner", daemon=True)
        self._status, self.record, self._closed = Status(), Record(), False
        self.is_paused = False
        """Whether it reads only what the user is waiting for."""
        self._stored: StoredModel | None = None
        self._reading: Reading | None = None
        self._must_open, self._next_check, self._turn = True, 0.0, 0
        self._states: dict[Path, str] = {}
        self._on_screen: tuple[Key, float] | None = None
        self._wanted: deque[tuple[Key, Stretch]] = deque()
        self._labelled: deque[tuple[Key, Stretch]] = deque()
        try:
            if model and is_model(model):
                self.use(read_folder(model))
        except InputError as error:
            self._note(str(error))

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

    def use(self, stored: StoredModel) -> None:
        """What was read is read again by this model, from the features that are stored."""
        spec, record = stored.description.spec, Record()
        if MADE_BY in spec.training.other:
            try:
                record = TypeAdapter(Record).validate_python(spec.training.as_stored())
            except ValueError:
                self._note(f"The score and the disputes in {stored.folder} are damaged. Retrain.")
        with self._changed:
            self._stored, self.record = stored, record
            self._begin_anew(
                model=stored.folder, held_out=record.held_out, warnings=record.warnings
            )

    def follow(self, footage: Footage) -> None:
        with self._changed:
            if footage != self._footage:
                self._footage = footage
                self._begin_anew()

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

    def status(self) -> Status:
        return self._status

    def scores(self, key: Key, named: Naming = str) -> Scores | None:
        return reading.scores(key, named) if (reading := self._reading) else None

    def has_failed(self, key: Key) -> bool:
        """Whether the video, or some of it, cannot be read."""
        return key in reading.failed if (reading := self._reading) else False

    def suggest(
        self, labels: Sequence[LabelledVideo], count: int = 20, named: Naming = str
    ) -> list[Suggestion]:
        """From what has been read so far."""
        done = labelled_time(labels)
        with self._changed:
            # What is new can be told only once the labelled video has been read too.
            self._labelled = deque((key, each) for key, times in done.items() for each in times)
            self._changed.notify_all()
            if not (reading := self._reading):
                return []
        classes, merge = merging(reading.classes, named)
        surveys = [replace(s, scores=(s.scores @ merge).clip(max=1)) for s in reading.surveys()]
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

        def is_read() -> bool:
            return not (self._must_open or (self._reading and self._reading.unread(key, example)))

        with self._changed:
            self._wanted.appendleft((key, example))
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or is_read(), _PATIENCE_SECONDS)
            surveys = self._reading.surveys() if self._reading else []
        return most_similar(surveys, key, example, label, labels, count)

    def disagreements(
        self, labels: Sequence[LabelledVideo], count: int = 50, named: Naming = str
    ) -> list[Suggestion]:
        """By the held-out scores of the latest retraining, without those corrected since."""
        return [*islice(standing(self.record.disputes, labels, named), count)]

    def _begin_anew(self, **changes: Any) -> None:
        self._reading, self._must_open = None, True
        self._update(version=self._status.version + 1, read_share=0.0, error=None, **changes)

    def _update(self, **changes: Any) -> None:
        with self._changed:
            self._status = replace(self._status, **changes)
            self._changed.notify_all()

    def _note(self, *sentences: str) -> None:
        self._update(notes=tuple(dict.fromkeys((*self._status.notes, *sentences))))

    def _hear(self, text: str, share: float | None) -> None:
        if share is None and not text.startswith("Compiling"):
            self._note(text)

    def _work(self) -> None:
        # It gives way to the threads that decode for the player.
        give_way()
        progress.listener.set(self._hear)
        while not self._closed:
            try:
                self._step()
            except Exception as error:  # The page shows it, and labelling goes on.
                known = isinstance(error, VidspanError | OSError)
                self._update(error=str(error) if known else f"{type(error).__name__}: {error}")

    def _step(self) -> None:
        if self._must_open or time.monotonic() > self._next_check:
            self._follow_files()
        with self._changed:
            reading = self._reading
            if not (reading and (block := self._next_block(reading))):
                if not (self._closed or self._must_open):
                    self._changed.wait()
                return
        self._note(*reading.read(block))
        with self._changed:
            if reading is self._reading:
                # Only `_next_block` says that all is read.
                share = min(len(reading.done) / max(reading.planned, 1), 0.999)
                share = max(share, self._status.read_share)
                self._update(version=self._status.version + 1, read_share=share)

    def _follow_files(self) -> None:
        """Opens the recordings anew if that is due, or a video has gone, come or changed."""
        began, footage, stored, reading = time.monotonic(), self._footage, self._stored, None
        states = {path: _state(path) for path in {video.path for video in footage.recordings}}
        try:
            if states != self._states or self._must_open:
                with self._changed:
                    self._states = states
                    self._begin_anew()
                reading = self._open(footage, stored)
        finally:
            with self._changed:
                self._next_check = began + (time.monotonic() - began) / _CHECKING_SHARE
                if footage is self._footage and stored is self._stored:
                    self._reading, self._must_open = reading or self._reading, False
                self._changed.notify_all()

    def _open(self, footage: Footage, stored: StoredModel | None) -> Reading | None:
        cache, infos, rate = FrameCache(), {}, self._video_fps
        for path in dict.fromkeys(video.path for video in footage.recordings):
            try:
                infos[path] = cache.info(path, rate)
            except VideoError as error:
                self._note(str(error))
            if self._closed:
                return None
        if not infos:
            raise InputError("None of the videos can be read.")
        if stored:
            # Judging whether a video is familiar would decode it again.
            spec = replace(stored.description.spec, familiarity={})
            classifier = at_video_fps(Classifier(stored, spec), rate)
        else:
            from vidspan.training.settings import read_settings
            from vidspan.training.usual import usual_classifier

            videos = [video for video in footage.recordings if video.path in infos]
            settings = read_settings(None, quick_settings(footage.tracks, self._pretrained))
            with at_home(self._home):
                classifier = usual_classifier(
                    videos, settings, timed=not footage.whole_videos, video_fps=rate
                )
        classifier = classifier.with_tracks(footage.tracks if classifier.spec.zoom else None)
        given = classifier, classifier.classes if stored else (), footage.recordings, infos
        if (reading := Reading(*given, whole_videos=footage.whole_videos)).is_partial:
            self._note(
                f"Suggestions come from a sample of {MOST_HOURS} hours, and from the recordings "
                "that you open."
            )
        return reading

    def _next_block(self, reading: Reading) -> Block | None:
        """What was asked for, and then what is about to be shown. After that, the labelled video,
        the sample and the rest of the recording on screen take turns. Without a model there is
        nothing to show, so the sample comes before what is on screen.
        """
        if wanted := _first_unread(reading, self._wanted):
            return wanted[0]
        blocks = _first_unread(reading, self._labelled)
        if self._on_screen and (reading.classes or not reading.sample):
            key, now = self._on_screen
            if soon := reading.unread(key, (now, now + BLOCK_SECONDS)):
                return soon[0]
            blocks += (reading.unread(key, (now, WHOLE[0][1])) or reading.unread(key, WHOLE[0]))[:1]
        while reading.sample and reading.sample[0] in reading.done:
            reading.sample.popleft()
        if reading.sample:
            blocks.append(reading.sample[0])
        elif self._status.read_share < 1:
            self._update(read_share=1.0)
        self._turn += 1
        return blocks[self._turn % len(blocks)] if blocks and not self.is_paused else None


def _first_unread(reading: Reading, wishes: deque[tuple[Key, Stretch]]) -> list[Block]:
    """One block or none. The wishes that are read are dropped."""
    while wishes and not reading.unread(*wishes[0]):
        wishes.popleft()
    return reading.unread(*wishes[0])[:1] if wishes else []


def _state(path: Path) -> str:
    try:
        return file_state(path)
    except VideoError as error:
        return error.problem
