from pathlib import Path

import numpy as np
import pytest

from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions, read_labels, read_study
from vidspan.video.encode import write_video

SAMPLES = Path(__file__).parent / "readers" / "samples"


class Lab:
    """A folder of label files and videos, and what the readers make of it."""

    def __init__(self, root: Path):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def sample(self, name):
        return (SAMPLES / name).read_text(encoding="utf-8")

    def touch(self, *names):
        for name in names:
            self.write(name, b"")

    def film(self, name, seconds, shade=0, fps=5):
        frames = np.full((round(seconds * fps), 16, 16, 3), shade, np.uint8)
        write_video(self.root / name, frames, fps=fps)

    def read(self, name, content=None, **options):
        """The labelled videos by their path in this folder."""
        path = self.root / name if content is None else self.write(name, content)
        videos = read_labels(path, ReadOptions(**options))
        return {
            video.path.as_posix().removeprefix(f"{self.root.as_posix()}/"): video
            for video in videos
            if not video.fault
        }

    def labels(self, *arguments, **options):
        return {name: video.labels for name, video in self.read(*arguments, **options).items()}

    def segments(self, *arguments, **options):
        return {
            name: [(one.start_seconds, one.end_seconds, one.label) for one in video.segments]
            for name, video in self.read(*arguments, **options).items()
        }

    def study(self, name, content=None, **options):
        path = self.root / name if content is None else self.write(name, content)
        return read_study(path, ReadOptions(**options))

    def left_out(self, *arguments, **options):
        return "\n".join(map(str, self.study(*arguments, **options).faults))

    def refusal(self, *arguments, **options):
        with pytest.raises(InputError) as caught:
            self.read(*arguments, **options)
        return str(caught.value)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """For property tests, whose examples all use one folder."""
    return Lab(tmp_path_factory.mktemp("lab"))
