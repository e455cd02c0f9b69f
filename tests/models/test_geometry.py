"""What each model claims of its windows, against the gradient."""

import pytest
import torch

from vidspan.models.zoo import BAGNETS, MODEL_NAMES, create_model

SPANS = {
    "r3d50": 217,
    "bagnet1": 1,
    "bagnet9": 9,
    "bagnet17": 17,
    "bagnet33": 33,
    "tsn50": 1,
    "v3d50": 19,
    "v3d_dw18": 33,
    "v3d_dw50": 27,
    "small1": 1,
    "small9": 9,
    "small17": 17,
    "small33": 33,
    "small65": 65,
}


def frames_seen(net, frames, window=None, size=24):
    torch.manual_seed(0)
    clip = torch.randn(2, 3, frames, size, size, dtype=torch.float64, requires_grad=True)
    scores = net.double().window_scores(clip)
    (scores if window is None else scores[:, :, window]).sum().backward()
    return clip.grad.abs().sum((0, 1, 3, 4)).nonzero().flatten().tolist()


def narrow(name, randomised, **options):
    torch.manual_seed(0)
    return randomised(create_model(name, 3, width=0.125, **options))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_the_claimed_span_is_the_measured_one(name, randomised):
    net = narrow(name, randomised)
    assert net.span == SPANS.get(name, "video")
    frames = 32 if net.span == "video" else net.span + 40
    middle = len(net.windows(frames)) // 2
    assert len(frames_seen(net, frames, middle)) == (frames if net.span == "video" else net.span)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_windows_at_the_edges_see_the_frames_they_claim(name, randomised):
    net = narrow(name, randomised)
    for index in (0, -1):
        window = net.windows(37)[index]
        assert frames_seen(net, 37, index, 16) == list(range(window.first, window.last + 1))


@pytest.mark.parametrize(
    ("name", "span", "default_windows", "table1_windows"),
    [("bagnet1", 1, 8, 8), ("bagnet9", 7, 7, 8), ("bagnet17", 11, 6, 7), ("bagnet33", 19, 4, 6)],
)
def test_the_published_layout(name, span, default_windows, table1_windows, randomised):
    net = narrow(name, randomised, layout="table1", complete_tail=False)
    assert net.span == span == len(frames_seen(net, 40, 1))
    assert len(net.windows(64)) == table1_windows
    assert len(narrow(name, randomised, complete_tail=False).windows(64)) == default_windows


@pytest.mark.parametrize("name", [name for name in MODEL_NAMES if SPANS.get(name) != 1])
def test_every_frame_reaches_the_output(name, randomised):
    net = narrow(name, randomised)
    unpadded = name in BAGNETS or name.startswith("small")
    for frames in (1, 2, 8, 9, 10, 16, 34, 35, 41, 42) if unpadded else (1, 11):
        assert frames_seen(net, frames, size=16) == list(range(frames))


@pytest.mark.parametrize("name", ["small1", "small9", "small17"])
def test_the_encoder_stays_within_the_window(name, randomised):
    net = narrow(name, randomised, appearance=True)
    net.fc.weight.data[:, : net.motion.num_features] = 0
    frames = 3 if name == "small1" else 19
    for index in (0, len(net.windows(frames)) // 2, -2, -1):
        window = net.windows(frames)[index]
        (key,) = frames_seen(net.requires_grad_(False), frames, index, 14)
        assert window.first <= key <= window.last
