import itertools

import pytest
import torch
import torch.nn.functional as F

from vidspan import layers

X = torch.randn(2, 8, 5, 3, 4, generator=torch.Generator().manual_seed(0))


def test_tfc_is_equation_6():
    layer = layers.TFC(6, frames=5)
    expected = torch.zeros(2, 6, 5, 3, 4)
    for j, t, s in itertools.product(range(6), range(5), range(5)):
        expected[:, j, t] += layer.weight[j, t, s] * X[:, :, s].mean(1)
    torch.testing.assert_close(layer(X), expected)


def test_full_tfc_with_one_kernel_for_all_inputs_is_tfc():
    simple, full = layers.TFC(6, 5), layers.FullTFC(8, 6, 5)
    full.weight.data = simple.weight[:, None].repeat(1, 8, 1, 1) / 8
    torch.testing.assert_close(full(X), simple(X))


def test_full_tfc_is_equation_3():
    layer = layers.FullTFC(8, 2, 5)
    expected = sum(layer.weight[1, c] @ X[0, c, :, 2, 3] for c in range(8))
    torch.testing.assert_close(layer(X)[0, 1, :, 2, 3], expected)


@pytest.mark.parametrize("frames", [4, 11, 32])
def test_tfc_at_another_length_gives_a_resampling_of_its_own_output(frames):
    def ramp(length):
        return torch.linspace(0, 1, length).view(1, 1, -1, 1, 1)

    layer = layers.TFC(1, frames=16)
    layer.weight.data = torch.eye(16).flip(0)[None]
    torch.testing.assert_close(layer(ramp(frames)), 1 - ramp(frames), atol=0.04, rtol=0)


@pytest.mark.parametrize("frames", [2, 8, 12, 16, 50])
def test_tfc_at_any_length_still_singles_out_the_last_frame(frames):
    layer = layers.TFC(1, frames=16)
    layer.weight.data = torch.zeros(1, 16, 16)
    layer.weight.data[0, -1] = 1 / 16
    out = layer(torch.ones(1, 1, frames, 1, 1)).flatten()
    assert (out[0].item(), out[-1].item()) == pytest.approx((0, 1))


@pytest.mark.parametrize(("own", "frames"), [(4, 1), (1, 5), (4, 3), (4, 100)])
def test_tfc_at_any_length_leaves_no_frame_unseen(own, frames):
    layer, x = layers.TFC(1, frames=own), torch.ones(1, 1, frames, 1, 1, requires_grad=True)
    layer.weight.data.fill_(1 / own)
    out = layer(x)
    torch.testing.assert_close(out, x)
    assert torch.autograd.grad(out.sum(), x)[0].min() > 0


def test_residual_depthwise_is_equation_1():
    layer = layers.ResidualDepthwise(8)
    kernel = layer.conv.weight[3].flatten()
    torch.testing.assert_close(
        layer(X)[0, 3, 2, 1, 1], X[0, 3, 2, 1, 1] + kernel @ X[0, 3, 1:4, 1, 1]
    )


def test_conv4d_against_a_loop():
    layer, x = layers.Conv4d(2, 3, (3, 3, 3, 1)), torch.randn(2, 2, 4, 3, 3, 2)
    padded, expected = F.pad(x, (0, 0, 1, 1, 1, 1, 1, 1)), torch.zeros(2, 3, 4, 3, 3, 2)
    for u, t, h in itertools.product(range(3), repeat=3):
        part = padded[:, :, u : u + 4, t : t + 3, h : h + 3]
        expected += torch.einsum("oc,bcuthw->bouthw", layer.weight[:, :, u, t, h, 0], part)
    torch.testing.assert_close(layer(x), expected)


def test_temporal_non_local_attends_over_frames_at_one_pixel():
    layer = layers.TemporalNonLocal(8)
    query, key, value = layer.embed(X[1, :, :, 2, 0].T)[None].chunk(3, dim=2)
    expected = layer.project(F.scaled_dot_product_attention(query, key, value))[0].T
    torch.testing.assert_close(layer(X)[1, :, :, 2, 0], expected)


@pytest.mark.parametrize("make", [layers.NonLocal, layers.SqueezeExcite3d])
def test_global_layers_reach_every_pixel_of_every_frame(make):
    layer, x = make(8), X.abs().requires_grad_()
    for parameter in layer.parameters():
        parameter.data.abs_()
    layer(x)[0, 0, 0, 0, 0].backward()
    assert x.grad[0].abs().sum(0).all()
    assert not x.grad[1].any()


@pytest.mark.parametrize(
    "make", [layers.NonLocal, layers.SqueezeExcite3d, layers.ResidualDepthwise]
)
def test_a_neutral_layer_passes_its_input_and_still_learns(make):
    torch.manual_seed(1)
    layer = make(8)
    for parameter in layer.parameters():
        parameter.data.abs_()
    layer.start_neutral()
    out = layer(X.abs())
    torch.testing.assert_close(out, X.abs())
    out.square().sum().backward()
    assert any(parameter.grad.any() for parameter in layer.parameters())
