import itertools

import numpy as np
import pytest

from vidspan.engines.order import REACH, Chains
from vidspan.store.spec import Order

CYCLE = Order(0.4, ({0: 80, 1: 9}, {1: 40, 2: 9}, {2: 90, 0: 8}))
APART = Order(0.4, ({0: 80, 1: 9}, {0: 9, 1: 200}, {}, {1: 298}))


def by_every_path(chains, chain, logits):
    """The log-odds of each state against the last, from (states, windows)."""
    steps, shares = chains.steps[chain], chains.shares[chain, 0]
    evidence = (np.exp(logits) / shares[:, None]) ** chains.weight
    total, windows = np.zeros(logits.shape), np.arange(logits.shape[1])
    for path in itertools.product(range(len(logits)), repeat=len(windows)):
        chance = shares[path[0]] * steps[path[:-1], path[1:]].prod()
        total[path, windows] += chance * evidence[path, windows].prod()
    return np.log(total[:-1] / total[-1])


@pytest.mark.parametrize("competing", [True, False])
def test_it_is_the_posterior_over_every_path(competing):
    chains = Chains(CYCLE if competing else APART, 2, competing)
    raw = np.random.default_rng(0).normal(0, 4, (2, 5))
    parts = [raw] if competing else raw[:, None]
    expected = [by_every_path(chains, n, np.vstack([p, np.zeros(5)])) for n, p in enumerate(parts)]
    found = chains.read(raw[None], np.ones(4, bool))[0]
    assert found == pytest.approx(np.vstack(expected), abs=1e-4)


def test_the_order_settles_a_doubt_and_yields_to_clear_evidence():
    def winners(*runs):
        raw = np.array([[each for each, count in runs for _ in range(count)]], float).swapaxes(1, 2)
        read = Chains(CYCLE, 2, True).read(raw, np.ones(raw.shape[2] - 1, bool))[0]
        return [*np.vstack([read, np.zeros(raw.shape[2])]).argmax(0)[4::8]]

    first, second, doubt, neither = ((4, -4), 8), ((-4, 4), 8), ((-4, 0), 8), ((-4, -4), 8)
    assert winners(first, doubt) == [0, 1]
    assert winners(neither, doubt) == [2, 2]
    assert winners(second, first, neither, second) == [1, 0, 2, 1]


@pytest.mark.parametrize("size", [1, 13, 500])
def test_any_chunks_give_the_same_and_nothing_crosses_a_gap(size):
    chains, count = Chains(CYCLE, 2, True), 2 * REACH + 20
    raw = np.random.default_rng(1).normal(0, 1, (1, 2, count + 9)).astype(np.float32)
    raw[0, :, 3] = 900, -900
    positions = np.r_[np.arange(count), 300 + np.arange(9)] * 2.0
    chunks = [(positions[n : n + size], raw[..., n : n + size]) for n in range(0, count + 9, size)]
    places, logits = zip(*chains.read_chunks(chunks, 2), strict=True)
    sides = [
        chains.read(each, np.ones(each.shape[2] - 1, bool)) for each in np.dsplit(raw, [count])
    ]
    assert (np.concatenate(places) == positions).all()
    assert np.dstack(logits) == pytest.approx(np.dstack(sides), abs=1e-4)
