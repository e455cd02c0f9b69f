import copy

import pytest
import torch
import torch.nn.functional as F

from vidspan.models.papers.blocks import conv
from vidspan.models.papers.convolution import widened


@pytest.mark.parametrize("picture", [(1, 1), (2, 2), (1, 3), (3, 3), (4, 4), (5, 4)])
@pytest.mark.parametrize("kernel", [(1, 1), (3, 1), (1, 3), (3, 3), (7, 7)])
@pytest.mark.parametrize("stride", [(1, 1), (1, 2), (2, 2), (4, 2)])
@pytest.mark.parametrize("pad_time", [True, False])
def test_training_gives_torchs_values_and_gradients(picture, kernel, stride, pad_time):
    torch.manual_seed(0)
    layer = conv(3, 4, kernel, stride, pad_time=pad_time).double()
    x = torch.randn(2, 3, 10, *picture, dtype=torch.double, requires_grad=True)
    ours, plain = layer(x), F.conv3d(x, layer.weight, None, layer.stride, layer.padding)
    torch.testing.assert_close(ours, plain)
    upstream = torch.randn_like(plain)
    torch.testing.assert_close(
        torch.autograd.grad(ours, (x, layer.weight), upstream),
        torch.autograd.grad(plain, (x, layer.weight), upstream),
    )


@pytest.mark.parametrize(("frames", "momentum"), [(None, 0.1), (3, None)])
def test_a_norm_folded_in_training_gives_torchs_values_gradients_and_statistics(frames, momentum):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(conv(3, 12), torch.nn.BatchNorm3d(12, momentum=momentum)).double()
    for parameter in layers[1].parameters():
        torch.nn.init.normal_(parameter)
    plain = copy.deepcopy(layers)
    layers[1].register_forward_hook(lambda *_: pytest.fail("The norm passed over the outputs."))
    for _ in range(2):
        x = (torch.randn(2, 3, 5, 4, 4, dtype=torch.double) + 3).requires_grad_()
        ours, theirs = widened(*layers, x, frames), plain(x)[:, :, :frames]
        torch.testing.assert_close(ours, theirs)
        upstream = torch.randn_like(theirs)
        torch.testing.assert_close(
            torch.autograd.grad(ours, (x, *layers.parameters()), upstream),
            torch.autograd.grad(theirs, (x, *plain.parameters()), upstream),
        )
    torch.testing.assert_close(layers.state_dict(), plain.state_dict())
