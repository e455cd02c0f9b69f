"""A model with a temporal head, whose parts follow a subject, gives one set of scores."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import vidspan
from tests.models.zoomed import tiny_encoder, zoomed_model  # noqa: F401
from tests.subjects import pair
from vidspan.engines import runtime
from vidspan.engines.devices import to_clip
from vidspan.engines.loading import write_model
from vidspan.labels.labelled import LabelledVideo
from vidspan.tracking import MOVEMENT, write_tracks
from vidspan.video import decode
from vidspan.video.cache import FrameCache

pytestmark = pytest.mark.usefixtures("tiny_encoder")
PATHS = ["motion", "flow@subject", "track", "tiny", "tiny@subject"]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    made = pair(folder / "a.mp4", seconds=8, seed=1, subjects=2)
    write_tracks(folder / "a.csv", made.tracks)
    return made


def classifier(scene, paths=PATHS, **options):
    net, spec = zoomed_model(paths, numbers=len(MOVEMENT), subjects=2, **options)
    model = vidspan.Classifier(net, spec, "cpu", "float32", FrameCache(limit_bytes=0))
    return model.with_tracks(scene.video.parent)


@torch.no_grad()
def one_pass(model, inputs):
    clips = {}
    for name, part in model.net.parts.items():
        if part.reads_track:
            clips[name] = torch.from_numpy(inputs["track"].T[None])
        else:
            clips[name] = to_clip(inputs["subject" if "@" in name else "frames"][None], model.spec)
    return model.net.window_scores(clips)[0].T.numpy()


@pytest.mark.parametrize("paths", [PATHS, ["tiny@subject"]])
def test_any_chunks_and_any_stretch_give_one_pass(paths, scene, monkeypatch):
    model, track = classifier(scene, paths), scene.tracks.names[1]
    wanted = one_pass(model, model.inputs(scene.video, track=track))
    for frames in 3, 512:
        monkeypatch.setattr("vidspan.engines.engine._MIXED_FRAMES", frames)
        whole = model.timeline(scene.video, track=track)
        np.testing.assert_allclose(whole.logits, wanted, atol=1e-4)
    part = model.timeline(scene.video, track=track, start_seconds=3.3, end_seconds=5)
    inside = (whole.seconds >= 3.3) & (whole.seconds < 5)
    np.testing.assert_allclose(part.logits, wanted[inside], atol=1e-4)


def test_each_track_has_its_own_scores_from_one_decoding(scene, monkeypatch):
    model, opened, pick = classifier(scene), [], decode.pick_frames
    rows = model.rows(LabelledVideo(scene.video, ()))
    alone = [model.timeline(row).logits for row in rows]
    assert [row.track for row in rows] == [*scene.tracks.names]
    assert abs(alone[0] - alone[1]).max() > 1e-3
    monkeypatch.setattr(decode, "pick_frames", lambda *a, **k: opened.append(1) or pick(*a, **k))
    looked, look = [], model.net.encoder.look
    monkeypatch.setattr(model.net.encoder, "look", lambda c: looked.append(len(c)) or look(c))
    unknown = replace(rows[0], track="nobody")
    for *scans, fault in model.arena_scans([([*rows, unknown], None)], timeline=True):
        assert "no track 'nobody'" in str(fault)
        for scan, logits in zip(scans, alone, strict=True):
            np.testing.assert_allclose(scan.timeline().logits, logits, atol=1e-4)
    assert len(opened) == 1
    assert sum(looked) == 20  # The whole picture's key frames serve both tracks.
    with pytest.raises(vidspan.InputError, match="Give `track`"):
        model.predict(scene.video)


def test_a_stream_tracks_as_it_goes_and_keeps_its_delay(scene):
    model, taken = classifier(scene), []
    frames = [*decode.read_frames(scene.video, replace(model.spec.view, width=160, height=120), 10)]
    live = model.stream((taken.append(1) or each for each in frames), track="2")
    chunks, delays = zip(*((c, len(taken) / 10 - c.seconds[0]) for c in live), strict=True)
    assert live.delay_seconds - 0.3 < max(delays) <= live.delay_seconds
    at_once, other = (
        np.concatenate([each.logits for each in model.stream(frames, chunk_frames=50, track=name)])
        for name in "21"
    )
    np.testing.assert_allclose(np.concatenate([c.logits for c in chunks]), at_once, atol=1e-4)
    assert abs(at_once - other).max() > 1e-3
    with pytest.raises(vidspan.InputError, match="'1' or '2'"):
        model.stream(frames)


@pytest.mark.skipif(not runtime.available(), reason="OpenVINO runs on x86-64 only")
def test_compiled_and_exported_it_gives_the_same_scores(scene, tmp_path, monkeypatch, capsys):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = classifier(scene, ["track", "tiny", "tiny@subject"], whole_video=True)
    model._spec = replace(model.spec, clip_seconds=8.0)
    given = {"video": scene.video, "track": scene.tracks.names[0]}
    wanted = one_pass(model, model.inputs(**given))
    write_model(tmp_path / "model", model.net, model.spec)
    vidspan.export(tmp_path / "model", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(["window_logits"], model.inputs(**given))
    np.testing.assert_allclose(exported, wanted, atol=1e-3)

    monkeypatch.setenv("VIDSPAN_BACKEND", "openvino")
    for is_first in True, False:
        loaded = vidspan.load(tmp_path / "model", precision="float32", tracks=scene.video.parent)
        np.testing.assert_allclose(loaded.timeline(**given).logits, wanted, atol=1e-3)
        assert (loaded._model._net is not None) == is_first
    assert "PyTorch instead" not in capsys.readouterr().err
