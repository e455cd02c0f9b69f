"""DINOv2-small (Oquab et al., 2023), the per-frame encoder of the small models."""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PATCH_PIXELS = 14
HEADS = 6
_WIDTH, _DEPTH, _GRID = 384, 12, 37


def whole_patches(size: Sequence[int]) -> tuple[int, ...]:
    return tuple(max(round(length / PATCH_PIXELS), 1) * PATCH_PIXELS for length in size)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.project = nn.Linear(_WIDTH, _WIDTH)
        self.scale1 = nn.Parameter(torch.ones(_WIDTH))
        self.norm2 = nn.LayerNorm(_WIDTH, eps=1e-6)
        self.fc1 = nn.Linear(_WIDTH, 4 * _WIDTH)
        self.fc2 = nn.Linear(4 * _WIDTH, _WIDTH)
        self.scale2 = nn.Parameter(torch.ones(_WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(tokens)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]).transpose(1, 2).flatten(2)
        tokens = torch.addcmul(tokens, self.scale1, self.project(mixed))
        return torch.addcmul(tokens, self.scale2, self.fc2(F.gelu(self.fc1(self.norm2(tokens)))))


class DinoV2Small(nn.Module):
    """Images (batch, 3, height, width) to (batch, 384): the class token.

    The patches' mean tells more of the scene than of the action, and made new scenes harder.
    """

    num_features = _WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, _WIDTH, PATCH_PIXELS, stride=PATCH_PIXELS)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, _WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + _GRID**2, _WIDTH))
        self.blocks = nn.Sequential(*(_Block() for _ in range(_DEPTH)))
        self.norm = nn.LayerNorm(_WIDTH, eps=1e-6)

    def layers(self) -> list[_Block]:
        return [block for block in self.blocks if isinstance(block, _Block)]

    def embed(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (size := whole_patches(images.shape[2:])):
            images = F.interpolate(images, size, mode="bilinear")
        patches = self.patches(images)
        grid = self.positions[:, 1:].unflatten(1, (_GRID, _GRID)).permute(0, 3, 1, 2)
        patches = patches + F.interpolate(grid, patches.shape[2:], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand(len(images), -1, -1)
        return torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(self.blocks(self.embed(images))[:, 0])


def from_published(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename the tensors of `facebook/dinov2-small` for `DinoV2Small`."""
    state = {
        "class_token": weights["embeddings.cls_token"],
        "positions": weights["embeddings.position_embeddings"],
    }
    for kind in ("weight", "bias"):
        state[f"patches.{kind}"] = weights[f"embeddings.patch_embeddings.projection.{kind}"]
        state[f"norm.{kind}"] = weights[f"layernorm.{kind}"]
    renamed = {
        "norm1": "norm1",
        "norm2": "norm2",
        "project": "attention.output.dense",
        "fc1": "mlp.fc1",
        "fc2": "mlp.fc2",
    }
    for index in range(_DEPTH):
        ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
        for number in (1, 2):
            state[f"{ours}.scale{number}"] = weights[f"{theirs}.layer_scale{number}.lambda1"]
        for kind in ("weight", "bias"):
            parts = [f"{theirs}.attention.attention.{p}.{kind}" for p in ("query", "key", "value")]
            state[f"{ours}.qkv.{kind}"] = torch.cat([weights[part] for part in parts])
            for name, published in renamed.items():
                state[f"{ours}.{name}.{kind}"] = weights[f"{theirs}.{published}.{kind}"]
    return state
