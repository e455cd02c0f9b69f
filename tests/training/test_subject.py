"""An encoder attends to the subject, and with segment labels reads several key frames."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F

import vidspan
from vidspan.engines.devices import to_clip
from vidspan.engines.loading import read_model
from vidspan.engines.runtime import available
from vidspan.models import table
from vidspan.models.extractors.attention import attend, subject_direction
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.encoder import Encoder
from vidspan.training import start
from vidspan.training.paths import frozen, trials
from vidspan.video.decode import read_frames
from vidspan.video.encode import write_video

FPS, RESTING = 8, 48


class Colours(Encoder):
    """A patch's vector is its colour."""

    num_features, attends, traces_quickly = 3, True, True

    def patch_vectors(self, clip):
        return F.avg_pool2d(clip[:, :, 0], 4).flatten(2).transpose(1, 2)

    def look(self, clip):
        patches = self.patch_vectors(clip)
        subject = [] if self.subject is None else [attend(patches, self.subject)]
        return torch.cat([*subject, patches.mean(1, True)], 2).transpose(1, 2)


@pytest.fixture(scope="module", autouse=True)
def _listed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(table.PARTS, "colours", Colours)
        patch.setattr(start, "load_encoder", lambda *_: Colours().eval())
        yield


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """A red square turns greener or less green, too slowly for neighbouring frames to show it.

    It rests in one place for each bout, and each room has a green of its own.
    """
    root, rows = tmp_path_factory.mktemp("rooms"), ["video,start,end,label,group,split"]
    for room in range(4):
        rng, frames = np.random.default_rng(room), []
        for bout in range(8):
            label, begins = ("ripens", "fades")[(room + bout) % 2], bout * RESTING / FPS
            rows.append(
                f"{room}.mp4,{begins},{begins + RESTING / FPS},{label},{room},"
                + ("train", "test")[room == 3]
            )
            top, left = 8 * rng.integers(3), 8 * rng.integers(4)
            for green in np.linspace(0, 120, RESTING)[:: 1 if label == "ripens" else -1]:
                frames.append(
                    np.full((24, 32, 3), (20, 40 * room + rng.integers(40), 20), np.uint8)
                )
                frames[-1][top : top + 8, left : left + 8] = 250, green, 20
        write_video(root / f"{room}.mp4", frames, FPS, lossless=True)
    (root / "labels.csv").write_text("\n".join(rows))
    return root


@pytest.fixture(scope="module")
def settings(tiny):
    return tiny | {"pretrained": True, "encoder": "colours", "epochs": 1, "int8": False}


@pytest.fixture(scope="module")
def trained(rooms, settings):
    return vidspan.train(rooms / "labels.csv", rooms / "model", **settings | {"span": 33}).model


@pytest.fixture(scope="module")
def frames(trained, rooms):
    return np.stack(list(read_frames(rooms / "3.mp4", read_model(trained)[1].view, FPS)))


def test_a_still_subject_is_found_in_a_new_scene():
    torch.manual_seed(0)
    subject, patches = 6 * torch.eye(16)[0], torch.randn(21, 1, 48, 16).repeat(1, 3, 1, 1)
    for frame in range(3):
        patches[:, frame, 8 * frame : 8 * frame + 6] = subject + torch.randn(21, 6, 16)
    direction = subject_direction(patches[:20])
    assert F.cosine_similarity(attend(patches[20], direction)[:, 0], subject).min() > 0.9
    assert F.cosine_similarity(patches[20].mean(1), subject).max() < 0.9


def test_videos_in_which_nothing_changes_give_the_mean():
    patches = torch.randn(5, 1, 48, 16).repeat(1, 3, 1, 1)
    pooled = attend(patches[0], subject_direction(patches))[:, 0]
    assert F.cosine_similarity(pooled, patches[0].mean(1)).min() > 0.999


def test_an_encoder_that_regards_the_picture_drops_its_subject(
    rooms, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(trials, "_HANDICAPS", {"picture": 1.0})
    results = []
    for name in "dropped", "kept":
        model = vidspan.train(
            rooms / "labels.csv", tmp_path / name, **settings | {"span": 33}
        ).model
        assert read_model(model)[0].options["subject"] == (name == "kept")
        results.append(vidspan.load(model).timeline(rooms / "3.mp4").logits)
        monkeypatch.setattr(Extractor, "drop_subject", lambda _, weight: weight)
    np.testing.assert_allclose(*results, atol=1e-4)


def test_the_subjects_trend_tells_the_classes_apart_in_a_new_room(trained, rooms):
    net, _ = read_model(trained)
    assert (net.span, net.options["key_frames"], net.options["subject"]) == (33, [8, 4], True)
    assert vidspan.evaluate(trained, rooms / "labels.csv").score > 0.85


@pytest.mark.parametrize(("name", "keys"), [("small17", (8, 2)), ("small33", (8, 4))])
def test_the_span_stays_exact(name, keys):
    net = vidspan.create_model(name, 2, paths=["motion", "colours"], width=0.1, key_frames=keys)
    clip = torch.randn(1, 3, 61, 8, 8, requires_grad=True)
    features = net.eval().window_features(clip)[0, -net.encoder.columns :]
    for number, window in enumerate(net.windows(61)):
        (slope,) = torch.autograd.grad(features[:, number].square().sum(), clip, retain_graph=True)
        seen = slope.abs().sum((0, 1, 3, 4)).nonzero()[:, 0].tolist()
        assert window.first <= seen[0] and seen[-1] <= window.last
        assert len(seen) == keys[1] or not 16 <= window.centre < 40


def test_key_frames_that_reach_past_the_span_are_refused(trained, tmp_path):
    file = shutil.copytree(trained, tmp_path / "model") / "model.json"
    stored = json.loads(file.read_text())
    stored["architecture"]["options"]["key_frames"] = [8, 5]
    file.write_text(json.dumps(stored))
    with pytest.raises(vidspan.InputError, match="5 key frames, 8 frames apart, do not fit"):
        vidspan.load(file.parent)


@pytest.mark.parametrize("backend", ["torch", "openvino"][: 1 + available()])
def test_streams_give_the_scores_of_one_pass(backend, trained, frames, rooms, monkeypatch):
    net, spec = read_model(trained)
    with torch.no_grad():
        wanted = net.window_features(to_clip(frames[None], spec)).numpy()
    monkeypatch.setenv("VIDSPAN_BACKEND", backend)
    model = vidspan.load(trained, precision="float32")
    live = model.stream(frames, chunk_frames=7)
    np.testing.assert_allclose(np.concatenate([live.features for _ in live], 2), wanted, atol=2e-3)
    np.testing.assert_allclose(model._scorer.features(frames), wanted, atol=2e-3)


def test_it_is_exported_and_audited(trained, frames, rooms, tmp_path):
    vidspan.export(trained, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(["window_logits"], {"frames": frames})
    wanted = vidspan.load(trained, precision="float32").timeline(rooms / "3.mp4").logits
    np.testing.assert_allclose(exported, wanted, atol=2e-3)
    assert vidspan.audit(trained, rooms / "labels.csv").probes["reverse"].score < 0.6


@pytest.mark.parametrize("span", [33, "video"])
def test_held_out_scores_are_those_in_use(span, rooms, settings, tmp_path, monkeypatch):
    """The whole-video span slides over these recordings, and each pass has edges of its own."""
    seen, real = [], frozen.Frozen.classifier
    monkeypatch.setattr(frozen.Frozen, "classifier", lambda *a: seen.append(a[0]) or real(*a))
    vidspan.train(rooms / "labels.csv", tmp_path, **settings | {"span": span, "frames": 32})
    (net, spec), own = read_model(tmp_path), seen[-1]
    section = next(each for each in own.extracted.features if not each.start)
    (features,) = own._features(own.extracted, span, [section], frozen.AS_RECORDED)
    found = own.scored(span, section, features)

    net.fc = torch.nn.Linear(net.fc.in_features, 2)
    net.fc.weight.data[:, : -net.encoder.columns] = 0
    net.fc.weight.data[:, -net.encoder.columns :] *= features.any(0)
    used = vidspan.Classifier(net, replace(spec, competing=False), "cpu")
    timeline = used.timeline(section.video.path)
    wanted = timeline.logits[timeline.seconds.searchsorted(found.seconds - 1e-6)]
    logits = F.linear(features, net.fc.weight[:, -net.encoder.columns :], net.fc.bias).detach()
    np.testing.assert_allclose(logits[:-2], wanted[:-2], atol=1e-3)
