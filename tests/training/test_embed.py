import numpy as np
import pytest

import vidspan
from vidspan.engines.loading import write_model
from vidspan.store.spec import ModelSpec
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

SPEC = ModelSpec(("a", "b", "c"), View(32, 24), Sampler(fps=10))


@pytest.fixture
def videos(tmp_path, footage):
    for name in "one", "below/two":
        write_video(tmp_path / f"videos/{name}.mp4", footage(50 + len(name), 32, 24), 10)
    return tmp_path / "videos"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("small33", {"paths": ["motion", "flow"], "motion_size": [12, 16]}),
        ("small17", {"appearance": True, "key_frames": [8, 2]}),
        ("small_video", {"paths": ["flow"]}),
        ("bagnet9", {}),
    ],
)
def test_a_models_features_give_its_scores(name, options, videos, randomised, monkeypatch):
    monkeypatch.setattr("vidspan.models.extractors.dinov2._DEPTH", 1)
    net = randomised(vidspan.create_model(name, 3, width=0.125, **options))
    model = vidspan.Classifier(net, SPEC, "cpu", "float32")
    (written,) = vidspan.embed(videos / "one.mp4", videos.parent / "out", model=model).files
    timeline, arrays = model.timeline(videos / "one.mp4"), np.load(written.file)
    weight, bias = (each.detach().numpy() for each in net.fc.parameters())
    np.testing.assert_allclose(arrays["seconds"], timeline.seconds)
    np.testing.assert_allclose(arrays["features"] @ weight.T + bias, timeline.logits, atol=1e-3)
    assert [*dict.fromkeys(arrays["parts"])] == net.options.get("paths", [name])
    assert arrays["features"].shape == (written.windows, written.features)


def test_the_command_names_what_fails_and_keeps_what_is_not_its_own(videos, cli, monkeypatch):
    out = videos.parent / "out"
    given = "embed", videos, "--out", out, "--no-pretrained"
    (videos / "bad.mp4").write_bytes(b"no video")
    done = cli(*given, "--json")
    assert done.status == 1 and "bad.mp4" in done.err
    assert {each["file"] for each in done.json()} == {
        str(out / "one.npz"),
        str(out / "below/two.npz"),
    }
    assert np.load(out / "one.npz")["seconds"] == pytest.approx(np.arange(0.05, 5.3, 0.2))

    monkeypatch.setattr("vidspan.inference.source.read_views", None)  # The store has it all by now.
    (videos / "bad.mp4").unlink()
    assert cli(*given).status == 0
    (out / "one.npz").write_text("mine")
    assert cli(*given).status == 2 and (out / "one.npz").read_text() == "mine"
    assert cli(*given, "--overwrite").status == 0 and (out / "one.npz.bak").read_text() == "mine"
    assert cli("embed", videos / "gone.mp4", "--out", out, "--no-pretrained").status == 2


def test_suggest_reads_the_store(videos, lively, monkeypatch):
    write_model(model := videos.parent / "model", lively("small9"), SPEC)
    first = vidspan.suggest(model, videos).suggestions
    monkeypatch.setattr("vidspan.inference.source.read_views", None)
    assert first and vidspan.suggest(model, videos).suggestions == first
