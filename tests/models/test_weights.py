import hashlib
import math

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from vidspan.errors import InputError
from vidspan.models.papers.resnet import Skeleton, VideoResNet
from vidspan.models.weights import _RESNETS, inflate, load_encoder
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


def published_dinov2():
    """Random tensors with the names and shapes of those in `facebook/dinov2-small`."""
    torch.manual_seed(0)
    w = {
        "embeddings.cls_token": torch.randn(1, 1, 384),
        "embeddings.mask_token": torch.randn(1, 384),
        "embeddings.position_embeddings": torch.randn(1, 1 + 37 * 37, 384),
    }
    layers = {"embeddings.patch_embeddings.projection": (384, 3, 14, 14), "layernorm": (384,)}
    for block in (f"encoder.layer.{number}" for number in range(12)):
        for name in "attention.query", "attention.key", "attention.value", "output.dense":
            layers[f"{block}.attention.{name}"] = (384, 384)
        layers |= {f"{block}.mlp.fc1": (1536, 384), f"{block}.mlp.fc2": (384, 1536)}
        layers |= {f"{block}.norm{n}": (384,) for n in (1, 2)}
        w |= {f"{block}.layer_scale{n}.lambda1": torch.rand(384) for n in (1, 2)}
    for name, shape in layers.items():
        w[f"{name}.weight"] = torch.randn(shape) / math.prod(shape[1:]) ** 0.5
        w[f"{name}.bias"] = 0.1 * torch.randn(shape[0])
    return w


def image_dinov2(w, images):
    """The class token, written from the paper and the published weights alone."""

    def own(name):
        return w[f"{name}.weight"], w[f"{name}.bias"]

    def norm(x, name):
        return F.layer_norm(x, (384,), *own(name), 1e-6)

    patches = F.conv2d(images, *own("embeddings.patch_embeddings.projection"), 14)
    places = w["embeddings.position_embeddings"][0]
    grid = F.interpolate(places[1:].T.reshape(1, 384, 37, 37), patches.shape[2:], mode="bicubic")
    first = (w["embeddings.cls_token"] + places[0]).repeat(len(images), 1, 1)
    x = torch.cat([first, (patches + grid).flatten(2).mT], 1)
    for block in (f"encoder.layer.{number}" for number in range(12)):
        query, key, value = (
            F.linear(norm(x, f"{block}.norm1"), *own(f"{block}.attention.attention.{name}"))
            for name in ("query", "key", "value")
        )
        heads = zip(query.split(64, 2), key.split(64, 2), value.split(64, 2), strict=True)
        mixed = torch.cat([(q @ k.mT / 8).softmax(2) @ v for q, k, v in heads], 2)
        mixed = F.linear(mixed, *own(f"{block}.attention.output.dense"))
        x = x + w[f"{block}.layer_scale1.lambda1"] * mixed
        hidden = F.gelu(F.linear(norm(x, f"{block}.norm2"), *own(f"{block}.mlp.fc1")))
        x = x + w[f"{block}.layer_scale2.lambda1"] * F.linear(hidden, *own(f"{block}.mlp.fc2"))
    return norm(x, "layernorm")[:, 0]


@torch.no_grad()
def test_dinov2_computes_what_its_published_weights_describe(tmp_path):
    save_file(weights := published_dinov2(), tmp_path / "dinov2.safetensors")
    encoder = load_encoder("dinov2-small", tmp_path / "dinov2.safetensors")
    images = torch.randn(2, 3, 28, 42)
    for each in encoder, encoder.simplified():
        found = each.look(images[:, :, None])[:, :, 0]
        torch.testing.assert_close(found, image_dinov2(weights, images), atol=1e-3, rtol=1e-3)


def test_without_a_network_the_error_says_what_to_do():
    with pytest.raises(InputError, match=r"--weights FILE.*--no-pretrained"):
        create_model("v3d_dw18", 2, pretrained=True)


@pytest.mark.parametrize("cached", ["pinned commit", "same file", "other file"])
def test_only_the_pinned_weights_are_taken_from_the_cache_or_the_hub(tmp_path, monkeypatch, cached):
    # The hub reads its settings on import, which must come after the tests have set them.
    import huggingface_hub.constants

    weights, asked = image_weights(18, 1), []
    commit, digest = _RESNETS[18].commit, _RESNETS[18].sha256
    folder = tmp_path / "models--timm--resnet18.a1_in1k"
    main = commit if cached == "pinned commit" else "0" * 40
    for part in "refs", f"snapshots/{main}":
        (folder / part).mkdir(parents=True)
    (folder / "refs/main").write_text(main)
    save_file(weights, file := folder / "snapshots" / main / "model.safetensors")
    if cached == "same file":
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
    monkeypatch.setitem(_RESNETS, 18, _RESNETS[18]._replace(sha256=digest))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda *_, revision, token=None, **__: asked.append((revision, token)) or file,
    )
    net = create_model("v3d_dw18", 2, pretrained=True)
    assert torch.equal(net.conv1.weight[:, :, 0], weights["conv1.weight"])
    assert asked == ([(commit, False)] if cached == "other file" else [])
