"""The temporal layers of the TFCNet paper, for use in any network."""

from vidspan.models.papers.layers import (
    TFC,
    Conv4d,
    FullTFC,
    NonLocal,
    ResidualDepthwise,
    SqueezeExcite3d,
    TemporalNonLocal,
)

__all__ = [
    "TFC",
    "Conv4d",
    "FullTFC",
    "NonLocal",
    "ResidualDepthwise",
    "SqueezeExcite3d",
    "TemporalNonLocal",
]
