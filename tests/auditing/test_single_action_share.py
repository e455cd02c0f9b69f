import pytest
import torch

import vidspan
from vidspan import InputError, single_action_share


@pytest.mark.parametrize(
    ("model", "segments", "share"),
    [
        # bagnet9's windows on 32 frames: 0-8, 8-16, 16-24 and 24-31.
        ("bagnet9", [16, 16], 3 / 4),
        ("bagnet9", [17, 15], 3 / 4),
        ("bagnet9", [(16, 32), (0, 17)], 1),
        ("bagnet9", [(0, 9), (30, 32)], 1 / 4),
        ("bagnet9", [(0, 32), (3, 5)], 1),
        ("bagnet1", [16, 16], 1),
        ("bagnet17", [16, 16], 1 / 3),
        ("r3d50", [64, 64], 0),
        ("tfc_tsn50", [16, 16], 0),
        ("tfc_tsn50", [32], 1),
    ],
)
def test_worked_cases(model, segments, share):
    assert single_action_share(model, segments) == pytest.approx(share)


@pytest.mark.parametrize("layout", ["default", "table1"])
def test_the_share_is_that_of_the_windows_whose_gradient_stays_on_one_side(randomised, layout):
    torch.manual_seed(0)
    net = randomised(vidspan.create_model("bagnet33", 1, width=0.1, layout=layout))
    clip = torch.randn(1, 3, 64, 8, 8, requires_grad=True)
    single = []
    for score in net.window_scores(clip).flatten():
        (gradient,) = torch.autograd.grad(score, clip, retain_graph=True)
        single.append(not gradient[:, :, :36].any() or not gradient[:, :, 36:].any())
    assert 0 < sum(single) < len(single)
    assert single_action_share(net, [36, 28]) == pytest.approx(sum(single) / len(single))


def test_frames_after_the_last_segment_belong_to_no_sub_action():
    assert single_action_share("bagnet1", [16], frames=32) == 0.5


def test_measuring_a_named_model_draws_no_random_numbers():
    before = torch.get_rng_state()
    single_action_share("bagnet9", [16, 16])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "segments", [[], [16, 0], [16, -1], [1.5, 2], [(4, 4)], [(-1, 3)], [(0, 1, 2)], [3, (3, 4)], 16]
)
def test_bad_segments_are_refused(segments):
    with pytest.raises(InputError, match="lengths in frames"):
        single_action_share("bagnet9", segments)
