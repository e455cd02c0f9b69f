import pytest
import torch

import vidspan


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, flat_video):
    root = tmp_path_factory.mktemp("data")
    flat_video(root / "dark" / "a.mp4", range(0, 120, 5))
    flat_video(root / "light" / "b.mp4", range(250, 10, -10))
    return vidspan.VideoDataset(root, size=(24, 16), crop="4,0,24,24", fps=5, frames=12)


def test_the_saved_model_reads_a_video_as_the_data_set_did(dataset, randomised, tmp_path):
    net = randomised(vidspan.create_model("small9", 2, width=0.25))
    vidspan.save_model(net, tmp_path, dataset)
    model = vidspan.load(tmp_path, device="cpu", precision="float32")
    assert model.classes == ("dark", "light")
    assert len(model.spec.training.trained_on) == 2
    with torch.no_grad():
        for path, (clip, _) in zip(dataset.paths, dataset, strict=True):
            assert model.logits(path) == pytest.approx(net(clip[None])[0].numpy(), abs=1e-4)


def test_a_model_is_replaced_only_on_request(dataset, tmp_path):
    first, second = (vidspan.create_model(name, 2, width=0.25) for name in ("small1", "small9"))
    vidspan.save_model(first, tmp_path, dataset)
    with pytest.raises(vidspan.InputError, match="overwrite=True"):
        vidspan.save_model(second, tmp_path, dataset)
    vidspan.save_model(second, tmp_path, dataset, overwrite=True)
    assert vidspan.load(tmp_path).span == 9


def test_a_network_that_could_not_be_loaded_is_refused(dataset, tmp_path):
    changed, three = (vidspan.create_model("small1", n, width=0.25) for n in (2, 3))
    changed.fc = torch.nn.Sequential(torch.nn.Dropout(), changed.fc)
    for net, message in (
        (torch.nn.Linear(1, 2), "create_model"),
        (changed, "fc"),
        (three, "2 classes"),
    ):
        with pytest.raises(vidspan.InputError, match=message):
            vidspan.save_model(net, tmp_path, dataset)
    assert not list(tmp_path.iterdir())
