import pytest
import torch
import torch.nn.functional as F
from torch import nn

from vidspan.engines.graphs import quantising


@pytest.mark.parametrize("vnni", [False, True])
def test_rounding_the_weights_does_not_shift_the_usual_output(vnni, monkeypatch):
    """After a GELU nearly all inputs are about zero, and a few are large."""
    monkeypatch.setattr(quantising, "_has_vnni", lambda: vnni)
    torch.manual_seed(0)
    layer, x = nn.Linear(256, 32), F.gelu(torch.randn(2, 32, 256) - 2)
    ranges = {"0": torch.tensor([[-0.2], [20.0]]).expand(2, 256)}
    rounded, limits = quantising.evened(nn.Sequential(layer), ranges)
    moved = rounded[0].rescale(ranges["0"])
    assert (moved.min().item(), moved.max().item()) == pytest.approx(limits["0.layer"], abs=1e-3)
    assert isinstance(rounded[0].layer, nn.Linear) == vnni
    weight = rounded[0].layer.weight.flatten(1)
    levels = 63 * weight / weight.abs().amax(1, True)
    assert (levels - levels.round()).abs().max() < 1e-3
    assert (rounded(x) - layer(x)).norm() < 0.02 * (layer(x) - layer.bias).norm()
