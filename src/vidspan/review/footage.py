"""The frozen paths' vectors of whole recordings, which are computed once and kept in the cache.

They depend on no label. Every refit, timeline and search in a review is made from them.
"""

from __future__ import annotations

import copy
import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor

from vidspan import __version__
from vidspan.engines.backend import float_backend
from vidspan.engines.devices import pick_device
from vidspan.engines.pytorch import TorchRunner
from vidspan.errors import InputError
from vidspan.geometry import Span
from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.models.extractors.attention import subject_direction
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.table import PARTS, USUAL_ENCODER
from vidspan.models.weights import load_encoder
from vidspan.streaming import side_by_side
from vidspan.training.data.frame_size import usual_ratio
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Kind, Task
from vidspan.training.paths.features import Features, KeyReader, Reader, RunReader
from vidspan.training.plan import Plan, choose_fps, make_plan
from vidspan.training.settings import Settings
from vidspan.training.start import choose_start
from vidspan.video.cache import FrameCache
from vidspan.video.decode import (
    VideoError,
    VideoInfo,
    count_frames,
    fingerprint,
    frame_starts,
    keyframes,
)
from vidspan.video.rate import given_fps
from vidspan.video.store import Store

BLOCK_FRAMES = 256
# Both read an even number of key frames that lie this far apart, so they share their vectors.
_SEGMENT_SPANS, _KEY_STEP = (17, 33), 8
_VIDEO_SPAN = 17
# With no labels to go by, the frame rate is the one that `train` takes for such bouts.
_USUAL_BOUT = Segment(0.0, 1.0, "")
_SUBJECT_BLOCKS = 24
# Above this, decoding up to a frame costs more than encoding it.
_LARGE_PIXELS = 640 * 480
_PLAN = TypeAdapter(Plan)

Block = Mapping[str, Features]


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
    ) -> None:
        self.cache, self.whole_videos, self.notes = cache, whole_videos, list[str]()
        self.spans: tuple[Span, ...] = (_VIDEO_SPAN,) if whole_videos else _SEGMENT_SPANS
        self._store, self._device = Store(cache.folder, cache.limit_bytes), pick_device(None)
        self._blocks: dict[tuple[object, ...], Block] = {}
        self.info = functools.cache(cache.info)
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
        shape = round(usual_ratio(videos, infos, None), 1)
        reading = given_fps(), max(info.bits or 0 for info in infos.values())
        place = _key(str(home.resolve()), whole_videos, encoder is None, shape, reading)
        kept = self._store.recall(place)
        plan, _, tensors = (kept or b"").partition(b"\n")
        self.plan = _PLAN.validate_json(plan) if kept else self._plan(videos, infos, encoder)
        assert self.plan.sampler.fps
        self.fps = self.plan.sampler.fps
        # One picture size for all paths, as in the saved model.
        start = choose_start(Settings())
        self.spec = replace(self.plan.spec(Task(()), start), view=self.plan.largest_view)
        # Key frames are read once, so the frame cache is spared them.
        self._frames = Frames(FrameCache(limit_bytes=0), self.fps)

        self.paths: dict[str, dict[Span, Extractor]] = {}
        self.readers: dict[str, Reader] = {}
        for name in self.plan.frozen:
            if not issubclass(PARTS[name], Encoder):
                own = self.paths[name] = {span: PARTS[name](span).eval() for span in self.spans}
                self.readers[name] = RunReader(own, self.spec, self._frames, self._device)
        learnt = safetensors.torch.load(tensors) if kept else {}
        if encoder:
            learnt = self._add_encoder(encoder, videos, learnt if kept else None)
        kept = kept or _PLAN.dump_json(self.plan) + b"\n" + safetensors.torch.save(learnt)
        self._store.keep(place, kept)
        self.key = _key(
            self.spec.view, self.fps, self.spans, [*self.paths], kept.split(b"\n", 1)[1]
        )
        """Changes with anything that the vectors of a video depend on."""

    def block_count(self, video: LabelledVideo) -> int:
        return -(-self.frame_count(video) // BLOCK_FRAMES)

    def frame_count(self, video: LabelledVideo) -> int:
        return count_frames(self.info(video.path), self.fps)

    def block_at(self, seconds: float) -> int:
        return int(max(seconds, 0) * self.fps) // BLOCK_FRAMES

    def blocks_in(self, video: LabelledVideo, stretch: Stretch) -> range:
        last = (self.frame_count(video) - 0.5) / self.fps
        first, end = (self.block_at(min(each, last)) for each in stretch)
        return range(first, end + 1)

    def stretch(self, video: LabelledVideo, number: int) -> Stretch:
        last = number + 1 == self.block_count(video)
        end = self.info(video.path).seconds if last else (number + 1) * BLOCK_FRAMES / self.fps
        return number * BLOCK_FRAMES / self.fps, end

    def block(self, video: LabelledVideo, number: int) -> Block:
        """From memory, the cache or the video. Raises `VideoError` if that cannot be decoded."""
        place = video.path, video.crop, number
        if place not in self._blocks:
            key = _key(self.key, str(video.path), fingerprint(video.path), video.crop, number)
            if not (kept := self._store.recall(key)):
                kept = safetensors.torch.save(self._look(self._section(video, number)))
                self._store.keep(key, kept)
            tensors = safetensors.torch.load(kept)
            self._blocks[place] = {
                name: Features(tensors[f"{name} frames"].numpy(), tensors[name])
                for name in self.paths
            }
        return self._blocks[place]

    def looked(self, name: str, section: Section) -> Features:
        """What the path's reader would give for a section."""
        numbers = range(section.start // BLOCK_FRAMES, (section.stop - 1) // BLOCK_FRAMES + 1)
        frames, vectors = _joined([self.block(section.video, each)[name] for each in numbers])
        reach, path = vectors.shape[1] - len(frames), self.paths[name][self.spans[-1]]
        # The middle of an even number of key frames lies between two of them.
        late = isinstance(path, Encoder) and path.mixed_keys % 2 == 0
        centres = frames + late * self.readers[name].step // 2
        first, end = centres.searchsorted([section.start, section.stop])
        first = min(first, len(frames) - 1)
        end = max(end, first + 1)
        own = frames[first:end].clip(section.start - late * _KEY_STEP // 2, section.stop - 1)
        return Features(own, vectors[:, first : end + reach])

    @torch.no_grad()
    def features(
        self, video: LabelledVideo, number: int, span: Span
    ) -> tuple[np.ndarray, np.ndarray]:
        """A block's windows: their times, and the (features, windows) that a model would compute.

        An encoder's windows reach into the blocks on each side, where those have been read.
        """
        own, parts = self.block(video, number), []
        for name, paths in self.paths.items():
            path, (frames, vectors) = paths[span], own[name]
            if isinstance(path, Encoder):
                sides = (self._blocks.get((video.path, video.crop, number + n)) for n in (-1, 1))
                before, after = (side[name].vectors if side else vectors[:, :0] for side in sides)
                before, after = before[:, -path.mixed_keys :], after[:, : path.mixed_keys]
                mixed = path.mix(torch.cat([before, vectors, after], 1)[None])
                parts.append(mixed.narrow(2, before.shape[1], len(frames)))
            else:
                mixed = path.mix(vectors[None])
                parts.append(mixed.narrow(2, (mixed.shape[2] - len(frames)) // 2, len(frames)))
        steps = [reader.step for reader in self.readers.values()]
        seconds = (next(iter(own.values())).frames + 0.5) / self.fps
        return seconds, side_by_side(parts, steps, torch.cat)[0].numpy()

    def _section(self, video: LabelledVideo, number: int) -> Section:
        start = number * BLOCK_FRAMES
        return Section(video, start, min(start + BLOCK_FRAMES, self.frame_count(video)), self.fps)

    def _look(self, section: Section) -> dict[str, Tensor]:
        tensors, path = {}, section.video.path
        for name, reader in self.readers.items():
            if (looked := reader.read([section], np.inf)[0]) is None:
                raise VideoError(path, self._frames.failed[path])
            tensors[f"{name} frames"] = torch.from_numpy(looked.frames)
            tensors[name] = looked.vectors.float().contiguous()
        return tensors

    def _plan(
        self,
        videos: Sequence[LabelledVideo],
        infos: Mapping[Path, VideoInfo],
        encoder: Encoder | None,
    ) -> Plan:
        timed = not self.whole_videos
        task = Task((), Kind.OVERLAPPING_SEGMENTS if timed else Kind.ONE_LABEL)
        fps = choose_fps([replace(v, segments=(_USUAL_BOUT,)) for v in videos], infos, task)
        asked = {"span": self.spans[-1], "fps": fps, "pretrained": encoder is not None}
        settings = Settings.model_validate(asked)
        return make_plan(settings, choose_start(settings), task, videos, infos)

    def _add_encoder(
        self, encoder: Encoder, videos: Sequence[LabelledVideo], learnt: dict[str, Tensor] | None
    ) -> dict[str, Tensor]:
        """Gives what it has learnt from the videos, unless that is known already."""
        windows = {span: path.geometry for span, path in next(iter(self.paths.values())).items()}
        backend = float_backend(self._device, "auto")
        encode = functools.cache(lambda: backend.encoder(encoder.to(self._device), self.spec))

        def placed(twin: Encoder, span: Span) -> Encoder:
            twin.keys = None if self.whole_videos else twin.fitting_keys(windows[span], _KEY_STEP)
            twin.place(windows[span])
            return twin

        reader = KeyReader(encode, placed(encoder, self.spans[-1]).runs, self.spec, self._frames)
        if learnt is None:
            runner = TorchRunner(encoder.to(self._device), self.spec, self._device, False)
            learnt = self._subject(encoder, runner, reader, videos) if encoder.attends else {}
        encoder.subject = learnt.get("subject")
        self.paths[USUAL_ENCODER] = {span: placed(copy.copy(encoder), span) for span in self.spans}
        self.readers[USUAL_ENCODER] = reader
        return learnt

    def _subject(
        self,
        encoder: Encoder,
        runner: TorchRunner,
        reader: KeyReader,
        videos: Sequence[LabelledVideo],
    ) -> dict[str, Tensor]:
        blocks = [(video, number) for video in videos for number in range(self.block_count(video))]
        found = []
        for place in np.unique(np.linspace(0, len(blocks) - 1, _SUBJECT_BLOCKS).astype(int)):
            if (runs := reader.runs(*self._three_frames(*blocks[place]))) is not None:
                found.append(runner.run(encoder.patch_vectors, np.moveaxis(runs, -1, 1)))
        subject = subject_direction(torch.from_numpy(np.stack(found))) if found else None
        return {} if subject is None else {"subject": subject.contiguous()}

    def _three_frames(self, video: LabelledVideo, number: int) -> tuple[Section, np.ndarray]:
        """Some seconds apart, in or just before a block. Keyframes need no others decoded."""
        section, info = self._section(video, number), self.info(video.path)
        if info.width * info.height > _LARGE_PIXELS:
            (start, end), seconds = section.stretch, list[float]()
            for key in frame_starts(video.path)[keyframes(video.path)][::-1].tolist():
                if key <= (seconds[-1] - (end - start) / 4 if seconds else end):
                    seconds.append(key)
            if len(seconds := seconds[:3]) == 3:
                last = self.frame_count(video) - 1
                frames = np.ceil(np.array(seconds[::-1]) * self.fps).astype(int).clip(0, last)
                return replace(section, start=0, stop=last + 1), frames
        return section, section.start + np.array([1, 3, 5]) * section.frames // 6


def _joined(parts: Sequence[Features]) -> Features:
    """Of blocks that follow each other. The vectors still reach past the first and last place."""
    reach = parts[0].vectors.shape[1] - len(parts[0].frames)
    vectors = [part.vectors[:, reach * (number > 0) :] for number, part in enumerate(parts)]
    return Features(np.concatenate([part.frames for part in parts]), torch.cat(vectors, 1))


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(("footage", __version__, parts)).encode()).hexdigest()[:32]
