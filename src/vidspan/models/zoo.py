"""Every model by name: a few settings over one skeleton."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.geometry import POOLINGS, Pooling, Span
from vidspan.models import weights
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder, Keys
from vidspan.models.heads.temporal import TemporalHead
from vidspan.models.papers.resnet import Skeleton, VideoResNet, stages
from vidspan.models.part import Part
from vidspan.models.small import SmallNet
from vidspan.models.table import encoder_class, ordered_paths, part_class

_MOST_KEY_FRAMES = 32
_TIME_STRIDES = {"default": (2, 2, 2, 1), "table1": (1, 2, 2, 2)}


def _bagnet(k: float, temporal_stages: int) -> Skeleton:
    return Skeleton(
        width=k,
        stem_frames=3 if temporal_stages else 1,
        pad_time=False,
        temporal_second=frozenset((2 + stage, 0) for stage in range(temporal_stages)),
    )


BAGNETS = {
    "bagnet1": _bagnet(1.40, 0),
    "bagnet9": _bagnet(1.40, 2),
    "bagnet17": _bagnet(1.35, 3),
    "bagnet33": _bagnet(1.25, 4),
}
_R3D50 = Skeleton(
    stem_frames=7, pool_time=True, time_strides=(1, 2, 2, 2), temporal_second=stages(2, 3, 4, 5)
)
_EVERY_OTHER = frozenset({(3, 1), (3, 3), (4, 1), (4, 3), (4, 5)})
_V3D50 = Skeleton(temporal_first=stages(4, 5))
_DW18 = Skeleton(depth=18, depthwise=stages(2, 3, 4, 5))
_DW50 = Skeleton(depthwise=stages(3, 4, 5))
TFCNET_MODELS = {
    "tsn50": Skeleton(),
    "tfc_tsn50": Skeleton(tfc=stages(4, 5)),
    "v3d50": _V3D50,
    "tfc_v3d50": replace(_V3D50, tfc=_EVERY_OTHER),
    "v3d_dw18": _DW18,
    "tfc_v3d_dw18": replace(_DW18, tfc=stages(3, 4)),
    "v3d_dw50": _DW50,
    "tfc_v3d_dw50": replace(_DW50, tfc=_EVERY_OTHER),
    "se_v3d50": replace(_V3D50, squeeze_excite=stages(2, 3, 4, 5)),
    "nl_v3d50": replace(_V3D50, non_local=_EVERY_OTHER),
    "v4d50": replace(_V3D50, conv4d=frozenset({(3, 1), (3, 3)})),
}
PAPER_MODELS = {"r3d50": _R3D50, **BAGNETS, **TFCNET_MODELS}
SMALL_MODELS: dict[str, Span] = {
    "small1": 1,
    "small9": 9,
    "small17": 17,
    "small33": 33,
    "small65": 65,
    "small_video": "video",
}
MODEL_NAMES = (*PAPER_MODELS, *SMALL_MODELS)


def option_defaults(name: str) -> dict[str, Any]:
    """The options that a model takes, with their defaults."""
    if name in SMALL_MODELS:
        return {
            "width": 1.0,
            "pooling": "logsumexp",
            "appearance": False,
            "motion_size": None,
            "paths": None,
            "subject": False,
            "key_frames": None,
            "path_options": None,
            "temporal": None,
        }
    if name not in PAPER_MODELS:
        raise unknown("model", name, MODEL_NAMES)
    options: dict[str, Any] = {"width": 1.0, "pooling": "mean"}
    if name in BAGNETS:
        options |= {"layout": "default", "complete_tail": True, "skip_dead_frames": False}
    if PAPER_MODELS[name].tfc:
        options["frames"] = 32
    if name == "v3d50":
        options["head_pool"] = None
    return options


def create_model(
    name: str,
    num_classes: int = 400,
    *,
    pretrained: bool | PathLike = False,
    width: float = 1.0,
    pooling: Pooling | None = None,
    **options: Any,
) -> VideoNet:
    """Build a model, with random weights unless `pretrained` is True or a safetensors file.

    `width` scales the channels. `pooling` is "mean", "max", "logsumexp", or "feature_max" as in
    the BagNet release. Further options:

    - BagNets: `layout` ("default" or "table1"), `complete_tail`, `skip_dead_frames`.
    - Models with TFC: `frames`, the clip length that the kernels are made for.
    - `v3d50`: `head_pool=7` weights the last feature map as PyTorchVideo's `slow_r50` does.
    - Small models: `paths` names their paths; `appearance` adds the usual encoder, which
      `pretrained` implies; `motion_size` is the (height, width) that the other paths read.
      `train` also sets `subject`, with which the encoder attends to one, and `key_frames`: how
      many frames apart the encoder looks, and how many of those looks a window reads;
      `path_options`, the arguments of each path by its name; and `temporal`, those of a temporal
      head with the paths that it `reads`.
    """
    defaults = option_defaults(name)
    if strange := options.keys() - defaults.keys():
        raise unknown(f"option of {name}", min(strange), defaults)
    options = defaults | options | {"width": width, "pooling": pooling or defaults["pooling"]}
    if options["pooling"] not in POOLINGS:
        raise unknown("pooling", options["pooling"], POOLINGS)
    if num_classes < 1 or not 0 < width <= 16 or options.get("frames", 1) < 1:
        raise InputError("num_classes and frames must be at least 1, and width from 0 to 16.")

    net: VideoNet
    if name in SMALL_MODELS:
        paths = ordered_paths(options["paths"], bool(options["appearance"] or pretrained))
        options |= {"appearance": any(part_class(p).pretrained for p in paths), "paths": paths}
        net = _small(SMALL_MODELS[name], num_classes, options)
    else:
        net = VideoResNet(_skeleton(name, options), num_classes, options["pooling"])
    net.name, net.options = name, options
    if pretrained:
        weights.load_pretrained(net, None if pretrained is True else pretrained)
    return net


def _small(span: Span, classes: int, options: dict[str, Any]) -> SmallNet:
    parts, placed = dict[str, Part](), {key: options[key] for key in ("subject", "key_frames")}
    for name in options["paths"]:
        kind, given = part_class(name), dict(options["path_options"] or {}).get(name, {})
        if kind.pretrained:
            parts[name] = _encoder(name, **placed | given)
        else:
            parts[name] = kind(span, options["width"], **given)
    net = SmallNet(span, classes, parts, options["pooling"], options["motion_size"])
    if head := dict(options["temporal"] or {}):
        reads = head.pop("reads")
        net.add_temporal(TemporalHead(**head), reads)
    return net


def _encoder(name: str, subject: bool, key_frames: Sequence[int] | None, **options: Any) -> Encoder:
    encoder = encoder_class(name)(**options)
    if subject:
        if not encoder.attends:
            raise InputError(f"{name} cannot attend to a subject.")
        encoder.subject = torch.zeros(encoder.num_features)
    if key_frames is not None:
        if not all(type(each) is int and 1 <= each <= _MOST_KEY_FRAMES for each in key_frames):
            raise InputError(f"key_frames must be two whole numbers from 1 to {_MOST_KEY_FRAMES}.")
        encoder.keys = Keys(*key_frames)
    return encoder


def _skeleton(name: str, options: dict[str, Any]) -> Skeleton:
    skeleton = PAPER_MODELS[name]
    skeleton = replace(
        skeleton, width=skeleton.width * options["width"], frames=options.get("frames", 32)
    )
    if name not in BAGNETS:
        return replace(skeleton, head_pool=options.get("head_pool"))
    if options["layout"] not in _TIME_STRIDES:
        raise unknown("layout", options["layout"], _TIME_STRIDES)
    strides = [1, *_TIME_STRIDES[options["layout"]]]
    if options["skip_dead_frames"]:
        # After the last temporal kernel a stride only throws frames away, so take it there.
        last = len(skeleton.temporal_second)
        strides[last:] = [math.prod(strides[last:]), *[1] * (len(strides) - last - 1)]
    return replace(
        skeleton,
        stem_time_stride=strides[0],
        time_strides=tuple(strides[1:]),
        complete_tail=options["complete_tail"],
        skip_dead_frames=options["skip_dead_frames"],
    )
