import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from vidspan.inference.pooling import RunningPool, window_logits
from vidspan.models.pooling import pool


def test_competing_logits_are_log_odds_against_all_rivals_and_a_background():
    raw = np.float32(np.random.default_rng(0).normal(size=(2, 3, 50)) * np.linspace(0, 80, 50))
    every = np.concatenate([raw, np.zeros((2, 1, 50))], 1)
    rivals = np.stack([logsumexp(np.delete(every, own, 1), 1) for own in range(3)], 1)
    np.testing.assert_allclose(window_logits(raw, True), raw - rivals, atol=1e-4)
    assert window_logits(raw, False) is raw


@pytest.mark.parametrize("pooling", ["mean", "max", "logsumexp"])
def test_pooling_in_chunks_equals_the_pooling_of_training(pooling):
    values = 30 * torch.randn(1, 4, 23, generator=torch.Generator().manual_seed(0))
    running = RunningPool(pooling)
    for chunk in values.split(5, dim=2):
        running.add(chunk.numpy())
    np.testing.assert_allclose(running.result(), pool(values, pooling), rtol=1e-5, atol=1e-5)
