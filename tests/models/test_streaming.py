import functools
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.engines.devices import to_clip
from vidspan.engines.pytorch import torch_engine
from vidspan.inference.scorer import Scorer
from vidspan.models.zoo import MODEL_NAMES, create_model
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

SPEC = ModelSpec(("a", "b", "c"), View(14, 14), Sampler())

with torch.device("meta"):
    SHORT = [(name, ()) for name in MODEL_NAMES if create_model(name).span != "video"]
SHORT += [
    ("bagnet9", (("layout", "table1"),)),
    ("bagnet9", (("layout", "table1"), ("skip_dead_frames", True))),
    ("bagnet1", (("skip_dead_frames", True),)),
    ("bagnet17", (("complete_tail", False), ("pooling", "feature_max"))),
    ("small9", (("appearance", True), ("motion_size", (8, 8)))),
    ("small33", (("paths", ("flow",)),)),
    ("small33", (("appearance", True),)),
]


@functools.cache
def network(name, options, randomised):
    torch.manual_seed(0)
    return randomised(create_model(name, 3, width=0.0625, **dict(options)))


def streamed(net, frames, sizes):
    scorer = Scorer(torch_engine(net, SPEC, False), SPEC)
    advance = scorer.open(scorer.sights(lambda _, number: frames[number]))
    counts = itertools.takewhile(len(frames).__gt__, itertools.accumulate(itertools.cycle(sizes)))
    parts = [advance(count, False) for count in (*counts, len(frames))]
    parts.append(advance(len(frames), True))
    return scorer.logits(np.concatenate([part for part in parts if part is not None], 2))


def noise(frames):
    return np.random.default_rng(frames).integers(256, size=(frames, 14, 14, 3), dtype=np.uint8)


@pytest.mark.parametrize(("name", "options"), SHORT)
@settings(max_examples=12)
@given(frames=st.integers(1, 70), sizes=st.lists(st.integers(1, 40), min_size=1, max_size=4))
@torch.no_grad()
def test_any_chunks_give_the_scores_of_one_pass(name, options, frames, sizes, randomised):
    net = network(name, options, randomised)
    wanted = net.window_scores(to_clip(noise(frames)[None], SPEC))
    np.testing.assert_allclose(streamed(net, noise(frames), sizes), wanted, rtol=1e-5, atol=1e-4)


@torch.no_grad()
def test_a_stream_of_single_frames_runs_the_tower_once_for_each_window():
    net = create_model("small17", 3, width=0.125).eval()
    images = []
    net.motion.tower.convs.register_forward_hook(lambda _, x, __: images.append(len(x[0])))
    streamed(net, noise(100), [1])
    assert sum(images) == 50 + 3  # One for each window, and the distinct ones past the ends.
