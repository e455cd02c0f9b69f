"""Untrained models with a temporal head, whose parts may follow a subject."""

import pytest
import torch
from torch import nn

from vidspan.models.extractors.encoder import Encoder, Keys, Published
from vidspan.models.heads.temporal import TemporalHead
from vidspan.models.table import PARTS, part_class
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View, Zoom


class Tiny(Encoder):
    num_features = 6
    traces_quickly = True
    published = Published("tiny", "", "", "")

    def __init__(self):
        super().__init__()
        self.patches, self.out = nn.Conv2d(3, 4, 7, 7), nn.Linear(4, 6)

    def look(self, clip):
        return self.out(self.patches(clip[:, :, 0]).tanh().mean((2, 3)))[:, :, None]


@pytest.fixture
def tiny_encoder(monkeypatch):
    monkeypatch.setitem(PARTS, "tiny", Tiny)


def zoomed_model(paths, *, numbers=3, subjects=1, whole_video=False, seed=0):
    torch.manual_seed(seed)
    trained = [name for name in paths if not part_class(name).frozen]
    net, frozen = create_model("small9", 2, paths=trained, width=0.25), {}
    for name in (name for name in paths if name not in trained):
        if (kind := part_class(name)).pretrained:
            frozen[name] = kind()
            frozen[name].keys = Keys(4, 2)
        else:
            frozen[name] = kind(9, **({"channels": numbers} if kind.reads_track else {}))
    net.add_paths(frozen, (24, 32))
    inputs = sum(part.channels for part in frozen.values())
    head = TemporalHead(inputs, 2, [1, 4], features=6, channels=4, whole_video=whole_video)
    net.add_temporal(head, [*frozen], 0.7)
    follows = any("@" in name or name == "track" for name in paths)
    spec = ModelSpec(
        ("a", "b"),
        View(56, 42),
        Sampler(fps=10.0),
        multi_label=True,
        from_segments=True,
        zoom=Zoom(0.25, subjects, by_track=subjects > 1) if follows else None,
    )
    views = {name: View(42, 42, follows=True) for name in paths if "@" in name}
    return net.eval(), spec.with_views(views)
