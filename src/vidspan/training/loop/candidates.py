"""The networks that one run trains side by side: usually one, or a small model of every span."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

import torch
from torch import Tensor, nn

from vidspan.models.base import VideoNet
from vidspan.models.small.motion import STEP_FRAMES
from vidspan.models.small.network import SmallNet

# Neighbouring frames teach a one-frame model much the same, so it learns from every other window.
_THINNING = 2


class Candidates(nn.Module):
    """The spans above 1 share their motion tower, which is nearly all of their cost.

    The tower sees five frames, so each candidate's span is still exactly its own.
    """

    def __init__(self, nets: Sequence[VideoNet], lead: str) -> None:
        super().__init__()
        self.nets = {net.name: net for net in nets}
        self.all = nn.ModuleList(nets)
        self._lead = lead
        self._compiled: Callable[[Tensor, Tensor], Tensor] | None = None
        for net in nets:
            if isinstance(net, SmallNet) and isinstance(self.lead, SmallNet) and net.span != 1:
                net.motion.tower = self.lead.motion.tower

    @property
    def lead(self) -> VideoNet:
        """The one whose windows the batches' targets are for."""
        return self.nets[self._lead]

    def compile_lead(self) -> None:
        """For the steps of a network that trains alone."""
        self._compiled = torch.compile(self.lead.window_features)

    def forward(
        self, clip: Tensor, lengths: Tensor, names: Collection[str], per_window: bool
    ) -> Iterator[tuple[str, Tensor, slice]]:
        """Each name, its logits, and which of the lead's windows these are for.

        Logits are (clips, classes) or, `per_window`, (clips, windows, classes).
        """
        looked = None
        for name in names:
            net, own, windows = self.nets[name], lengths, slice(None)
            if len(self.nets) == 1:
                features = (self._compiled or net.window_features)(clip, lengths)
            elif net.span == 1:
                step = _THINNING * STEP_FRAMES
                features = net.window_features(clip[:, :, ::step])
                own, windows = (lengths + step - 1) // step, slice(None, None, _THINNING)
            else:
                assert isinstance(net, SmallNet)
                looked = net.motion.look(clip) if looked is None else looked
                features = net.motion.mix(looked, clip.shape[2], lengths)
            if per_window:
                yield name, net.classify(features).transpose(1, 2), windows
            else:
                yield name, net.decide(features, own), slice(None)
