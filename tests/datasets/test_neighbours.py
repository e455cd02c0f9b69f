import numpy as np

from vidspan.datasets import neighbours
from vidspan.datasets.neighbours import nearest


def test_few_vectors_agree_with_a_loop():
    vectors = np.random.default_rng(0).normal(size=(150, 8))
    expected = []
    for row, vector in enumerate(vectors):
        scores = {n: vector @ other for n, other in enumerate(vectors) if n != row}
        best = sorted(scores, key=scores.get, reverse=True)[:3]
        expected.append([n for n in best if scores[n] >= 5])
    assert [list(found) for found in nearest(vectors, 3, 5.0)] == expected


def test_many_vectors_find_nearly_every_partner_and_always_the_same():
    rng = np.random.default_rng(0)
    originals = rng.standard_normal((6000, 64), np.float32)
    vectors = np.vstack([originals, originals + 0.4 * rng.standard_normal((6000, 64), np.float32)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = nearest(vectors, 4, 0.7)
    assert sum(row + 6000 in found[row] for row in range(6000)) > 0.98 * 6000
    assert found == nearest(vectors, 4, 0.7)


def test_comparisons_grow_with_the_number_of_vectors_even_if_all_are_equal():
    def comparisons(count):
        return sum(len(leaf) ** 2 for leaf in neighbours.leaves(np.ones((count, 2))))

    assert comparisons(80_000) <= 16 * comparisons(5000)
