import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import vidspan
from vidspan.engines import runtime
from vidspan.engines.backend import Backend, choose_backend
from vidspan.engines.compiled import CompiledEncoder
from vidspan.engines.devices import to_clip
from vidspan.engines.graphs.graph import Graph
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import read_model, write_model
from vidspan.inference.classifier import Classifier
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.models.zoo import MODEL_NAMES
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

CPU = torch.device("cpu")
SPEC = ModelSpec(("a", "b", "c"), View(16, 16), Sampler(fps=25))
compiles = pytest.mark.skipif(not runtime.available(), reason="OpenVINO runs on x86-64 only")


def close(found, wanted, share=1e-3):
    """Within a share of how much the right values differ among themselves."""
    found, wanted = torch.as_tensor(found), torch.as_tensor(wanted)
    return found.shape == wanted.shape and (found - wanted).abs().max() <= share * wanted.std()


@pytest.fixture
def clips(footage):
    return lambda frames: to_clip(footage(2 * frames, 24, 16).reshape(2, frames, 16, 24, 3), SPEC)


@pytest.mark.parametrize("name", MODEL_NAMES)
@torch.no_grad()
def test_folding_norms_changes_no_score(name, lively, clips):
    net = lively(name)
    tuned = Backend(CPU, "float32", False).tune(net)
    assert close(tuned.window_scores(clips(21)), net.window_scores(clips(21)))
    norms = [sum("BatchNorm" in type(m).__name__ for m in each.modules()) for each in (tuned, net)]
    assert norms[0] < norms[1]


@pytest.mark.parametrize("layout", ["default", "table1"])
@pytest.mark.parametrize("name", ["bagnet1", "bagnet9", "bagnet17"])
@torch.no_grad()
def test_dead_frames_are_skipped(name, layout, lively, clips):
    net = lively(name, layout=layout)
    tuned = Backend(CPU, "float32", False).tune(net)
    for frames in 1, 8, 9, 30:
        assert close(tuned.window_scores(clips(frames)), net.window_scores(clips(frames)))
    if (name, layout) == ("bagnet9", "table1"):
        seen = []
        tuned.layer1[1].register_forward_pre_hook(lambda _, given: seen.append(given[0].shape))
        tuned(clips(64)[:1])
        assert seen[0][0] * seen[0][2] == 3 * 8  # Of every eight frames, three reach the output.


@compiles
@pytest.mark.parametrize(
    "name", ["tsn50", "bagnet9", "bagnet17", "r3d50", "tfc_v3d_dw18", "se_v3d50", "v4d50"]
)
@torch.no_grad()
def test_a_compiled_network_gives_the_same_scores(name, lively, clips):
    net = lively(name)
    tuned = Backend(CPU, "float32", True).tune(net)
    for frames in 32, 13:
        assert close(tuned.window_scores(clips(frames)), net.window_scores(clips(frames)))


@compiles
@pytest.mark.parametrize("name", ["bagnet9", "bagnet17", "v3d_dw18"])
def test_a_compiled_model_streams_the_same_timeline(name, lively, film, footage, monkeypatch):
    wanted = Classifier(lively(name), SPEC, "cpu", "float32").timeline(film(300)).logits
    monkeypatch.setenv("VIDSPAN_BACKEND", "openvino")
    model = Classifier(lively(name), SPEC, "cpu", "float32")
    assert model._scorer.backend.compiled
    assert close(model.timeline(film(300)).logits, wanted)
    live = np.concatenate([chunk.logits for chunk in model.stream(footage(300), chunk_frames=50)])
    assert close(live, wanted)
    assert close(copy.deepcopy(model).timeline(film(300)).logits, wanted)


@compiles
@torch.no_grad()
def test_the_compiled_encoder_in_float32_and_int8():
    torch.manual_seed(0)
    encoder, images = DinoV2Small().eval(), torch.randn(6, 3, 30, 42)
    encoder.blocks = encoder.blocks[:2]
    wanted = encoder(images)
    assert close(CompiledEncoder(encoder, False, {})(images), wanted)
    rounded = CompiledEncoder(encoder, False, measure_ranges(encoder, images.split(2)))(images)
    assert close(rounded, wanted, 0.2) and not close(rounded, wanted)


@compiles
@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="No bf16")
@pytest.mark.parametrize("name", ["small17", "tfc_v3d_dw18", "bagnet9"])
@torch.no_grad()
def test_compiled_in_bf16(name, lively, clips):
    net, backend = copy.deepcopy(lively(name)), Backend(CPU, "bf16", True)
    if name == "small17":
        net.add_encoder(DinoV2Small(), [16, 24])
        net.encoder.blocks = net.encoder.blocks[:2]
    with backend.autocast():
        found = backend.tune(net).window_features(clips(32))
    wanted = net.window_features(clips(32))
    assert 0 < (found - wanted).abs().mean() < 0.1 * wanted.std()


@compiles
def test_int8_is_stored_and_is_the_default_only_where_it_held(lively, footage, film, tmp_path):
    net = vidspan.load(saved(tmp_path / "plain", lively("tfc_v3d_dw18"), SPEC)).net
    with pytest.raises(vidspan.InputError, match="no int8 form"):
        vidspan.load(tmp_path / "plain", precision="int8")
    net.int8_ranges = measure_ranges(net, [to_clip(footage(32)[None], SPEC)])
    held = saved(tmp_path / "held", net, replace(SPEC, int8=True))
    lost = saved(tmp_path / "lost", net, replace(SPEC, int8=False))
    assert vidspan.load(held, device="cpu").precision == "int8"
    assert vidspan.load(lost, device="cpu").precision != "int8"
    exact, rounded = (
        vidspan.load(lost, device="cpu", precision=precision).timeline(film(32)).logits
        for precision in ("float32", "int8")
    )
    assert close(rounded, exact, 0.5) and not close(rounded, exact)
    assert not read_model(saved(tmp_path / "trained on", net, SPEC))[0].int8_ranges


def saved(folder, net, spec):
    write_model(folder, net, spec)
    return folder


@compiles
def test_compiled_models_are_kept_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path))
    written = []

    def doubled(identity):
        def write():
            written.append(identity)
            g = Graph()
            return g, g("Mul", g.input("x", np.float32, [2]), 2.0)

        program = runtime.Program(write, identity, bf16=False, streams=False, threads=1)
        return program([np.float32([1, 2])])[0].tolist()

    assert doubled("one") == doubled("one") == [2, 4]
    (entry,) = tmp_path.rglob("*.vidspan")
    entry.write_bytes(entry.read_bytes().replace(np.float32(2).tobytes(), np.float32(3).tobytes()))
    assert doubled("one") == doubled("other") == [2, 4]
    assert written == ["one", "one", "other"]


def test_a_network_that_trains_on_is_tuned_again(film):
    model = Classifier(vidspan.create_model("small9", 3, width=0.1), SPEC, "cpu", "float32")
    before = model.logits(film(12))
    with torch.no_grad():
        model.net.motion.tower.project.weight.neg_()
    assert not np.allclose(model.logits(film(12)), before)


@compiles
def test_only_costly_networks_are_compiled(lively, monkeypatch):
    def compiled(name, side):
        spec = replace(SPEC, view=View(side, side))
        return choose_backend(lively(name), spec, CPU, "float32").compiled

    assert compiled("tsn50", 1024) and not compiled("tsn50", 16) and not compiled("small9", 1024)
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
    assert not compiled("tsn50", 1024)
    monkeypatch.setenv("VIDSPAN_BACKEND", "openvion")
    with pytest.raises(vidspan.InputError, match="Did you mean 'openvino'"):
        compiled("tsn50", 1024)


@compiles
def test_openvino_is_loaded_without_its_telemetry():
    script = (
        "import sys; sys.modules['openvino_telemetry'] = None\n"
        "from vidspan.engines.runtime import _core\n"
        "print(_core().available_devices, [m for m in sys.modules if 'openvino.tools' in m])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"CPU" in done.stdout and b"ovc" not in done.stdout
