"""Bringing a picture to another's light and place. Pictures are (channels, rows, columns)."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import scipy

from vidspan.tracking.blobs import difference

# A fixed camera may be knocked by this share of its picture.
_FARTHEST_SHIFT = 0.08
_TILES = 4


def matched(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """uint8: the picture as it would be with the reference's light and the camera in its place."""
    lit = rounded(relit(picture, reference))
    before = _tile_errors(lit, reference)
    if (before > 2).sum() <= _TILES:
        return lit
    shift = _shift(lit[0], reference[0])
    moved = np.stack([scipy.ndimage.shift(each, shift, np.float32, 1, cval=-1) for each in lit])
    # What has come into view is known only from the reference.
    moved = rounded(relit(np.where(moved < 0, reference, moved), reference))
    # On a plain floor, the best shift is that of a subject, which mends only its own few tiles.
    mended = _tile_errors(moved, reference) < 0.8 * before - 0.5
    return moved if mended.sum() > _TILES + 1 else lit


def relit(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """float32: its brightness times a smooth field that is too broad to fit a subject."""
    step, terms, down, across = _field(*picture.shape[1:])
    new, old = (each[0, ::step, ::step].ravel() + np.float32(4) for each in (reference, picture))
    ratios = np.log(new / old)
    errors = ratios - np.sort(ratios)[len(ratios) // 2]
    for _ in range(3):
        usual = np.sort(abs(errors))[len(errors) // 2] + 0.003
        weighted = terms * (1 - (errors / (5 * usual)) ** 2).clip(0) ** 2
        factors = np.linalg.solve(weighted @ terms.T + 1e-3 * np.eye(9), weighted @ ratios)
        errors = ratios - factors @ terms
    lit = picture.astype(np.float32)
    lit[0] += 4
    lit[0] *= np.exp(down @ factors.reshape(3, 3).astype(np.float32) @ across.T)
    lit[0] -= 4
    return lit.clip(0, 255, out=lit)


def rounded(picture: np.ndarray) -> np.ndarray:
    return (picture + np.float32(0.5)).astype(np.uint8)


@lru_cache(32)
def _field(rows: int, columns: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """A step that leaves few samples, the nine terms at those, and the powers of y and of x."""
    step = max(rows, columns) // 28 + 1
    down, across = (np.vander(np.linspace(-1, 1, n), 3).astype(np.float32) for n in (rows, columns))
    return step, np.kron(down[::step], across[::step]).T.astype(float), down, across


def _shift(picture: np.ndarray, reference: np.ndarray) -> list[float]:
    """Down and to the right, by phase correlation."""
    window = np.outer(*map(np.hanning, picture.shape)).astype(np.float32) ** 0.25
    a, b = (
        scipy.fft.rfft2((each - np.float32(each.mean())) * window) for each in (reference, picture)
    )
    cross = a * b.conj()
    scores = scipy.fft.irfft2(cross / (abs(cross) ** 0.75 + 1e-6), picture.shape)
    reach = int(_FARTHEST_SHIFT * max(picture.shape)) + 1
    offsets = np.arange(-reach - 1, reach + 2)
    near = scores.take(offsets, 0, mode="wrap").take(offsets, 1, mode="wrap")
    row, column = np.add(np.divmod(near[1:-1, 1:-1].argmax(), len(offsets) - 2), 1)
    lines = (row, near[row - 1 : row + 2, column]), (column, near[row, column - 1 : column + 2])
    return [
        offsets[at] + (high - low) / max(2 * (peak - min(low, high)), abs(high - low), 1e-9)
        for at, (low, peak, high) in lines
    ]


def _tile_errors(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The mean difference in levels, in each of a few parts of the picture."""
    errors = difference(picture[None, :1], reference[:1])[0]
    tall, wide = (side // _TILES for side in errors.shape)
    tiles = errors[: tall * _TILES, : wide * _TILES].reshape(_TILES, tall, _TILES, wide)
    return tiles.sum(1, np.int32).sum(2) / (9 * tall * wide)
