"""What the Python interface offers, for `regenerate.py` to note and the tests to compare."""

import dataclasses
import hashlib
import typing
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

import vidspan

MODULES = (
    "vidspan",
    "vidspan.layers",
    *(f"vidspan.video.{m}" for m in ("decode", "encode", "view")),
)
# The methods of what `methods_of` gives.
METHODS = {
    "Classifier": ["predict", "logits", "timeline", "scan", "scans", "stream"],
    "Scan": ["prediction", "logits", "timeline", "close"],
    "network": ["forward", "window_scores", "features", "windows"],
    "Settings": ["as_dict"],
    "Crop": ["parse"],
}
LAYERS = {
    "TFC": (64, 6),
    "FullTFC": (64, 64, 6),
    "TemporalNonLocal": (64, 64),
    "Conv4d": (64, 64, (3, 3, 1, 1)),
    "ResidualDepthwise": (64,),
    "NonLocal": (64,),
    "SqueezeExcite3d": (64,),
}
VARIANTS = {
    "bagnet17 as released": {"layout": "table1", "complete_tail": False, "pooling": "feature_max"},
    "bagnet9 without dead frames": {"skip_dead_frames": True, "pooling": "max"},
    "tfc_tsn50 for 8 frames": {"frames": 8},
    "small17 on smaller frames": {"motion_size": (8, 8), "pooling": "mean"},
}


def find(name):
    module, _, member = name.rpartition(".")
    return getattr(import_module(module), member)


def methods_of():
    model = vidspan.load("models/clips", device="cpu", precision="float32")
    with model.scan("new/short.mp4") as scan:
        crop = find("vidspan.video.view.Crop")
        return dict(zip(METHODS, (model, scan, model.net, vidspan.Settings(), crop), strict=True))


def results(out):
    """What each function returns, and the attributes of each class."""
    exact = {"device": "cpu", "precision": "float32"}
    tiny = exact | {"size": 32, "width": 0.03125, "epochs": 1, "pretrained": False}
    model = vidspan.load("models/segments", **exact)
    live = model.stream(np.zeros((12, 24, 32, 3), np.uint8), fps=10)
    dataset = vidspan.VideoDataset("clips", "test", size=(16, 12), frames=4)
    vidspan.save_model(vidspan.create_model("small9", 2, width=0.125), out / "saved", dataset)
    decode, view = import_module("vidspan.video.decode"), find("vidspan.video.view.View")(16, 12)

    def attributes(owner, names):
        return {name: getattr(owner, name) for name in names.split()}

    def brightness(clip):
        return [clip.mean(), 100]

    return {
        "check": vidspan.check("faulty.csv"),
        "check a video": vidspan.check(Path("new/short.mp4")),
        "train": vidspan.train("tinted", out / "model", span=9, **tiny),
        "sweep": vidspan.sweep("tinted", out / "sweep", **tiny),
        "evaluate": vidspan.evaluate("models/clips", "faulty.csv", **exact),
        "evaluate segments": vidspan.evaluate("models/segments", "recordings.csv", **exact),
        "save_model": vidspan.load(out / "saved").classes,
        "predict": vidspan.predict("models/segments", ["new/long.mp4", "missing.mp4"], **exact),
        "audit a function": vidspan.audit(brightness, "faulty.csv", size=16),
        "audit segments": vidspan.audit("models/segments", "recordings.csv", **exact),
        "export": vidspan.export("models/clips", out / "model.onnx"),
        "import_checkpoint": vidspan.import_checkpoint(
            "foreign.safetensors", "r3d50", out / "r3d", source_defaults=True
        ),
        "generate": vidspan.generate("moving-digits", out / "d", train=3, test=1, size=16),
        "list_models": vidspan.list_models()[:1],
        "single_action_share": vidspan.single_action_share(model, [16, 16]),
        "Classifier": attributes(model, "classes span precision"),
        "Classifier from its parts": vidspan.Classifier(model.net, model.spec).classes,
        "Classifier.predict": model.predict("new/short.mp4"),
        "Classifier.logits": model.logits("new/short.mp4"),
        "Classifier.timeline": model.timeline("new/short.mp4"),
        "Classifier.scan": list(model.scan("new/short.mp4")),
        "Classifier.stream": attributes(live, "delay_seconds notes") | {"chunks": list(live)},
        "network": attributes(model.net, "name options span num_classes pooling"),
        "network.windows": model.net.windows(12),
        "VideoDataset": attributes(dataset, "classes multi_label paths") | {"[0]": dataset[0]},
        "probe": decode.probe("new/short.mp4"),
        "read_frames": list(decode.read_frames("new/short.mp4", view, 5)),
        "read_indices": list(decode.read_indices("new/short.mp4", view, None, [0, 2])),
        "read_stills": decode.read_stills("new/short.mp4", view, [0.5]),
        "frame_starts": decode.frame_starts("new/short.mp4"),
    }


def declared_fields(kind):
    """The fields of a result, by its annotations, where the function is too slow to call."""
    if not dataclasses.is_dataclass(kind):
        return next(filter(None, map(declared_fields, typing.get_args(kind))), None)
    names, hints = [each.name for each in dataclasses.fields(kind)], typing.get_type_hints(kind)
    return {"(fields)": names} | {n: own for n in names if (own := declared_fields(hints[n]))}


def slow_results():
    kinds = {n: typing.get_type_hints(getattr(vidspan, n))["return"] for n in ("demo", "benchmark")}
    return {name: declared_fields(kind) for name, kind in kinds.items()}


def settings():
    return {name: getattr(vidspan.Settings(), name) for name in vidspan.Settings.model_fields}


def weights_digest(module):
    """Of the names and shapes in the state dict."""
    shapes = sorted((name, tuple(tensor.shape)) for name, tensor in module.state_dict().items())
    return hashlib.sha256(repr(shapes).encode()).hexdigest()[:16]


@torch.no_grad()
def network(label, inputs):
    """The full-size network's weights and windows, and a narrow one's answer."""
    name, options = label.split()[0], VARIANTS.get(label, {})
    with torch.device("meta"):
        full = vidspan.create_model(name, **options)
    narrow = inputs.fill_weights(vidspan.create_model(name, 3, width=0.0625, **options))
    clip = torch.tensor(inputs.noise("clip", 1, 3, 36, 16, 16) / 64 - 2, dtype=torch.float32)
    logits = narrow(clip)[0]
    return {
        "weights": weights_digest(full),
        "span": full.span,
        "windows": len(windows := full.windows(36)),
        "last window": list(windows[-1]),
        "logits": logits.tolist(),
    }


@torch.no_grad()
def layer(name, inputs):
    module = inputs.fill_weights(getattr(vidspan.layers, name)(*LAYERS[name]))
    shape = (1, 64, *[2] * (name == "Conv4d"), 6, 2, 2)
    given = torch.tensor(inputs.noise("features", *shape) / 64 - 2, dtype=torch.float32)
    out = module(given)
    module.start_neutral()
    return {
        "weights": weights_digest(module),
        "shape": list(out.shape),
        "some outputs": out.flatten()[::293].tolist(),
        "when neutral": module(given).flatten()[::293].tolist(),
    }
