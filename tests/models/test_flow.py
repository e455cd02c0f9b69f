import os

import numpy as np
import pytest
import torch
from scipy import ndimage

from vidspan.engines import runtime
from vidspan.engines.compiled import GraphRunner
from vidspan.engines.devices import to_clip
from vidspan.engines.graphs.compiling import compile_path
from vidspan.models.extractors.flow import FlowExtractor
from vidspan.models.extractors.optical_flow import optical_flow, shrinking, without_camera
from vidspan.models.extractors.subject import CHANNELS, Description
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

SPEC = ModelSpec(("a", "b"), View(32, 24), Sampler(fps=25))
RIGHT, DOWN, LEFT, UP = range(4)
UNIT_PIXELS = (96 * 128) ** 0.5 / 100


def shrunk(grey):
    rows, columns = map(torch.tensor, shrinking(grey.shape[-2:]))
    return rows @ grey @ columns


def texture(seed):
    noise = np.random.default_rng(seed).normal(size=(256, 256))
    rough = sum(s * ndimage.gaussian_filter(noise, s, mode="wrap") for s in (1.5, 4))
    return (120 + 35 * rough / rough.std()).clip(0, 255)


def scene(frames, velocity=(0, 0), *, pan=(0, 0), zoom=0.0, size=(96, 128), at=(0, 0), radius=14):
    """Grey levels of a disc before a wall. `velocity` is the disc's, or a function of the frame."""
    wall, disc = texture(0), texture(1) * 0.7
    y, x = np.indices(size) - (np.array(size)[:, None, None] - 1) / 2
    place, pictures = np.array(at, float), []
    for t in range(frames):
        u, v = (x - pan[0] * t) / (1 + zoom) ** t, (y - pan[1] * t) / (1 + zoom) ** t
        behind = ndimage.map_coordinates(wall, [v, u], order=1, mode="grid-wrap")
        u, v = u - place[0], v - place[1]
        front = ndimage.map_coordinates(disc, [v, u], order=1, mode="grid-wrap")
        pictures.append(behind + (front - behind) * (radius - np.hypot(u, v)).clip(0, 1))
        place += velocity(t) if callable(velocity) else velocity
    return torch.tensor(np.array(pictures), dtype=torch.float32)[None]


def coloured(grey):
    frames = grey.round().clamp(0, 255).byte()[..., None].repeat(1, 1, 1, 1, 3)
    return to_clip(frames, SPEC)


def wandering(frames, size=(24, 32)):
    return scene(frames, lambda t: (np.cos(t / 2), np.sin(t / 3) / 2), size=size, radius=6)


def looked(grey):
    return Description.of(FlowExtractor(9).look(coloured(grey)).mean(2))


def likeness(a, b):
    return torch.cosine_similarity(a.flatten(), b.flatten(), 0)


@pytest.mark.parametrize("pan", [(0.3, 0), (-1, 2), (5, -3)])
def test_the_flow_of_a_moving_picture_is_its_velocity(pan):
    velocity = optical_flow(shrunk(scene(3, pan=pan))).velocity[0, :, 4:-4, 4:-4]
    error = (velocity * UNIT_PIXELS - torch.tensor(pan)[:, None, None]).norm(dim=0)
    assert error.mean() < 0.05 * np.hypot(*pan) + 0.02


@pytest.mark.parametrize("camera", [{}, {"pan": (2, -1)}, {"pan": (1, 0), "zoom": 0.01}])
def test_the_cameras_motion_is_removed_and_the_subjects_is_kept(camera):
    velocity = without_camera(optical_flow(shrunk(scene(3, (0, 1.5), **camera)))).velocity[0]
    middle = velocity[:, 12, 16] * UNIT_PIXELS
    torch.testing.assert_close(middle, torch.tensor([0, 1.5]), atol=0.2, rtol=0)
    assert velocity[:, 2:-2, 2:8].norm(dim=0).mean() < 0.1


def test_black_bars_are_not_taken_for_the_background():
    grey = scene(5, (0, 1.5), pan=(2, 1))
    grey[:, :, :16] = grey[:, :, -16:] = 0
    motion = looked(grey).motion.sum(2)[0]
    assert motion[DOWN] > 0.75 * motion.sum()


@pytest.mark.parametrize(("velocity", "way"), [((1, 0), RIGHT), ((0, -1), UP)])
def test_a_subject_is_described_alike_at_any_place_and_size(velocity, way):
    near, far = (
        looked(scene(5, velocity, at=at, radius=radius)).motion
        for at, radius in [((-25, 10), 20), ((35, -20), 9)]
    )
    assert near.sum(2).argmax() == way
    assert likeness(near, far) > 0.95


def test_dim_noisy_and_flickering_light_changes_little():
    grey, generator = scene(9, (1, -1)), torch.Generator().manual_seed(0)
    flicker = 0.1 + 0.02 * torch.rand(9, 1, 1, generator=generator)
    noise = torch.randn(grey.shape, generator=generator)
    bright, dim = looked(grey), looked(grey * flicker + noise)
    assert likeness(bright.motion, dim.motion) > 0.97
    assert dim.motion.sum() == pytest.approx(bright.motion.sum(), rel=0.25)
    assert looked(scene(9) * flicker + noise).motion.sum() < 0.05 * bright.motion.sum()


def test_a_rhythm_is_told_from_another_whatever_its_strength():
    def features(period, strength):
        bobbing = scene(33, lambda t: (0, strength * np.cos(2 * np.pi * t / period)), size=(48, 64))
        return FlowExtractor(33)(coloured(bobbing))

    quick = features(10, 0.5)
    assert (quick - features(10, 1)).norm() < 0.7 * (quick - features(24, 0.5)).norm()


@pytest.mark.parametrize("size", [(1, 1), (16, 16), (3, 90), (168, 224)])
def test_any_picture_gives_as_many_finite_features(size):
    path = FlowExtractor(9)
    for grey in torch.zeros(1, 3, *size), torch.rand(1, 3, *size) * 255:
        features = path.window_features(coloured(grey))
        assert features.shape == (1, path.num_features, 2)
        assert features.isfinite().all()


@pytest.mark.parametrize("span", [9, 17, 33])
def test_a_window_depends_on_exactly_its_span(span):
    clip = (
        coloured(scene(span + 8, (0.4, 0), size=(24, 32), at=(-8, 0), radius=6))
        .clone()
        .requires_grad_()
    )
    FlowExtractor(span).mix(FlowExtractor(span)(clip))[0, :, 2].sum().backward()
    assert clip.grad.abs().sum((0, 1, 3, 4)).nonzero().flatten().tolist() == [*range(4, 4 + span)]


def test_the_whole_video_reaches_every_window_and_padding_does_not():
    path, vectors = FlowExtractor("video"), torch.rand(2, CHANNELS, 300)
    alone = path.mix(vectors[:1, :, :114])
    torch.testing.assert_close(path.mix(vectors, torch.tensor([100, 286]))[:1, :, :100], alone)
    swapped = vectors.clone()
    swapped[:, :, 150:200], swapped[:, :, 230:280] = vectors[:, :, 230:280] * 0, vectors[:, :, :50]
    vectors[:, :, 150:200], vectors[:, :, 230:280] = vectors[:, :, :50], vectors[:, :, 230:280] * 0
    assert (path.mix(vectors) - path.mix(swapped))[:, :, 0].abs().max() > 0.005


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_turned_vectors_are_those_of_the_turned_clip(mirrored, quarters):
    path, clip = FlowExtractor(9), coloured(scene(7, (1, -0.4), size=(30, 45), at=(5, 3), radius=7))
    wanted = path.look((clip.flip(4) if mirrored else clip).rot90(quarters, (3, 4)))
    found = path.turned(path.look(clip), mirrored, quarters)
    torch.testing.assert_close(found, wanted, atol=1e-3, rtol=0)


def test_it_computes_in_float32_under_autocast():
    path, clip = FlowExtractor("video"), coloured(wandering(9))
    with torch.autocast("cpu", torch.bfloat16):
        found = path.window_features(clip)
    assert torch.equal(found, path.window_features(clip))


@pytest.mark.skipif(not runtime.available(), reason="OpenVINO runs on x86-64 only")
@pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")
@pytest.mark.parametrize("span", [9, "video"])
def test_its_graph_gives_the_same_features(span):
    path, grey = FlowExtractor(span).eval(), wandering(41).round()
    runner = GraphRunner(*compile_path(path, SPEC, "float32", {}, 1), None)
    found = runner(grey.byte()[:, None].repeat(1, 3, 1, 1, 1).numpy())
    np.testing.assert_allclose(found, path.window_features(coloured(grey)), atol=5e-3)
