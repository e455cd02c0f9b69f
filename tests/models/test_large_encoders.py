"""On tiny settings with random weights, against the library's own models."""

import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import vidspan
from vidspan.engines.backend import Backend
from vidspan.engines.devices import to_clip
from vidspan.engines.graphs.compiling import exported_graph
from vidspan.engines.graphs.tracing import feed_of
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import write_model
from vidspan.models.table import PARTS
from vidspan.models.weights import load_encoder
from vidspan.store.spec import ModelSpec
from vidspan.training.plan import choose_frozen
from vidspan.training.settings import Settings
from vidspan.training.start import choose_start
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

pytestmark = pytest.mark.skipif(not find_spec("transformers"), reason="Needs vidspan[encoders]")

SPEC = ModelSpec(("a", "b", "c"), View(60, 32), Sampler(fps=25))
LAYER = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
FRAMES = LAYER | {"intermediate_size": 32}
TINY = {
    "xclip-base": FRAMES | {f"mit_{key}": value for key, value in FRAMES.items()},
    "vjepa2-large": LAYER,
}


@pytest.fixture(params=TINY)
def name(request, monkeypatch):
    monkeypatch.setattr(PARTS[request.param], "settings", TINY[request.param])
    torch.manual_seed(0)
    return request.param


def small(model, name):
    """Only the encoder reaches its scores."""
    net = vidspan.create_model(model, 3, width=0.0625, paths=["motion", name]).eval()
    net.fc.weight.data[:, : net.motion.num_features] = 0
    return net


@torch.no_grad()
def test_the_vector_is_the_librarys_own(name, tmp_path):
    import transformers

    if name == "xclip-base":
        text, video = FRAMES | {"vocab_size": 49_408}, torch.randn(2, 8, 3, 224, 224)
        config = transformers.XCLIPConfig(
            text_config=text, vision_config=TINY[name], projection_dim=24, prompt_layers=1
        )
        whole = transformers.XCLIPModel(config).eval()
        wanted = whole.get_video_features(video).pooler_output
    else:
        config = transformers.VJEPA2Config(**LAYER, crop_size=48, pred_num_hidden_layers=1)
        whole, video = transformers.VJEPA2Model(config).eval(), torch.randn(2, 8, 3, 48, 48)
        for parameter in whole.encoder.layer.parameters():
            parameter.normal_(std=0.5)  # Weak attention would hide where the tokens lie.
        wanted = whole.get_vision_features(video).mean(1)
    save_file(whole.state_dict(), tmp_path / "published.safetensors")
    found = load_encoder(name, tmp_path / "published.safetensors").look(video.transpose(1, 2))
    torch.testing.assert_close(found[:, :, 0], wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", ["small9", "small17", "small33"])
def test_each_window_sees_eight_frames_within_its_span(model, name):
    net, clip = (
        small(model, name),
        torch.randn(1, 3, 2 * int(model[5:]), 32, 32, requires_grad=True),
    )
    scores, counts = net.requires_grad_(False).window_scores(clip), []
    for number, window in enumerate(net.windows(clip.shape[2])):
        (gradient,) = torch.autograd.grad(scores[0, 0, number], clip, retain_graph=True)
        seen = gradient.abs().sum((0, 1, 3, 4)).nonzero()
        assert window.first <= seen.min() and seen.max() <= window.last
        counts.append(len(seen))
    assert max(counts) == 8


def test_a_span_that_cannot_hold_eight_frames_is_refused(name):
    assert PARTS[name].fits(9) and not PARTS[name].fits(1)
    with pytest.raises(vidspan.InputError, match="span"):
        small("small1", name)


@pytest.mark.parametrize("model", ["small9", "small33"])
@torch.no_grad()
def test_it_saves_loads_and_streams(model, name, footage, film, tmp_path, monkeypatch):
    net, frames = small(model, name), footage(61, 60, 32)
    wanted = net.window_scores(to_clip(frames[None], SPEC))[0].T.numpy()
    assert np.ptp(wanted, axis=0).min() > 1e-3
    write_model(tmp_path, net, SPEC)
    monkeypatch.delenv("VIDSPAN_BACKEND")
    loaded = vidspan.load(tmp_path, device="cpu", precision="float32")
    np.testing.assert_allclose(loaded.timeline(film(61, 60, 32)).logits, wanted, atol=1e-4)
    live = np.concatenate([chunk.logits for chunk in loaded.stream(frames, chunk_frames=3)])
    np.testing.assert_allclose(live, wanted, atol=1e-4)

    runs = frames[:16].reshape(2, 8, 32, 60, 3)
    vectors = Backend(torch.device("cpu"), "float32", True).encoder(net.encoder, SPEC)(runs)
    np.testing.assert_allclose(vectors, net.encoder(to_clip(runs, SPEC))[:, :, 0], atol=1e-5)
    assert not measure_ranges(net.encoder, [to_clip(runs, SPEC)])


@pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")
@torch.no_grad()
def test_its_exported_graph_gives_its_vectors(name, footage):
    import onnxruntime

    encoder, runs = small("small17", name).encoder, footage(40, 60, 32).reshape(5, 8, 32, 60, 3)
    graph = exported_graph(encoder, feed_of(encoder), SPEC).SerializeToString()
    (found,) = onnxruntime.InferenceSession(graph).run(None, {"frames": runs})
    np.testing.assert_allclose(found, encoder(to_clip(runs, SPEC)), atol=1e-4)


def test_a_large_encoder_is_used_only_on_request(name, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 256)
    for asked, used in (None, "dinov2-small"), (name, name):
        assert choose_frozen(choose_start(Settings(time="24h", encoder=asked)))[-1] == used


@pytest.mark.parametrize("found", [None, SimpleNamespace(__version__="4.57.1")])
def test_without_the_library_or_with_an_old_one_the_error_says_what_to_install(
    name, found, cli, film, tmp_path, monkeypatch
):
    write_model(tmp_path, small("small9", name), SPEC)
    for module in [each for each in sys.modules if each.partition(".")[0] == "transformers"]:
        monkeypatch.setitem(sys.modules, module, found if module == "transformers" else None)
    assert not PARTS[name].installed()
    done = cli("predict", tmp_path, film(3))
    assert done.status == 2 and "vidspan[encoders]" in done.err and "damaged" not in done.err
    assert ("this is 4.57.1" in done.err) == bool(found)
