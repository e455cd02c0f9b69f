import pytest
import torch

import vidspan
from vidspan.engines.loading import read_model
from vidspan.training.loop.muon import orthogonal


@pytest.mark.parametrize("shape", [(2, 8, 40), (1, 40, 8)])
def test_an_update_keeps_its_directions_and_evens_their_sizes(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.manual_seed(0)), False)
    found = orthogonal(left * torch.logspace(0, -1, 8) @ right)
    sizes = left.mT @ found @ right.mT
    assert torch.allclose(sizes, sizes.diagonal(0, 1, 2).diag_embed(), atol=1e-3)
    assert sizes.diagonal(0, 1, 2).sub(1).abs().max() < 0.35


def test_it_is_the_default_only_from_nothing_and_unasked(sideways, tiny, tmp_path):
    def used(name, **settings):
        vidspan.train(sideways, tmp_path / name, epochs=1, **settings)
        return read_model(tmp_path / name)[1].training.settings["optimizer"]

    assert used("first", **tiny) == "muon"
    assert used("asked", optimizer="adamw", **tiny) == "adamw"
    assert used("tuned", init=tmp_path / "first", paths="motion", folds=1) == "adamw"
