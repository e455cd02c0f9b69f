"""Training again after a label changes decodes nothing and extracts nothing."""

import shutil
from collections import Counter

import pytest
import torch
import torch.nn.functional as F

import vidspan
from vidspan.models.extractors import flow
from vidspan.models.extractors.attention import attend
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.table import PARTS
from vidspan.training import extraction, gathering, start
from vidspan.video import container

counts = Counter()


class Counted(Encoder):
    num_features, attends = 3, True

    def patch_vectors(self, clip):
        counts["encoded"] += len(clip)
        return F.avg_pool2d(clip[:, :, 0], 4).flatten(2).transpose(1, 2)

    def look(self, clip):
        patches = self.patch_vectors(clip)
        return torch.cat([attend(patches, self.subject), patches.mean(1, True)], 2).transpose(1, 2)


@pytest.fixture
def train(tiny, tmp_path, monkeypatch):
    """Gives how often videos were opened, and how much each extractor looked at."""
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(PARTS, "counted", Counted)
    monkeypatch.setattr(start, "load_encoder", lambda *_: Counted().eval())
    for owner, name, what in (container.av, "open", "opened"), (flow, "describe", "flow"):
        real = getattr(owner, name)

        def counting(*given, real=real, what=what, **options):
            counts[what] += 1
            return real(*given, **options)

        monkeypatch.setattr(owner, name, counting)

    def run(data, **more):
        counts.clear()
        settings = tiny | {"paths": "motion,flow,counted", "pretrained": True, "int8": False}
        settings |= {"size": None, "epochs": 1}
        vidspan.train(data, tmp_path / "model", overwrite=True, **settings | more)
        return dict(counts)

    return run


def test_a_video_moves_to_another_class(train, sideways, tmp_path):
    data = shutil.copytree(sideways / "train", tmp_path / "data")
    assert train(data).keys() == {"opened", "flow", "encoded"}
    (data / "left/3.mp4").rename(data / "right/moved.mp4")
    assert train(data) == {}
    shutil.copy(sideways / "test/left/5.mp4", data / "left/new.mp4")
    one_more = train(data)
    assert (one_more["flow"], one_more["encoded"]) == (1, 3)


def test_segments_are_renamed_moved_and_deleted(train, recordings, tmp_path):
    table = shutil.copytree(recordings.parent, tmp_path / "data") / recordings.name
    assert train(table, folds="auto").keys() == {"opened", "flow", "encoded"}
    header, first, second, _, *rest = table.read_text().splitlines()
    video, begins, _, *others = second.split(",")
    shorter = ",".join([video, begins, str(float(begins) + 0.3), *others])
    table.write_text("\n".join([header, *rest[::-1], first.replace("left", "right"), shorter]))
    assert train(table, folds="auto") == {}


def test_what_the_time_left_out_stays_out_until_there_is_more(
    train, sideways, tmp_path, monkeypatch
):
    data = shutil.copytree(sideways / "train", tmp_path / "data")
    timed = {"epochs": None, "time": 1}
    monkeypatch.setattr(extraction, "_SHARE", 0)
    monkeypatch.setattr(gathering, "_PASSES_AT_A_TIME", 12)
    train(data, **timed)
    (data / "left/3.mp4").rename(data / "right/moved.mp4")
    monkeypatch.setattr(extraction, "_SHARE", 100)
    assert train(data, **timed).keys() <= {"opened"}  # The network reads while it has time.
    assert train(data)["encoded"] >= 20


def test_an_extractor_that_failed_its_trial_is_tried_on_the_same_videos(
    train, sideways, tmp_path, monkeypatch, capsys
):
    data = shutil.copytree(sideways / "train", tmp_path / "data")
    monkeypatch.setattr(extraction, "_TRIAL_SECTIONS", 15)
    monkeypatch.setattr(
        Counted,
        "patch_vectors",
        lambda _, clip: counts.update(encoded=len(clip)) or torch.ones(len(clip), 4, 3),
    )
    assert train(data, folds=2)["encoded"] == 24 * 3 + 15  # For the subject, and then in the trial.
    (data / "left/3.mp4").rename(data / "right/moved.mp4")
    assert train(data, folds=2) == {}
    assert capsys.readouterr().err.count("A trial shows that appearance says little") == 2
