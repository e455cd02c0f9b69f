import pytest
import torch

from vidspan.errors import InputError
from vidspan.geometry import POOLINGS
from vidspan.models.costs import count_multiply_adds, count_parameters
from vidspan.models.zoo import BAGNETS, MODEL_NAMES, PAPER_MODELS, create_model

BAGNET_PAPER = {
    "r3d50": 46_205_123,
    "bagnet1": 45_940_180,
    "bagnet9": 46_685_662,
    "bagnet17": 45_560_468,
    "bagnet33": 46_534_963,
}
TFCNET_PAPER = {
    "tsn50": (23_581_796, 131.5),
    "tfc_tsn50": (26_727_524, 132.1),
    "v3d50": (31_708_260, 167.7),
    "tfc_v3d50": (32_756_836, 168.0),
    "v3d_dw18": (11_206_500, 58.3),
    "tfc_v3d_dw18": (11_992_932, 58.6),
    "v3d_dw50": (23_592_548, 131.6),
    "tfc_v3d_dw50": (24_641_124, 132.0),
    "se_v3d50": (34_223_204, 167.9),
    "nl_v3d50": (34_690_148, 195.4),
    "v4d50": (36_426_852, 373.6),
}


def weightless(name, classes, **options):
    with torch.device("meta"):
        return create_model(name, classes, **options)


def test_the_tables_cover_all_sixteen():
    assert {*BAGNET_PAPER, *TFCNET_PAPER} == set(PAPER_MODELS)
    assert len(PAPER_MODELS) == 16


@pytest.mark.parametrize("name", BAGNET_PAPER)
def test_bagnet_parameters(name):
    assert count_parameters(weightless(name, 3)) == BAGNET_PAPER[name]
    if name in BAGNETS:
        assert count_parameters(weightless(name, 3, layout="table1")) == BAGNET_PAPER[name]


@pytest.mark.parametrize("name", TFCNET_PAPER)
def test_tfcnet_parameters_and_multiply_adds(name):
    parameters, gmac = TFCNET_PAPER[name]
    net, size = weightless(name, 36), 256 if name == "v4d50" else 224
    assert count_parameters(net) == parameters
    assert count_multiply_adds(net, 1, 3, 32, size, size) / 1e9 == pytest.approx(gmac, rel=0.01)


def test_the_published_bagnet9_spends_what_the_release_does():
    net = weightless("bagnet9", 3, layout="table1", complete_tail=False)
    assert count_multiply_adds(net, 1, 3, 64, 64, 64) / 1e9 == pytest.approx(22.3, rel=0.01)


@pytest.mark.parametrize(("frames", "parameters"), [(8, 31_773_796), (16, 31_970_404)])
def test_tfc_parameters_grow_with_the_frames(frames, parameters):
    assert count_parameters(weightless("tfc_v3d50", 36, frames=frames)) == parameters


@pytest.mark.parametrize("name", MODEL_NAMES)
@pytest.mark.parametrize("frames", [1, 21])
def test_every_model_pools_its_window_scores(name, frames):
    net = create_model(name, 4, width=0.125).eval()
    clip = torch.randn(2, 3, frames, 16, 24)
    scores = net.window_scores(clip)
    assert scores.shape == (2, 4, len(net.windows(frames)))
    mean = scores.mean(2) if net.pooling == "mean" else scores.double().exp().mean(2).log().float()
    torch.testing.assert_close(net(clip), mean, rtol=1e-4, atol=1e-4)
    assert net.features(clip).shape == (2, net.fc.in_features)


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("name", ["bagnet9", "small1", "small17", "small33", "small_video"])
def test_a_clip_scores_the_same_in_a_batch_with_a_longer_one(name, pooling, randomised):
    net = randomised(create_model(name, 3, width=0.125, pooling=pooling))
    clips = torch.randn(2, 3, 40, 16, 16)
    clips[0, :, 13:] = clips[0, :, 12:13]
    together = net(clips, torch.tensor([13, 40]))
    torch.testing.assert_close(together[0], net(clips[:1, :, :13])[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("layout", ["default", "table1"])
@pytest.mark.parametrize("name", BAGNETS)
def test_skipping_dead_frames_changes_nothing(name, layout):
    plain = create_model(name, 3, width=0.06, layout=layout).eval()
    quick = create_model(name, 3, width=0.06, layout=layout, skip_dead_frames=True).eval()
    quick.load_state_dict(plain.state_dict())
    clip = torch.randn(1, 3, 45, 16, 16)
    assert quick.windows(45) == plain.windows(45)
    torch.testing.assert_close(quick.window_scores(clip), plain.window_scores(clip))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "bagnet-9"}, "Did you mean 'bagnet9'"),
        ({"name": "bagnet9", "layout": "table"}, "Did you mean 'table1'"),
        ({"name": "tsn50", "layout": "table1"}, "option of tsn50"),
        ({"name": "tsn50", "pooling": "means"}, "Did you mean 'mean'"),
        ({"name": "bagnet9", "pretrained": True, "width": 0.1}, "do not fit"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        create_model(num_classes=2, **arguments)


def test_a_clip_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match="frames, height, width"):
        create_model("small9", 2)(torch.rand(1, 9, 3, 8, 8))


def test_a_network_started_for_training_sees_the_whole_picture():
    torch.manual_seed(0)
    net = create_model("tsn50", 4, width=0.125).eval()
    net.zero_last_norms()
    clip = torch.randn(1, 3, 1, 32, 32, requires_grad=True)
    (gradient,) = torch.autograd.grad(net(clip).sum(), clip)
    assert gradient[..., 16:, 16:].any()
    assert sum(not block.last_norm.weight.any() for block in net.blocks()) == 12
