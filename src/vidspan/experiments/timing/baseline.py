"""A network as the papers' code runs it: eager float32 PyTorch, with nothing folded or skipped."""

from __future__ import annotations

import copy

import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.models.papers.resnet import VideoResNet


class Baseline(nn.Module):
    """A network that mixes no frames is an image network on a batch of frames, as TSN's is."""

    def __init__(self, net: VideoResNet) -> None:
        super().__init__()
        self.net = net = copy.deepcopy(net)
        self._flat = not net.mixes_frames
        for owner in list(net.modules()):
            for name, layer in owner.named_children():
                if isinstance(layer, nn.Conv3d | nn.BatchNorm3d):
                    setattr(owner, name, _plain(layer, self._flat))

    def forward(self, clip: Tensor) -> Tensor:
        net = self.net
        x = clip.transpose(1, 2).flatten(0, 1) if self._flat else net.cut(clip)
        x = F.relu_(net.bn1(net.conv1(x.contiguous())))
        x = (
            F.max_pool2d(x, 3, 2, 1)
            if self._flat
            else F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
        )
        for block in net.blocks():
            x = block(x)
        x = x.flatten(2).mean(2)
        return net.fc(x.unflatten(0, (len(clip), -1)).mean(1) if self._flat else x)


def _plain(layer: nn.Conv3d | nn.BatchNorm3d, flat: bool) -> nn.Module:
    plain: nn.Module
    if isinstance(layer, nn.BatchNorm3d):
        plain = (nn.BatchNorm2d if flat else nn.BatchNorm3d)(layer.num_features, layer.eps)
    else:
        sizes = (each[flat:] for each in (layer.kernel_size, layer.stride, layer.padding))
        kind: type[nn.Module] = nn.Conv2d if flat else nn.Conv3d
        plain = kind(layer.in_channels, layer.out_channels, *sizes, groups=layer.groups, bias=False)
    wanted = plain.state_dict()
    plain.load_state_dict({k: t.reshape(wanted[k].shape) for k, t in layer.state_dict().items()})
    return plain.train(layer.training)
