"""The videos and encoder weights of the stored examples, the same on every platform.

They come from SHAKE-128 and integer arithmetic, as NumPy does not promise its random streams.
The videos have the size that the examples read, so no scaler touches them.
"""

import hashlib
import json
import math

import numpy as np
from safetensors.numpy import save_file

from vidspan.video.encode import write_video

FPS, WIDTH, HEIGHT = 10, 32, 24
STEPS = {"left": -1, "right": 1}
NEW_VIDEOS = ("new/short.mp4", "new/long.mp4")


def noise(name, *shape):
    data = hashlib.shake_128(name.encode()).digest(math.prod(shape))
    return np.frombuffer(data, np.uint8).reshape(shape)


def film(path, name, moves, tint=0):
    """A square that moves sideways over a still background."""
    background = noise(name, HEIGHT // 4, WIDTH // 4, 3).repeat(4, 0).repeat(4, 1) // 4
    background[..., 0] += tint
    top, left = noise(f"{name} start", 2).tolist()
    top %= HEIGHT - 6
    frames = np.repeat(background[None], len(moves), 0)
    for frame, place in zip(frames, left + np.cumsum(moves), strict=True):
        frame[top : top + 6, np.arange(place, place + 6) % WIDTH] = 230
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, frames, FPS, lossless=True)


def _bouts(name, count):
    """Each frame's move, and the (start, end, label) of the bouts between the rests."""
    moves, bouts = [], []
    for turn, (rest, length) in enumerate(noise(f"{name} bouts", count, 2).tolist()):
        label = list(STEPS)[turn % 2]
        moves += [0] * (6 + rest % 6)
        start = len(moves)
        moves += [STEPS[label]] * (8 + length % 8)
        bouts.append((start / FPS, len(moves) / FPS, label))
    return [*moves, *[0] * 6], bouts


def write_videos(root):
    """`clips`, `tinted`, `groups.csv` and `recordings.csv` are data sets without a val split."""
    rows = ["video,label,group"]
    for label, step in STEPS.items():
        for n in range(12):
            # The last two repeat the first two, and a split keeps copies on one side.
            path, own = f"clips/train/{label}/{n}.mp4", n % 10
            film(root / path, f"{label} {own}", [step] * (10 + own % 5))
            rows.append(f"{path},{label},{own // 2}")
        for n in range(3):
            film(root / f"clips/test/{label}/{n}.mp4", f"test {label} {n}", [step] * (12 + n))
    (root / "groups.csv").write_text("\n".join(rows))

    for label, tint in ("grey", 0), ("red", 120):
        for n in range(8):
            film(root / f"tinted/{label}/{n}.mp4", f"{label} {n}", [n % 3 - 1] * 8, tint)

    rows = ["video,start,end,label,split"]
    for n, (split, count) in enumerate([("train", 40), ("test", 6)]):
        moves, bouts = _bouts(f"recording {n}", count)
        film(root / f"recordings/{n}.mp4", f"recording {n}", moves)
        rows += [f"recordings/{n}.mp4,{start},{end},{label},{split}" for start, end, label in bouts]
    (root / "recordings.csv").write_text("\n".join(rows))

    film(root / "new/short.mp4", "short", [1] * 13, tint=120)
    film(root / "new/long.mp4", "long", _bouts("long", 2)[0])


def encoder_tensor(name, shape):
    """A tensor of the encoder, by its name in a model folder. Every value is exact in float32."""
    values = (noise(name, *shape).astype("<f4") - 128) / 128
    if "norm" in name and name.endswith("weight"):
        return 1 + values / 8
    return values / (4 if "scale" in name else 16)


def write_encoder(path):
    """Those tensors as `--weights` takes them: under the names of facebook/dinov2-small."""
    tensors = {}

    def add(published, name, *shape):
        tensors[published] = encoder_tensor(f"encoder.{name}", shape)

    def add_layer(published, name, *shape):
        add(f"{published}.weight", f"{name}.weight", *shape)
        add(f"{published}.bias", f"{name}.bias", shape[0])

    add("embeddings.cls_token", "class_token", 1, 1, 384)
    add("embeddings.position_embeddings", "positions", 1, 1370, 384)
    add_layer("embeddings.patch_embeddings.projection", "patches", 384, 3, 14, 14)
    add_layer("layernorm", "norm", 384)
    for n in range(12):
        layer, block = f"encoder.layer.{n}", f"blocks.{n}"
        for k in 1, 2:
            add(f"{layer}.layer_scale{k}.lambda1", f"{block}.scale{k}", 384)
            add_layer(f"{layer}.norm{k}", f"{block}.norm{k}", 384)
        add_layer(f"{layer}.attention.output.dense", f"{block}.project", 384, 384)
        add_layer(f"{layer}.mlp.fc1", f"{block}.fc1", 1536, 384)
        add_layer(f"{layer}.mlp.fc2", f"{block}.fc2", 384, 1536)
        add_layer("qkv", f"{block}.qkv", 1152, 384)
        for kind in "weight", "bias":
            parts = np.split(tensors.pop(f"qkv.{kind}"), 3)
            for name, part in zip(("query", "key", "value"), parts, strict=True):
                tensors[f"{layer}.attention.attention.{name}.{kind}"] = part
    save_file(tensors, path)


def _split(data):
    """A safetensors file's header as bytes, and its (name, shape, bytes) in the file's order."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    rows = sorted((*each["data_offsets"], name, each["shape"]) for name, each in header.items())
    return data[:end], [(name, shape, last - first) for first, last, name, shape in rows]


def restore_encoder(data):
    header, tensors = _split(data)
    parts, at = [header], len(header)
    for name, shape, size in tensors:
        if name.startswith("encoder."):
            parts.append(encoder_tensor(name, shape).astype("<f4").tobytes())
        else:
            parts.append(data[at : at + size])
            at += size
    return b"".join(parts)


def fill_weights(module):
    """Gives a network or layer weights that depend only on their names and shapes."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            values = tensor.new_tensor(noise(name, *tensor.shape) / 128 - 1)
            if tensor.ndim > 1:
                tensor.copy_(values * (3 / tensor[0].numel()) ** 0.5)
            else:
                tensor.copy_(values / 4 + name.endswith(("weight", "running_var")))
    return module.eval()
