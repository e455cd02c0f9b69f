import shutil

import numpy as np
import pytest
import torch

import vidspan
from vidspan.auditing import plan
from vidspan.auditing.model import AuditedModel
from vidspan.engines.loading import write_model
from vidspan.evaluation.excerpts import decode
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.extractors.encoder import Keys
from vidspan.video.encode import write_video

STEPS = ("dim", "grey", "bright")


def loaded(net, spec):
    return vidspan.Classifier(net, spec, "cpu", "float32")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"encoder": n}) for name in ("small1", "small17", "small_video") for n in (0, 1)),
        ("small17", {"encoder": 8}),
        ("small17", {"paths": ["motion", "flow"]}),
        ("small33", {"encoder": 8, "paths": ["motion", "change"]}),
    ],
)
def test_an_edit_scores_as_the_edited_file_does(network, noise, tmp_path, name, options):
    model, video = loaded(*network(name, **options)), noise / "test" / "a" / "2.mp4"
    audited, labelled = AuditedModel(model._model, False), LabelledVideo(video, ("a",))
    footage = decode(audited.excerpts(labelled, False)[0], halves=False)
    # Some runs of frames are new, and some were seen in the original.
    order = np.r_[20:34, np.random.default_rng(0).permutation(45)[:10], 4:15]
    write_video(tmp_path / "edited.mp4", footage.pictures[order], 10, lossless=True)
    play = audited.open(footage, True)
    for path, frames in (video, np.arange(45)), (tmp_path / "edited.mp4", order):
        answer = play(frames)
        assert answer.timeline.logits == pytest.approx(model.timeline(path).logits, abs=1e-4)
        assert answer.scores == pytest.approx(list(model.predict(path).scores.values()), abs=1e-5)


@pytest.mark.parametrize("encoder", [False, True])
def test_order_is_nothing_to_span_1(network, steps, encoder):
    model = loaded(*network("small1", STEPS, encoder=encoder, multi_label=True, from_segments=True))
    result = vidspan.audit(model, steps)
    assert result.probes["original"].score == pytest.approx(
        vidspan.evaluate(model, steps).frame_map, abs=1e-3
    )
    for name in "shuffle", "reverse", "reorder":
        assert result.probes[name].change == pytest.approx(0, abs=1e-3)
    assert abs(result.probes["freeze"].change) > 0.01
    assert result.single_action_share == 1


def test_only_new_key_frames_are_encoded(network, noise):
    net, spec = network("small17", encoder=True)
    video = LabelledVideo(noise / "test" / "b" / "3.mp4", ("b",), "test")
    vidspan.audit(loaded(net, spec), [video])
    usual = len(net.encoder.seen)
    # Of 51 frames, four are key frames, and up to four more are when the video is slowed. Five
    # changes to the picture make the first four anew.
    assert usual <= 8 + 5 * 4
    vidspan.audit(loaded(net, spec), [video], thorough=True)
    assert len(net.encoder.seen) > usual + 10


@pytest.mark.parametrize("each", [1, 2, 3, 4])
def test_edits_keep_the_key_frames_where_the_encoder_reads_them(network, noise, each):
    net, spec = network("small33", encoder=True)
    net.encoder.keys = Keys(8, each)
    net.encoder.place(net.geometry)
    audited = AuditedModel(loaded(net, spec)._model, False)
    video = LabelledVideo(noise / "test" / "b" / "3.mp4", ("b",))
    layout = audited.layout(excerpt := audited.excerpts(video, False)[0])
    assert layout.keys.tolist() == np.ravel(net.encoder.all_runs.places(excerpt.count)).tolist()


def test_a_second_audit_encodes_only_the_changed_pictures(
    network, flat_video, tmp_path, monkeypatch
):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / ".cache"))
    net, spec = network("small17", ("dark", "flash"), encoder=True)
    flat_video(tmp_path / "test" / "dark" / "0.mp4", [20] * 16 + [21] * 32, size=(16, 16))
    vidspan.audit(loaded(net, spec), tmp_path)
    first = len(net.encoder.seen)
    vidspan.audit(loaded(net, spec), tmp_path)
    # The store keeps the recorded frames. Five changes to the picture make three key frames anew.
    assert first > len(net.encoder.seen) - first == 5 * 3


def test_an_encoder_of_several_frames_sees_each_edit_on_a_sample(network, ramps, monkeypatch):
    monkeypatch.setattr(plan, "_COSTLY_SAMPLE", 6)
    net, spec = network("small17", ("darker", "lighter"), encoder=8)
    # The answer is whether the encoder's first frame is darker than its last.
    net.encoder.look = lambda clip: (clip[:, :, -1:] - clip[:, :, :1]).mean((3, 4))
    net.fc.weight.data[:], net.fc.bias.data[:] = 0, 0
    net.fc.weight.data[1, -1] = 20
    result = vidspan.audit(loaded(net, spec), ramps)
    original, reverse = result.probes["original"], result.probes["reverse"]
    assert (original.videos, original.score, reverse.videos, reverse.score) == (24, 1, 6, 0)


def test_threads_change_nothing(network, noise):
    model = loaded(*network("small9", multi_label=True))
    alone = vidspan.audit(model, noise)
    torch.set_num_threads(2)
    try:
        assert vidspan.audit(model, noise) == alone
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_the_command_names_what_it_cannot_read(cli, network, noise, tmp_path):
    data, out = shutil.copytree(noise, tmp_path / "data"), tmp_path / "deep" / "report.html"
    (data / "test" / "a" / "broken.mp4").write_bytes(b"no video")
    write_model(tmp_path / "model", *network("small9"))
    done = cli("audit", tmp_path / "model", data, "--out", out, "--json")
    assert done.status == 1
    assert "broken.mp4" in done.err
    assert "broken.mp4" in out.read_text(encoding="utf-8")
    probes = done.json()["probes"]
    for name in "original", "freeze", "shuffle", "reverse", "reorder":
        assert 0 <= probes[name]["low"] <= probes[name]["score"] <= probes[name]["high"] <= 1
    done = cli("audit", tmp_path / "model", noise, "--out", out)
    assert done.status == 0
    assert f"right ({vidspan.evaluate(tmp_path / 'model', noise).top1:.1%})" in done.out
