"""DINOv2-small (Oquab et al., 2023), the per-frame encoder of the small models."""

from __future__ import annotations

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.errors import unknown
from vidspan.models.extractors.attention import around_the_middle, attend, attend_sharply
from vidspan.models.extractors.encoder import Encoder, Published
from vidspan.models.part import is_traced, size_of

_PATCH, _HEADS, _WIDTH, _DEPTH, _GRID = 14, 6, 384, 12, 37
_SUMMARIES = ("soft", "sharp", "middle")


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

    def forward(self, tokens: Tensor, wanted: slice = slice(None)) -> Tensor:
        parts = self.qkv(self.norm1(tokens)).split(_WIDTH, 2)
        q, k, v = (each.unflatten(2, (_HEADS, -1)) for each in parts)
        q, v = q[:, wanted].transpose(1, 2), v.transpose(1, 2)
        if is_traced():
            # In this form OpenVINO makes one operation of it all, and moves no axes in memory.
            mixed = (q @ k.permute(0, 2, 3, 1) * (_WIDTH // _HEADS) ** -0.5).softmax(3) @ v
        else:
            mixed = F.scaled_dot_product_attention(q, k.transpose(1, 2), v)
        tokens = _add(
            tokens[:, wanted], self.scale1, self.project(mixed.transpose(1, 2).flatten(2))
        )
        return _add(tokens, self.scale2, self.fc2(F.gelu(self.fc1(self.norm2(tokens)))))


def _drawn(*shape: int) -> nn.Parameter:
    """On the CPU, since arithmetic on the meta device takes over a second of imports."""
    return nn.Parameter(0.02 * torch.randn(shape, device="cpu"))


def _add(tokens: Tensor, scale: Tensor | None, branch: Tensor) -> Tensor:
    return tokens + branch if scale is None else torch.addcmul(tokens, scale, branch)


class DinoV2Small(Encoder):
    """The class token of each frame and, with a `subject`, the mean of that one's patches.

    The mean of all the patches tells more of the scene than of the action. The `summary` says
    whether the subject is found softly or sharply, or is in the `middle` of the picture.
    """

    num_features = _WIDTH
    picture_pixels, side_multiple = 224 * 168, _PATCH
    attends = traces_quickly = True
    published = Published(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        "Apache-2.0",
    )

    def __init__(self, summary: str = "soft") -> None:
        super().__init__()
        if summary not in _SUMMARIES:
            raise unknown("summary", str(summary), _SUMMARIES)
        self.options = {"summary": summary}
        self.patches = nn.Conv2d(3, _WIDTH, _PATCH, stride=_PATCH)
        self.class_token = _drawn(1, 1, _WIDTH)
        self.positions = _drawn(1, 1 + _GRID**2, _WIDTH)
        self.blocks = nn.Sequential(*(_Block() for _ in range(_DEPTH)))
        self.norm = nn.LayerNorm(_WIDTH, eps=1e-6)

    @property
    def channels(self) -> int:  # type: ignore[override]
        return 4 * _WIDTH if self.options["summary"] == "middle" else super().channels

    def twin(self, follows: bool, timed: bool) -> Encoder:
        twin = super().twin(follows, timed)
        twin.options = {"summary": "middle" if follows else "soft" if timed else "sharp"}
        return twin

    def _embed(self, images: Tensor) -> Tensor:
        patches = self.patches(self.whole_patches(images))
        grid = self.positions[:, 1:].unflatten(1, (_GRID, _GRID)).permute(0, 3, 1, 2)
        patches = patches + F.interpolate(grid, [*map(int, patches.shape[2:])], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand(images.shape[0], -1, -1)
        return torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)

    def _tokens(self, clip: Tensor, wanted: slice) -> Tensor:
        tokens = self._embed(clip[:, :, 0])
        for block in self.blocks:
            tokens = block(tokens, wanted if block is self.blocks[-1] else slice(None))
        return self.norm(tokens)

    def patch_vectors(self, clip: Tensor) -> Tensor:
        return self._tokens(clip, slice(1, None))

    def look(self, clip: Tensor) -> Tensor:
        summary = self.options["summary"]
        if self.subject is None and summary != "middle":
            return self._tokens(clip, slice(1)).transpose(1, 2)
        tokens = self._tokens(clip, slice(None))
        if self.subject is None:
            sides = (max(round(side / _PATCH), 1) for side in size_of(clip))
            pooled = around_the_middle(tokens[:, 1:], *sides)
        else:
            pooled = [
                (attend if summary == "soft" else attend_sharply)(tokens[:, 1:], self.subject)
            ]
        return torch.cat([*pooled, tokens[:, :1]], 2).transpose(1, 2)

    @torch.no_grad()
    def simplified(self) -> DinoV2Small:
        """With each branch's scale in the weights of its last layer."""
        twin = copy.deepcopy(self)
        for block in twin.blocks:
            for name, last in ("scale1", "project"), ("scale2", "fc2"):
                for tensor in block.get_submodule(last).parameters():
                    tensor.movedim(0, -1).mul_(block.get_parameter(name))
                setattr(block, name, None)
        return twin

    def load_published(self, weights: dict[str, Tensor]) -> None:
        super().load_published(from_published(weights))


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
