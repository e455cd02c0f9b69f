"""The networks that one run trains side by side: usually one, or a small model of every span."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

import torch
from torch import Tensor, nn

from vidspan.models.base import VideoNet
from vidspan.models.small import SmallNet

# Neighbouring frames teach a one-frame model much the same, so it learns from every other window.
_THINNING = 2


class Candidates(nn.Module):
    """Spans share what their paths can, which is nearly all of the cost."""

    def __init__(self, nets: Sequence[VideoNet], lead: str) -> None:
        super().__init__()
        self.nets = {net.name: net for net in nets}
        self.all = nn.ModuleList(nets)
        self._lead = lead
        self._compiled: Callable[[Tensor, Tensor], Tensor] | None = None
        for net in nets:
            if isinstance(net, SmallNet) and isinstance(self.lead, SmallNet):
                net.share_with(self.lead)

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
        shared: dict[object, Tensor] = {}
        for name in names:
            net, counts, windows = self.nets[name], lengths, slice(None)
            if len(self.nets) == 1:
                features = (self._compiled or net.window_features)(clip, lengths)
            elif net.span == 1:
                step = _THINNING * self.lead.geometry.step
                features = net.window_features(clip[:, :, ::step])
                counts, windows = (lengths + step - 1) // step, slice(None, None, _THINNING)
            else:
                assert isinstance(net, SmallNet)
                features = net.window_features(clip, lengths, shared)
            if per_window:
                yield name, net.classify(features).transpose(1, 2), windows
            else:
                yield name, net.decide(features, counts), slice(None)
