"""The nearest neighbours of many vectors, in time and memory that grow with their number."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

# Up to here every pair is compared, which costs about as much for each vector as the trees do.
_EXACT = 4096
_TREES, _LEAF, _SKETCH = 6, 1024, 128


def nearest(vectors: np.ndarray, count: int, least: float) -> list[dict[int, float]]:
    """For each row, up to `count` others whose dot product with it is `least` or more, best first.

    Among many rows, only those that share a leaf of a random tree meet, so a few are missed. In
    so many dimensions, an exact tree such as SciPy's takes longer than comparing every pair.
    """
    vectors = vectors[:, vectors.any(0)]
    found: list[dict[int, float]] = [{} for _ in vectors]
    for leaf in leaves(vectors):
        for row, scores in zip(leaf.tolist(), vectors[leaf] @ vectors[leaf].T, strict=True):
            close = np.flatnonzero((scores >= least) & (leaf != row))
            best = close[np.argsort(-scores[close])[:count]]
            found[row].update(zip(leaf[best].tolist(), scores[best].tolist(), strict=True))
    return [dict(sorted(each.items(), key=lambda pair: -pair[1])[:count]) for each in found]


def leaves(vectors: np.ndarray, exact: int = _EXACT) -> Iterator[np.ndarray]:
    """Sets of rows that are near each other: all at once up to `exact`, else small sets."""
    rows = np.arange(len(vectors))
    if len(rows) <= exact:
        yield rows
        return
    rng = np.random.default_rng(0)
    # The trees need only a sketch of each vector, which is much quicker to gather.
    vectors = vectors @ rng.standard_normal((vectors.shape[1], _SKETCH), np.float32)
    pending = [rows] * _TREES
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF:
            yield rows
            continue
        # Along a line between two rows the data spreads widely, so a cut parts few close pairs.
        one, other = vectors[rng.choice(rows, 2, replace=False)]
        pending += np.array_split(rows[np.argsort(vectors[rows] @ (one - other), kind="stable")], 2)
