import torch
import torch.nn.functional as F
from torch import nn

from vidspan.engines.graphs.quantising import evened


def test_rounding_the_weights_does_not_shift_the_usual_output():
    """After a GELU nearly all inputs are about zero, and a few are large."""
    torch.manual_seed(0)
    layer, x = nn.Linear(256, 32), F.gelu(torch.randn(64, 256) - 2)
    ranges = {"0": torch.tensor([[-0.2], [20.0]]).expand(2, 256)}
    rounded, _ = evened(nn.Sequential(layer), ranges)
    weight = rounded[0].layer.weight
    levels = 63 * weight / weight.abs().amax(1, True)
    assert (levels - levels.round()).abs().max() < 1e-3
    assert (rounded(x) - layer(x)).norm() < 0.02 * (layer(x) - layer.bias).norm()
