from itertools import pairwise, product

import numpy as np
import pytest

from vidspan.inference.best_path import LONGEST_DOUBT_SECONDS, BestPath


def decoded(seconds, scores, cost, cuts=()):
    path = BestPath(scores.shape[1], cost)
    edges = pairwise([0, *cuts, len(seconds)])
    parts = [part for a, b in edges for part in path.push((seconds[a:b], scores[a:b]))]
    times, kept = map(np.concatenate, zip(*parts, *path.finish(), strict=True))
    assert times.tolist() == seconds.tolist() and ((kept > 0).sum(1) == 1).all()
    return kept.argmax(1).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_it_is_the_best_of_all_paths(seed):
    scores = np.random.default_rng(seed).dirichlet([0.5] * 3, 7)
    earned = np.log(scores) * np.array([0.001, *[0.5] * 6])[:, None]

    def worth(path):
        return earned[range(7), path].sum() - 0.4 * np.count_nonzero(np.diff(path))

    assert decoded(np.arange(7) / 2, scores, 0.4) == [*max(product(range(3), repeat=7), key=worth)]


def test_chunks_change_nothing_and_doubt_does_not_last():
    seconds, scores = np.arange(200) / 2, np.random.default_rng(0).dirichlet([20] * 3, 200)
    whole = decoded(seconds, scores, 1)
    assert len({*whole}) > 1
    assert whole == decoded(seconds, scores, 1, range(1, 200)) == decoded(seconds, scores, 1, [77])
    ((given, _),) = BestPath(3, 1).push((seconds, np.full((200, 3), 1 / 3)))
    assert given[-1] >= seconds[-1] - LONGEST_DOUBT_SECONDS - 0.5
