"""V-JEPA 2 ViT-L (Assran et al., 2025), which learned from videos without labels."""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from torch import Tensor

from vidspan.models.extractors.encoder import Published
from vidspan.models.extractors.large import LargeEncoder

# The library numbers tokens on a square grid. One this large has room for a picture of any shape.
_GRID, _PATCH = 256, 16


class VJepa2Large(LargeEncoder):
    """The mean token of eight frames, at a third of the pixels that it was trained on."""

    picture_pixels, side_multiple = 160 * 128, _PATCH
    published = Published(
        "facebook/vjepa2-vitl-fpc64-256",
        "b3c1679b7c34d3255ef3547f27c7b226aefab26f",
        "25466aef85727d16546c6cf8c99f12fcfad9cbca8225d45f23685e2e025b786b",
        "MIT",
    )
    settings: ClassVar[dict[str, Any]] = {
        "hidden_size": 1024,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
    }

    def __init__(self) -> None:
        super().__init__()
        library = self.library("vjepa2")
        fixed = {"crop_size": _GRID * _PATCH, "patch_size": _PATCH, "tubelet_size": 2}
        config = library.VJEPA2Config(**self.settings, **fixed, attn_implementation="sdpa")
        self.num_features = config.hidden_size
        self.encoder = library.VJEPA2Encoder(config)

    def look(self, clip: Tensor) -> Tensor:
        images = self.whole_patches(clip.transpose(1, 2).flatten(0, 1))
        tokens = self.encoder.embeddings(images.unflatten(0, (-1, self.run_frames)))
        sides = self.run_frames // 2, *(int(side) // _PATCH for side in images.shape[2:])
        times, rows, columns = (torch.arange(side, device=clip.device) for side in sides)
        places = ((times[:, None, None] * _GRID + rows[:, None]) * _GRID + columns).reshape(1, -1)
        for layer in self.encoder.layer:
            tokens = layer(tokens, places)[0]
        return self.encoder.layernorm(tokens).mean(1)[:, :, None]
