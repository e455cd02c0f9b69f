import hashlib

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from vidspan.errors import InputError
from vidspan.models.papers.resnet import Skeleton, VideoResNet
from vidspan.models.weights import PINNED, inflate
from vidspan.models.zoo import PAPER_MODELS, TFCNET_MODELS, create_model


def image_weights(depth, width):
    torch.manual_seed(0)
    state = VideoResNet(Skeleton(depth=depth, width=width), 5).state_dict()
    return {name: (t[:, :, 0] if t.ndim == 5 else t).contiguous() for name, t in state.items()}


def image_resnet(w, images):
    """A plain 2D ResNet, written from its weights alone."""

    def layer(x, conv, norm, stride=1):
        kernel = w[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(w[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted({name[:8] for name in w if name.startswith("layer")}):
        stride = 2 if block.endswith("0") and block != "layer1.0" else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in w else (stride, 1)
        out = x
        for n, s in enumerate(strides, 1):
            out = layer(out.relu(), f"{block}.conv{n}", f"{block}.bn{n}", s)
        if f"{block}.downsample.0.weight" in w:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + out).relu()
    return F.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"])


@pytest.mark.parametrize("name", [*TFCNET_MODELS, "r3d50"])
def test_added_layers_leave_the_image_network_unchanged(name):
    weights = image_weights(PAPER_MODELS[name].depth, 0.125)
    net = create_model(name, 5, width=0.125).eval()
    inflate(net, weights)
    # r3d50 pools over time, so only a still clip can match.
    frames = torch.randn(1 if name == "r3d50" else 8, 3, 32, 32).expand(8, -1, -1, -1)
    logits = net(frames.transpose(0, 1)[None])[0]
    torch.testing.assert_close(logits, image_resnet(weights, frames).mean(0), atol=1e-3, rtol=1e-4)


def test_weights_come_from_a_local_file(tmp_path):
    weights = image_weights(18, 1)
    save_file(weights, tmp_path / "resnet18.safetensors")
    net = create_model("tfc_v3d_dw18", 2, pretrained=tmp_path / "resnet18.safetensors")
    assert torch.equal(net.conv1.weight[:, :, 0], weights["conv1.weight"])
    with pytest.raises(InputError, match="does not hold the weights of facebook/dinov2-small"):
        create_model("small9", 2, pretrained=tmp_path / "resnet18.safetensors")


def test_without_a_network_the_error_says_what_to_do():
    with pytest.raises(InputError, match=r"--weights FILE.*--no-pretrained"):
        create_model("v3d_dw18", 2, pretrained=True)


@pytest.mark.parametrize("cached", ["pinned commit", "same file", "other file"])
def test_only_the_pinned_weights_are_taken_from_the_cache_or_the_hub(tmp_path, monkeypatch, cached):
    # The hub reads its settings on import, which must come after the tests have set them.
    import huggingface_hub.constants

    repository, weights, asked = "timm/resnet18.a1_in1k", image_weights(18, 1), []
    commit, digest = PINNED[repository]
    folder = tmp_path / "models--timm--resnet18.a1_in1k"
    main = commit if cached == "pinned commit" else "0" * 40
    for part in "refs", f"snapshots/{main}":
        (folder / part).mkdir(parents=True)
    (folder / "refs/main").write_text(main)
    save_file(weights, file := folder / "snapshots" / main / "model.safetensors")
    if cached == "same file":
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
    monkeypatch.setitem(PINNED, repository, (commit, digest))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda *_, revision, **__: asked.append(revision) or file,
    )
    net = create_model("v3d_dw18", 2, pretrained=True)
    assert torch.equal(net.conv1.weight[:, :, 0], weights["conv1.weight"])
    assert asked == ([commit] if cached == "other file" else [])
