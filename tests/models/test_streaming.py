import functools
import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.models.zoo import MODEL_NAMES, create_model

with torch.device("meta"):
    SHORT = [(name, ()) for name in MODEL_NAMES if create_model(name).span != "video"]
SHORT += [
    ("bagnet9", (("layout", "table1"),)),
    ("bagnet9", (("layout", "table1"), ("skip_dead_frames", True))),
    ("bagnet1", (("skip_dead_frames", True),)),
    ("bagnet17", (("complete_tail", False), ("pooling", "feature_max"))),
    ("small9", (("appearance", True), ("motion_size", (8, 8)))),
    ("small33", (("appearance", True),)),
]


@functools.cache
def network(name, options, randomised):
    torch.manual_seed(0)
    return randomised(create_model(name, 3, width=0.0625, **dict(options)))


def streamed(net, clip, sizes):
    stream, parts, start = net.open_stream(), [], 0
    for size in itertools.cycle(sizes):
        parts.append(stream.push(clip[:, :, start : start + size]))
        if (start := start + size) >= clip.shape[2]:
            break
    parts.append(stream.push(None, last=True))
    return torch.cat([part for part in parts if part is not None], dim=2)


@pytest.mark.parametrize(("name", "options"), SHORT)
@settings(max_examples=12)
@given(frames=st.integers(1, 70), sizes=st.lists(st.integers(1, 40), min_size=1, max_size=4))
@torch.no_grad()
def test_any_chunks_give_the_scores_of_one_pass(name, options, frames, sizes, randomised):
    net = network(name, options, randomised)
    clip = torch.randn(1, 3, frames, 14, 14, generator=torch.Generator().manual_seed(frames))
    scores = net.classify(streamed(net, clip, sizes))
    torch.testing.assert_close(scores, net.window_scores(clip), rtol=1e-5, atol=1e-4)


@torch.no_grad()
def test_a_stream_of_single_frames_runs_the_tower_once_for_each_window():
    net = create_model("small17", 3, width=0.125).eval()
    images = []
    net.motion.tower.convs.register_forward_hook(lambda _, x, __: images.append(len(x[0])))
    streamed(net, torch.randn(1, 3, 100, 8, 8), [1])
    assert sum(images) == 50 + 6  # One for each window, and three past each end of the video.
