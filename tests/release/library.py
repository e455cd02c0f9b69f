"""What the Python interface offers, for `regenerate.py` to note and the tests to compare."""

import hashlib
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

import vidspan

from .outlines import attributes

IMPORTED = (
    "video.decode.probe",
    "video.decode.read_frames",
    "video.encode.write_video",
    "video.view.View",
)
METHODS = ("predict", "logits", "timeline", "scan", "stream", "events")
# These take seconds, and `test_commands.py` runs them. Their results' names come from annotations.
SLOW = "suggest train sweep crossval audit export import_checkpoint generate demo benchmark"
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


def functions():
    """By name, whatever the manual calls."""
    names = [f"vidspan.{name}" for name in (*vidspan.__all__, *IMPORTED)]
    names += [f"vidspan.layers.{name}" for name in vidspan.layers.__all__]
    not_called = ("Error", "Classifier", "Settings")
    found = {name: find(name) for name in names if not name.endswith(not_called)}
    found |= {f"Classifier.{name}": getattr(vidspan.Classifier, name) for name in METHODS}
    return {name: each for name, each in found.items() if callable(each)}


def results(out):
    """What each quick function returns, and the attributes of each class."""
    exact = {"device": "cpu", "precision": "float32"}
    model = vidspan.load("models/segments", **exact)
    decode, view = import_module("vidspan.video.decode"), find("vidspan.video.view.View")
    frames = np.stack(list(decode.read_frames("new/long.mp4", view(32, 24), None)))
    live, events = model.stream(frames, chunk_frames=32), model.events(frames, chunk_frames=32)
    dataset = vidspan.VideoDataset("clips", "test", size=(16, 12), frames=4)
    vidspan.save_model(vidspan.create_model("small9", 2, width=0.125), out / "saved", dataset)
    with model.scan("new/short.mp4") as scan:
        scanned = {"[0]": next(scan), "prediction": scan.prediction()}

    def named(owner, names):
        return {name: getattr(owner, name) for name in names.split()}

    return {
        "check": vidspan.check("faulty.csv"),
        "check a video": vidspan.check(Path("new/short.mp4")),
        "evaluate": vidspan.evaluate("models/clips", "faulty.csv", **exact),
        "evaluate segments": vidspan.evaluate("models/segments", "recordings.csv", **exact),
        "save_model": vidspan.load(out / "saved").classes,
        "predict": vidspan.predict("models/segments", ["new/long.mp4", "missing.mp4"], **exact),
        "summarize": vidspan.summarize("recordings.csv"),
        "list_models": vidspan.list_models()[:1],
        "single_action_share": vidspan.single_action_share(model, [16, 16]),
        "Classifier": named(model, "classes span precision"),
        "Classifier.predict": model.predict("new/short.mp4"),
        "Classifier.logits": model.logits("new/short.mp4"),
        "Classifier.timeline": model.timeline("new/short.mp4"),
        "Classifier.scan": scanned,
        "Classifier.stream": named(live, "delay_seconds notes") | {"[0]": next(live)},
        "Classifier.events": named(events, "delay_seconds") | {"[0]": next(events)},
        "network": named(model.net, "name options span num_classes pooling window_scores features"),
        "network.windows": model.net.windows(12),
        "VideoDataset": named(dataset, "classes multi_label paths to_pandas"),
        "probe": decode.probe("new/short.mp4"),
    }


def declared_results():
    def returned(function):
        return function.__globals__[function.__annotations__["return"]]

    kinds = {name: returned(getattr(vidspan, name)) for name in SLOW.split()}
    return {name: dict.fromkeys(attributes(kind), "null") for name, kind in kinds.items()}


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
