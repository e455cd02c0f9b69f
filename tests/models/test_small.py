"""A small model with a temporal head, and parts on several views."""

import json

import pytest
import safetensors.numpy
import torch

from tests.models.zoomed import tiny_encoder, zoomed_model  # noqa: F401
from vidspan.engines.loading import read_model, write_model
from vidspan.errors import InputError


def clips_for(net, frames):
    return {
        name: torch.rand(1, 3, frames) if part.reads_track else torch.rand(1, 3, frames, 28, 28)
        for name, part in net.parts.items()
    }


@pytest.mark.parametrize("paths", [["flow", "track"], ["motion", "track", "tiny"], ["tiny"]])
def test_no_frame_outside_the_span_reaches_a_window(paths, tiny_encoder):  # noqa: F811
    net, _ = zoomed_model(paths)
    clips = {name: clip.requires_grad_() for name, clip in clips_for(net, 90).items()}
    scores, reaches = net.window_scores(clips), []
    for number in range(20, 24):
        window = net.windows(90)[number]
        grads = torch.autograd.grad(scores[0, :, number].sum(), [*clips.values()], None, True)
        seen = sum(each.transpose(0, 2).flatten(1).abs().sum(1) for each in grads).nonzero()
        assert window.first <= seen.min() and seen.max() <= window.last
        reaches.append(int((seen - window.centre).abs().max()))
    assert 2 * max(reaches) + 1 == net.span > net.grid.span


def test_it_is_stored_whole_with_its_encoder_once(tmp_path, tiny_encoder):  # noqa: F811
    net, spec = zoomed_model(["flow@subject", "track", "tiny", "tiny@subject"])
    write_model(tmp_path, net, spec)
    again, read = read_model(tmp_path)
    clips = clips_for(net, 21)
    assert torch.equal(again(clips), net(clips))
    assert read == spec and read.view_of("tiny@subject").follows
    names = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    assert any(name.startswith("encoder.") for name in names)
    assert not any(name.startswith("tiny@subject.") for name in names)
    with pytest.raises(InputError, match="a clip for each"):
        net(clips["tiny"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"smoothing": 1', '"smoothing": 2'),
        ('"dilations": [1, 4]', '"dilations": [1, 0]'),
        ('"dilations": [1, 4]', '"dilations": [1, 4000000]'),
        ('"reads": ["flow@subject", "track"]', '"reads": ["track"]'),
        ('"reads": ["flow@subject", "track"]', '"reads": ["nothing"]'),
        ('"path_options": {', '"path_options": {"flow@subject": 3, '),
        ('"side": 0.25', '"side": 1e9'),
        ('"subjects": 1', '"subjects": 0'),
        ('"width": 42', '"width": 42000'),
    ],
)
def test_an_edited_description_that_cannot_work_is_refused(old, new, tmp_path):
    write_model(tmp_path, *zoomed_model(["flow@subject", "track"]))
    text = json.dumps(json.loads((file := tmp_path / "model.json").read_text()))
    assert old in text
    file.write_text(text.replace(old, new))
    with pytest.raises(InputError, match="is damaged"):
        read_model(tmp_path)
