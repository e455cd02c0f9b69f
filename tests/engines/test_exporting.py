import json
import os
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

import vidspan
from vidspan.engines.graphs import whole
from vidspan.engines.graphs.graph import Graph
from vidspan.geometry import POOLINGS
from vidspan.inference.classifier import Classifier
from vidspan.models.zoo import MODEL_NAMES, TFCNET_MODELS, create_model
from vidspan.store.spec import Calibration, ModelSpec, Order
from vidspan.video.frames import Frames
from vidspan.video.sampling import Sampler
from vidspan.video.view import Crop, View

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

SPEC = ModelSpec(
    ("a", "b", "çé"), View(24, 16), Sampler(fps=25), calibration=Calibration(0.5, 0.1, 2.0, -1.0)
)
slow = pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")


@pytest.fixture(scope="module", autouse=True)
def _each_graph_once():
    """The graphs of `lively`'s networks take seconds, and what is around them takes none."""
    made, make = {}, whole.exported_graph

    def once(path, feed, spec):
        if (key := (path, feed, spec.view.width, spec.view.height)) not in made:
            made[key] = make(path, feed, spec)
        return made[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whole, "exported_graph", once)
        yield


@pytest.fixture
def exported(tmp_path, monkeypatch, capfd):
    """A function from frames to the outputs by name, and the session."""

    def make(net, spec):
        # A folder would not keep the `eps` that makes these networks well-behaved.
        monkeypatch.setattr("vidspan.engines.exporting.read_model", lambda _: (net, spec))
        file = vidspan.export("model", tmp_path / "model.onnx").file
        onnx.checker.check_model(file)
        session = onnxruntime.InferenceSession(file)
        assert "onnxruntime" not in capfd.readouterr().err
        names = [each.name for each in session.get_outputs()]
        return lambda frames: dict(zip(names, session.run(None, {"frames": frames}), strict=True))

    return make


@pytest.fixture
def agrees(exported, footage, film):
    def check(net, spec, lengths, size=(24, 16)):
        run, model = exported(net, spec), Classifier(net, spec, "cpu", "float32")
        for length in lengths:
            found = run(footage(length, *size))
            with model.scan(film(length, *size)) as scan:
                timeline, answer = scan.timeline(), scan.prediction()
            assert found["scores"] == pytest.approx([*answer.scores.values()], abs=1e-3)
            assert found["logits"] == pytest.approx(scan.logits(), abs=1e-3)
            if spec.sampler.kind != "clip":
                order = np.argsort(found["window_centres"], kind="stable")
                assert found["window_logits"][order] == pytest.approx(timeline.logits, abs=1e-3)
                assert found["window_scores"][order] == pytest.approx(timeline.scores, abs=1e-3)
                assert (found["window_centres"][order] + 0.5) / 25 == pytest.approx(
                    timeline.seconds
                )
        assert np.ptp(found["window_logits"], axis=0).max() > 0.01

    return check


@slow
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_every_model_gives_the_scores_of_torch(name, lively, agrees):
    fixed = name in TFCNET_MODELS and TFCNET_MODELS[name].tfc
    agrees(lively(name), SPEC, [32] if fixed else [1, 10, 75])


@slow
@pytest.mark.parametrize(
    "name, options, changes",
    [
        ("tfc_v3d_dw18", {}, {"sampler": Sampler("video", 25, 12)}),
        ("v4d50", {}, {"sampler": Sampler("hybrid", 25, 8, stride=2, units=3)}),
        ("v3d50", {"head_pool": 7}, {"sampler": Sampler("clip", 25, 8, stride=3)}),
        ("bagnet9", {"layout": "table1", "complete_tail": False, "pooling": "feature_max"}, {}),
        ("bagnet17", {"complete_tail": False}, {}),
    ],
)
def test_samplers_poolings_and_options(name, options, changes, lively, agrees):
    agrees(lively(name, **options), replace(SPEC, **changes), [5, 75])


@pytest.mark.parametrize(
    "changes",
    [
        {"multi_label": True, "competing": True},
        {"sampler": Sampler("video", 25, 12)},
        {"sampler": Sampler("hybrid", 25, 8, stride=2, units=3)},
        {"sampler": Sampler("clip", 25, 8, stride=3)},
    ],
)
@pytest.mark.parametrize("pooling", POOLINGS)
def test_what_surrounds_the_network(changes, pooling, lively, agrees, monkeypatch):
    monkeypatch.setattr(net := lively("small9"), "pooling", pooling)
    agrees(net, replace(SPEC, **changes), [5, 75])


@pytest.mark.parametrize("competing", [True, False])
def test_the_order_of_bouts(competing, lively, agrees):
    rows = [{n: 50, (n + 1) % 4: 5} for n in range(4)] if competing else [{0: 9, 1: 2}, {1: 9}] * 3
    kinds = {"multi_label": True, "from_segments": True, "competing": competing}
    agrees(lively("small9"), replace(SPEC, order=Order(0.9, tuple(rows)), **kinds), [1, 75])


@pytest.mark.parametrize("name", [pytest.param("small1", marks=slow), "small17"])
def test_a_small_model_with_its_encoder(name, randomised, agrees):
    torch.manual_seed(0)
    net = randomised(create_model(name, 3, width=0.1, appearance=True, motion_size=[7, 10]))
    net.encoder.blocks = net.encoder.blocks[:1]
    agrees(net, SPEC, [1, 37])


@pytest.mark.parametrize("fit", ["pad", "fill", "stretch"])
@pytest.mark.parametrize("crop", [None, Crop(9, 4, 41, 90)])
def test_frames_of_any_size_are_fitted_much_as_the_decoder_fits_them(fit, crop):
    rows, columns = np.mgrid[:100, :80]
    frame = np.stack([2 * rows, 3 * columns, 250 - rows - columns], -1).astype(np.uint8)
    view = View(24, 16, fit, crop)
    g = Graph()
    fitted = g.input("frames", np.uint8, ["frames", "height", "width", 3])
    fitted = whole._fit(g, whole._cropped(g, fitted, view), view)
    model = g.model({"fitted": (g.to_float(fitted), None)}).SerializeToString()
    session = onnxruntime.InferenceSession(model)
    exact = next(Frames([frame], 25).read(view, None, [0]))
    for given, most in (frame, 3), (exact, 0):
        ((found,),) = session.run(None, {"frames": given[None]})
        assert np.abs(found - exact).mean() <= most


def test_the_command_stores_class_names_and_no_path_and_refuses_other_suffixes(
    lively, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("vidspan.engines.exporting.read_model", lambda _: (lively("small9"), SPEC))
    done = cli("export", tmp_path / "model", "--out", tmp_path / "new/m.onnx", "--json")
    assert done.json()["fps"] == 25
    facts = onnxruntime.InferenceSession(done.json()["file"]).get_modelmeta().custom_metadata_map
    assert json.loads(facts["classes"]) == list(SPEC.classes)
    assert b".py" not in (tmp_path / "new/m.onnx").read_bytes()
    refused = cli("export", tmp_path / "model", "--out", tmp_path / "model/model.json")
    assert refused.status == 2 and "model.onnx" in refused.err


def test_a_smaller_view_is_averaged_as_the_decoder_does():
    frame = np.random.default_rng(0).integers(0, 256, (30, 40, 1), np.uint8).repeat(3, 2)
    g, small = Graph(), View(16, 12)
    given = g.input("frames", np.uint8, ["frames", 30, 40, 3])
    model = g.model({"small": (g.to_float(whole._averaged(g, given, View(40, 30), small)), None)})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (found,) = session.run(None, {"frames": frame[None]})
    assert np.abs(found[0] - next(Frames([frame], 25).read(small, None, [0]))).max() <= 2
