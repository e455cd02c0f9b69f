import pytest
import torch
import torch.nn.functional as F

from vidspan.models.papers.blocks import conv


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
