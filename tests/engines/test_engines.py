import copy
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import vidspan
from vidspan.engines import runtime
from vidspan.engines.backend import Backend, choose_backend
from vidspan.engines.compiled import GraphRunner
from vidspan.engines.devices import to_clip
from vidspan.engines.folding import with_norms_folded, without_dead_frames
from vidspan.engines.graphs import compiling
from vidspan.engines.graphs.graph import Graph
from vidspan.engines.int8 import measure_ranges
from vidspan.engines.loading import read_model, write_model
from vidspan.geometry import Geometry
from vidspan.inference.classifier import Classifier
from vidspan.inference.scorer import Scorer
from vidspan.models.extractors.dinov2 import DinoV2Small
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.zoo import MODEL_NAMES
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

CPU = torch.device("cpu")
SPEC = ModelSpec(("a", "b", "c"), View(16, 16), Sampler(fps=25))
compiles = pytest.mark.skipif(not runtime.available(), reason="OpenVINO runs on x86-64 only")
slow = pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")


def close(found, wanted, share=1e-3):
    """Within a share of how much the right values differ among themselves."""
    found, wanted = torch.as_tensor(found), torch.as_tensor(wanted)
    return found.shape == wanted.shape and (found - wanted).abs().max() <= share * wanted.std()


def saved(folder, net, spec):
    write_model(folder, net, spec)
    return folder


@pytest.fixture
def frames(footage):
    return lambda count: footage(2 * count).reshape(2, count, 16, 16, 3)


@torch.no_grad()
def scores_alike(engine, net, frames, share=1e-3):
    found = engine.classify(np.concatenate([*map(Scorer(engine, SPEC).features, frames)]))
    return close(found, net.window_scores(to_clip(frames, SPEC)), share)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_folding_norms_changes_no_score(name, lively, frames):
    net = lively(name)
    assert scores_alike(Backend(CPU, "float32", False).engine(net, SPEC), net, frames(21))
    both = with_norms_folded(net), net
    norms = [sum("BatchNorm" in type(m).__name__ for m in each.modules()) for each in both]
    assert norms[0] < norms[1]


@pytest.mark.parametrize("layout", ["default", "table1"])
@pytest.mark.parametrize("name", ["bagnet1", "bagnet9", "bagnet17"])
def test_dead_frames_are_skipped(name, layout, lively, frames):
    net = lively(name, layout=layout)
    engine = Backend(CPU, "float32", False).engine(net, SPEC)
    for count in 1, 8, 9, 30:
        assert scores_alike(engine, net, frames(count))
    if (name, layout) == ("bagnet9", "table1"):
        seen, quick = [], without_dead_frames(net)
        quick.layer1[1].register_forward_pre_hook(lambda _, given: seen.append(given[0].shape))
        quick(to_clip(frames(64)[:1], SPEC))
        assert seen[0][0] * seen[0][2] == 3 * 8  # Of every eight frames, three reach the output.


@compiles
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "tfc_v3d_dw18" else slow) for n in MODEL_NAMES]
)
def test_a_compiled_model_gives_the_same_timeline(name, lively, film, footage, monkeypatch):
    net = lively(name)
    plain = Classifier(net, SPEC, "cpu", "float32")
    wanted = {count: plain.timeline(film(count)).logits for count in (32, 13, 600)}
    monkeypatch.setenv("VIDSPAN_BACKEND", "openvino")
    model = Classifier(net, SPEC, "cpu", "float32")
    assert all(isinstance(model._model.engine.runner(part), GraphRunner) for part in net.parts)
    for count, logits in wanted.items():
        assert close(model.timeline(film(count)).logits, logits, 5e-3)
    if net.span != "video":
        live = [chunk.logits for chunk in model.stream(footage(600), chunk_frames=50)]
        assert close(np.concatenate(live), wanted[600], 5e-3)
    assert close(copy.deepcopy(model).timeline(film(32)).logits, wanted[32], 5e-3)


@compiles
@pytest.mark.parametrize(("precision", "share"), [("float32", 1e-3), ("int8", 0.2), ("bf16", 0.2)])
@torch.no_grad()
def test_the_compiled_encoder(precision, share, footage, capsys, monkeypatch):
    if precision == "bf16" and not torch.cpu._is_avx512_bf16_supported():
        pytest.skip("This processor has no bf16")
    monkeypatch.delattr("torch.export.ShapesCollection")  # The quick exporter suffices.
    torch.manual_seed(0)
    encoder, runs = DinoV2Small().eval(), footage(6, 44, 28)[:, None]
    encoder.blocks = encoder.blocks[:2]
    encoder.place(Geometry())
    spec, clips = replace(SPEC, view=View(44, 28)), to_clip(runs, SPEC)
    ranges = measure_ranges(encoder, clips.split(2))
    found = Backend(CPU, precision, True).encoder(encoder, spec, ranges)(runs)
    assert close(found, encoder(clips)[:, :, 0], share)
    assert close(found, encoder(clips)[:, :, 0]) == (precision == "float32")
    assert "PyTorch instead" not in capsys.readouterr().err


@compiles
def test_int8_is_stored_and_is_the_default_only_where_it_held(
    lively, footage, film, tmp_path, monkeypatch
):
    monkeypatch.delenv("VIDSPAN_BACKEND")
    net = vidspan.load(saved(tmp_path / "plain", lively("tfc_v3d_dw18"), SPEC)).net
    with pytest.raises(vidspan.InputError, match="no int8 form"):
        vidspan.load(tmp_path / "plain", precision="int8")
    net.int8_ranges = measure_ranges(net, [to_clip(footage(32)[None], SPEC)])
    held = saved(tmp_path / "held", net, replace(SPEC, int8=True))
    lost = saved(tmp_path / "lost", net, replace(SPEC, int8=False))
    assert vidspan.load(held, device="cpu").precision == "int8"
    assert vidspan.load(lost, device="cpu").precision != "int8"
    assert vidspan.load(lost, device="cpu", precision="int8").precision == "int8"
    assert not read_model(saved(tmp_path / "trained on", net, SPEC))[0].int8_ranges


class Mean(Encoder):
    """So little that its graph is made at once."""

    num_features, traces_quickly = 3, True

    def __init__(self):
        super().__init__()
        self.gain, self.power = torch.nn.Parameter(torch.ones(3, 1)), 1
        self.offset = torch.zeros(3, 1000)
        self.register_buffer("unstored", torch.zeros(1), persistent=False)
        self.place(Geometry())

    def look(self, clip):
        return self.gain * clip.mean((3, 4)) ** self.power + self.offset[:, 500:501] + self.unstored


@compiles
def test_the_key_of_a_graph_changes_with_whatever_changes_the_graph(lively, monkeypatch):
    def key(path=None, precision="float32", ranges=None, threads=1, **spec):
        given = replace(SPEC, **spec), precision, ranges or {}, threads
        return compiling.recipe_for(path or Mean(), *given).key

    def changed(path, change):
        with torch.no_grad():
            change(path := copy.deepcopy(path))
        return key(path)

    motion, resnet = lively("small9").motion, lively("tsn50")
    keys = [
        key(),
        key(precision="bf16"),
        key(precision="int8", ranges={"layer": torch.ones(2, 1)}),
        key(precision="int8", ranges={"layer": torch.zeros(2, 1)}),
        key(threads=2),
        key(view=View(16, 20)),
        key(view=View(20, 16)),
        key(mean=(0, 0, 0)),
        key(std=(1, 1, 1)),
        changed(Mean(), lambda path: path.gain[2].neg_()),
        changed(Mean(), lambda path: path.offset[1, 500].add_(1)),
        changed(Mean(), lambda path: path.unstored.add_(1)),
        changed(Mean(), lambda path: setattr(path, "power", 2)),
        key(motion),
        changed(motion, lambda path: setattr(path, "size", (8, 8))),
        changed(motion, lambda path: setattr(path.tower.norm, "eps", 0.5)),
        changed(motion, lambda path: path.tower.norm.running_mean.add_(1)),
        changed(motion, lambda path: path.tower.convs[0].append(torch.nn.Tanh())),
        key(resnet),
        changed(resnet, lambda net: setattr(net, "pooling", "feature_max")),
    ]
    assert len(set(keys)) == len(keys)
    assert key(classes=("x",)) == keys[0] and changed(motion, lambda _: None) == key(motion)
    monkeypatch.setattr(runtime, "_environment", lambda: "another processor or version")
    assert key() != keys[0]


@compiles
def test_a_wrong_graph_is_neither_used_nor_kept(footage, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path))
    wrong, runs, trace = Mean(), footage(4)[:, None], compiling.trace
    wrong.gain.data *= 3
    monkeypatch.setattr(compiling, "trace", lambda _, *rest, **__: trace(wrong, *rest, quick=True))
    found = Backend(CPU, "float32", True).encoder(Mean(), SPEC)(runs)
    assert close(found, to_clip(runs, SPEC).mean((2, 3, 4)))
    assert "not give the same result as PyTorch" in capsys.readouterr().err
    with pytest.raises(vidspan.InputError, match="--precision float32"):
        Backend(CPU, "int8", True).encoder(Mean(), SPEC)
    assert not [*tmp_path.rglob("*.vidspan")]


@compiles
def test_a_graph_that_is_right_for_one_length_only_is_refused(lively, monkeypatch):
    def write(path, feed, spec, **_):
        g, clip = Graph(), compiling.example(feed, spec, 1)
        frames = g.input("frames", np.uint8, [1, "frames", 16, 16, 3])
        nothing = g("Mul", g("ReduceMax", g.to_float(frames), keepdims=0), 0.0)
        features = path(to_clip(clip[None], spec)).detach().numpy()
        return g.model({"features": (g("Add", nothing, features), None)})

    monkeypatch.setattr(compiling, "trace", write)
    with pytest.raises(compiling.GraphError, match="same result"):
        compiling.compile_path(lively("small9").motion, SPEC, "float32", {}, 1)


@compiles
def test_graphs_are_kept_and_a_damaged_one_is_made_again(footage, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path))
    runs = footage(4)[:, None]

    def is_compiled_now():
        found = Backend(CPU, "float32", True).encoder(Mean(), SPEC)(runs)
        assert close(found, to_clip(runs, SPEC).mean((2, 3, 4)))
        return "Compiling" in capsys.readouterr().err

    assert is_compiled_now() and not is_compiled_now()
    (entry,) = tmp_path.rglob("*.vidspan")
    scale = (1 / (255 * torch.tensor(SPEC.std))).numpy()[0]
    damaged = entry.read_bytes().replace(scale.tobytes(), (2 * scale).tobytes())
    assert damaged != entry.read_bytes()
    entry.write_bytes(damaged)
    assert is_compiled_now() and not is_compiled_now()


@compiles
def test_a_compiled_model_predicts_without_torch(lively, film, cli, tmp_path, monkeypatch):
    """A picture this large would make the stream's chunks short."""
    spec, videos = replace(SPEC, view=View(320, 240)), [film(3), film(150)]
    folder = saved(tmp_path / "model", lively("small33", motion_size=(16, 16)), spec)
    wanted = cli("predict", folder, *videos, "--json").json()
    monkeypatch.delenv("VIDSPAN_BACKEND")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert "Compiling" in cli("predict", folder, videos[0]).err

    script = "import sys; sys.modules['torch'] = None; from vidspan.cli import main; exit(main())"
    options = "--json", "--segments", tmp_path / "segments.csv", "--picture", tmp_path / "plots"
    command = [sys.executable, "-c", script, "predict", folder, *videos, *options]
    for found, own in zip(json.loads(subprocess.check_output(command)), wanted, strict=True):
        assert found["scores"] == pytest.approx(own["scores"], abs=1e-4)

    # Another classifier over the same paths must not be taken for the one that was noted.
    net, _ = read_model(folder)
    net.fc.bias.data[1] += 100
    assert vidspan.load(saved(folder, net, spec)).predict(videos[0]).scores["b"] > 0.999


def test_a_network_that_trains_on_is_tuned_again(film):
    model = Classifier(vidspan.create_model("small9", 3, width=0.1), SPEC, "cpu", "float32")
    before = model.logits(film(12))
    with torch.no_grad():
        model.net.motion.tower.project.weight.neg_()
    assert not np.allclose(model.logits(film(12)), before)


@compiles
def test_only_costly_networks_and_stored_small_ones_are_compiled(lively, monkeypatch):
    def compiled(name, side, kept=False):
        spec = replace(SPEC, view=View(side, side))
        return choose_backend(lively(name), spec, CPU, "float32", kept=kept, threads=1).compiled

    monkeypatch.delenv("VIDSPAN_BACKEND")
    assert compiled("small9", 16, kept=True) and not compiled("tsn50", 16, kept=True)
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
