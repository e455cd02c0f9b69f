"""`models`: every model that `create_model` builds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from vidspan.geometry import Span
from vidspan.models.costs import count_parameters
from vidspan.models.weights import has_pretrained
from vidspan.models.zoo import MODEL_NAMES, SMALL_MODELS, create_model, option_defaults

_BAGNET = "Video BagNet: a 3D ResNet-50 with a short span"
_SUMMARIES = {
    "r3d50": "3D ResNet-50, the baseline of Video BagNet",
    "bagnet1": _BAGNET,
    "bagnet9": _BAGNET,
    "bagnet17": _BAGNET,
    "bagnet33": _BAGNET,
    "tsn50": "a 2D ResNet-50 on every frame",
    "tfc_tsn50": "tsn50 with TFC",
    "v3d50": "ResNet-50 with temporal kernels in res4 and res5",
    "tfc_v3d50": "v3d50 with TFC",
    "v3d_dw18": "ResNet-18 with depthwise temporal layers",
    "tfc_v3d_dw18": "v3d_dw18 with TFC",
    "v3d_dw50": "ResNet-50 with depthwise temporal layers",
    "tfc_v3d_dw50": "v3d_dw50 with TFC",
    "se_v3d50": "v3d50 with squeeze and excitation",
    "nl_v3d50": "v3d50 with temporal non-local layers",
    "v4d50": "v3d50 with 4D convolutions",
    **{name: f"for a CPU; what --span {span} trains" for name, span in SMALL_MODELS.items()},
}


@dataclass(frozen=True)
class ModelEntry:
    name: str
    span: Span
    parameters: int
    """Without the classifier, and for a small model without its frozen encoder."""
    pretrained: bool
    """Whether there are pretrained weights for it."""
    options: dict[str, Any]
    """What `create_model` takes for it, with the defaults."""
    summary: str


def list_models() -> list[ModelEntry]:
    """The papers' models, then the small ones. The figures are read off the built networks."""
    return [_entry(name) for name in MODEL_NAMES]


def _entry(name: str) -> ModelEntry:
    with torch.device("meta"):
        net = create_model(name, 1)
    return ModelEntry(
        name=name,
        span=net.span,
        parameters=count_parameters(net) - count_parameters(net.fc),
        pretrained=has_pretrained(net),
        options=option_defaults(name),
        summary=_SUMMARIES[name],
    )
