"""The extractors' features of whole recordings, block by block, from the feature store.

They depend on no label. Every refit, timeline and search in a review is made from them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter

from vidspan import __version__
from vidspan.engines.devices import pick_device, uses_bf16
from vidspan.errors import InputError
from vidspan.features.decisions import Decisions
from vidspan.features.parts import runs_of
from vidspan.features.reader import Request, Run
from vidspan.features.store import FeatureStore
from vidspan.geometry import Span
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.models.extractors.base import Features
from vidspan.models.table import USUAL_ENCODER
from vidspan.models.weights import load_encoder
from vidspan.streaming import side_by_side
from vidspan.training.adapting import SAMPLES, Sample
from vidspan.training.data.frame_size import usual_ratio
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Kind, Task
from vidspan.training.extraction import Extracted, Extraction
from vidspan.training.hardware import Hardware
from vidspan.training.plan import Plan, choose_fps, make_plan
from vidspan.training.settings import Settings
from vidspan.training.start import choose_start
from vidspan.video.cache import FrameCache, entry_key
from vidspan.video.clock import middle_seconds
from vidspan.video.decode import VideoInfo, count_frames, frame_starts, keyframes
from vidspan.video.view import Crop

BLOCK_FRAMES = 256
# Both read an even number of key frames that lie this far apart, so they share their vectors.
_SEGMENT_SPANS, _KEY_STEP = (17, 33), 8
_VIDEO_SPAN = 17
# With no labels to go by, the frame rate is the one that `train` takes for such segments.
_USUAL_SEGMENT = Segment(0.0, 1.0, "")
# Above this, decoding up to a frame costs more than encoding it.
_LARGE_PIXELS = 640 * 480
_PLAN = TypeAdapter(Plan)


class Footage:
    """What it decides from the videos is remembered for the model folder `home`, so that adding a
    video does not make the others' vectors useless. One thread at a time may read.
    """

    def __init__(
        self,
        videos: Sequence[LabelledVideo],
        home: Path,
        cache: FrameCache,
        *,
        whole_videos: bool,
        pretrained: bool,
        video_fps: float | None = None,
    ) -> None:
        self.cache, self.whole_videos, self.notes = cache, whole_videos, list[str]()
        self.spans: tuple[Span, ...] = (_VIDEO_SPAN,) if whole_videos else _SEGMENT_SPANS
        self._store, self._videos = FeatureStore(cache, holds=True), videos
        self.info = functools.cache(functools.partial(cache.info, video_fps=video_fps))
        """As the video was when it was first opened, even if it has gone since."""
        encoder = None
        try:
            encoder = load_encoder(USUAL_ENCODER) if pretrained else None
        except InputError:
            self.notes.append(
                f"The weights of {USUAL_ENCODER} cannot be downloaded, so the videos are compared "
                "by their motion alone."
            )
        infos = {video.path: self.info(video.path) for video in videos}
        self._crops: dict[Path, list[Crop]] = defaultdict(list)
        for video in videos:
            crop, info = video.crop, infos[video.path]
            if crop and crop.x + crop.width <= info.width and crop.y + crop.height <= info.height:
                self._crops[video.path].append(crop)
        shape = round(usual_ratio(videos, infos, None), 1)
        reading = video_fps, max(info.bits or 0 for info in infos.values())
        decisions = Decisions(cache, ((video.path, video.crop) for video in videos), home)
        what = "review", __version__, whole_videos, encoder is None, shape, reading
        plan = decisions.settle(what, lambda: _PLAN.dump_json(self._plan(infos, bool(encoder))))
        self.plan = _PLAN.validate_json(plan)
        assert self.plan.sampler.fps
        self.fps = self.plan.sampler.fps
        self.spec = replace(
            self.plan.spec(Task(()), choose_start(Settings())), view=self.plan.largest_view
        )

        device = pick_device(None)
        hardware, frames = Hardware(device, uses_bf16(device, "auto")), Frames(cache, self.fps)
        extraction = Extraction(self.plan, self.spec, frames, decisions, hardware)
        names = (name for name in self.plan.frozen if name != USUAL_ENCODER)
        self._extractors = [extraction.weightless(name, self.spans) for name in names]
        if encoder:
            windows = {span: e.geometry for span, e in self._extractors[0].extractors.items()}
            given = USUAL_ENCODER, encoder, windows, self.spans[-1], self._samples()
            self._extractors.append(extraction.pretrained(*given))
        keys = [each.reader.key for each in self._extractors]
        self.key = entry_key(self.spec.view, self.fps, self.spans, keys)
        """Changes with anything that the features of a video depend on."""

    def block_count(self, video: LabelledVideo) -> int:
        return -(-self.frame_count(video) // BLOCK_FRAMES)

    def frame_count(self, video: LabelledVideo) -> int:
        return count_frames(self.info(video.path), self.fps)

    def block_at(self, seconds: float) -> int:
        return int(max(seconds, 0) * self.fps) // BLOCK_FRAMES

    def blocks_in(self, video: LabelledVideo, stretch: Stretch) -> range:
        last = middle_seconds(self.frame_count(video) - 1, self.fps)
        first, end = (self.block_at(min(each, last)) for each in stretch)
        return range(first, end + 1)

    def stretch(self, video: LabelledVideo, number: int) -> Stretch:
        last = number + 1 == self.block_count(video)
        end = self.info(video.path).seconds if last else (number + 1) * BLOCK_FRAMES / self.fps
        return number * BLOCK_FRAMES / self.fps, end

    def extracted(
        self, sections: Sequence[Section], report: Callable[[float], object] = lambda _: None
    ) -> list[Extracted]:
        """What has not been read yet is read, and `report` is told the share that is done."""
        found: list[dict[Section, Features]] = [{} for _ in self._extractors]
        for done, section in enumerate(sections):
            report(done / len(sections))
            places, runs = zip(*(each.wanted(section) for each in self._extractors), strict=True)
            vectors = self._read(section.video, runs)
            for features, each in zip(found, map(Features, places, vectors), strict=True):
                features[section] = each
        return [replace(e, features=f) for e, f in zip(self._extractors, found, strict=True)]

    @torch.no_grad()
    def features(
        self, video: LabelledVideo, number: int, span: Span
    ) -> tuple[np.ndarray, np.ndarray]:
        """A block's windows: their times, and the (features, windows) that a model would compute.

        Raises `VideoError` if the video cannot be decoded.
        """
        section, frames = self._section(video, number), self.frame_count(video)
        parts = [each.extractors[span] for each in self._extractors]
        steps = [part.geometry.step for part in parts]
        inside = [range(section.start // step, -(-section.stop // step)) for step in steps]
        # The head of a keyed extractor reads the key frames of the windows on each side too.
        reaches = (part.head.runs // 2 * part.keyed for part in parts)
        needed = [
            range(max(windows.start - n, 0), min(windows.stop + n, part.geometry.count(frames)))
            for part, windows, n in zip(parts, inside, reaches, strict=True)
        ]
        vectors = self._read(video, [*map(runs_of, parts, needed, [frames] * len(parts))])
        mixed = [
            part.mix(each[None]).narrow(2, windows.start - read.start, len(windows))
            for part, each, windows, read in zip(parts, vectors, inside, needed, strict=True)
        ]
        seconds = middle_seconds(np.array(inside[0]) * steps[0], self.fps)
        return seconds, side_by_side(mixed, steps, torch.cat)[0].numpy()

    def _read(self, video: LabelledVideo, runs: Sequence[Sequence[Run]]) -> list[torch.Tensor]:
        """Each extractor's (channels, runs). The same decoding serves the video's other arenas."""
        requests = [
            Request(extracted.reader, video.path, crop, wanted)
            for crop in dict.fromkeys([video.crop, *self._crops[video.path]])
            for extracted, wanted in zip(self._extractors, runs, strict=True)
        ]
        return [torch.from_numpy(each).T for each in self._store.read(requests)[: len(runs)]]

    def _section(self, video: LabelledVideo, number: int) -> Section:
        start = number * BLOCK_FRAMES
        return Section(video, start, min(start + BLOCK_FRAMES, self.frame_count(video)), self.fps)

    def _plan(self, infos: Mapping[Path, VideoInfo], pretrained: bool) -> Plan:
        videos, timed = self._videos, not self.whole_videos
        task = Task((), Kind.OVERLAPPING_SEGMENTS if timed else Kind.ONE_LABEL)
        fps = choose_fps([replace(v, segments=(_USUAL_SEGMENT,)) for v in videos], infos, task)
        asked = {"span": self.spans[-1], "fps": fps, "pretrained": pretrained}
        settings = Settings.model_validate(asked)
        plan = make_plan(settings, choose_start(settings), task, videos, infos)
        # One picture size for all extractors, as in the saved model.
        views = dict.fromkeys(plan.frozen, plan.largest_view)
        return replace(plan, frozen=views, key_step=_KEY_STEP if timed else None)

    def _samples(self) -> Iterator[Sample]:
        blocks = [(video, n) for video in self._videos for n in range(self.block_count(video))]
        for place in np.unique(np.linspace(0, len(blocks) - 1, SAMPLES).astype(int)):
            yield self._three_frames(*blocks[place])

    def _three_frames(self, video: LabelledVideo, number: int) -> Sample:
        """Some seconds apart, in or just before a block. Keyframes need no others decoded."""
        section, info = self._section(video, number), self.info(video.path)
        if info.width * info.height > _LARGE_PIXELS:
            (start, end), seconds = section.stretch, list[float]()
            source = video.path, info.video_fps
            for key in frame_starts(*source)[keyframes(*source)][::-1].tolist():
                if key <= (seconds[-1] - (end - start) / 4 if seconds else end):
                    seconds.append(key)
            if len(seconds := seconds[:3]) == 3:
                last = self.frame_count(video) - 1
                frames = np.ceil(np.array(seconds[::-1]) * self.fps).astype(int).clip(0, last)
                return replace(section, start=0, stop=last + 1), frames
        return section, np.array([1, 3, 5]) * section.frames // 6
