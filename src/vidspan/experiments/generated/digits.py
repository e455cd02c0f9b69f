"""Pictures of digits: MNIST's, or strokes drawn here."""

from __future__ import annotations

import gzip
import re
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from vidspan.errors import InputError

SIDE = 28

_IDX_NAME = re.compile(r".*images[-.]idx3-ubyte(\.gz)?", re.IGNORECASE)
_IDX_HEADER = struct.Struct(">IIII")
_IDX_IMAGES = 0x803
_DRAWN = 2000
_FINE = 3  # Strokes are drawn this many times too large, for smooth edges.
# The corners of each digit's stroke, as column and row from 0 to 8.
_STROKES = (
    "40 21 14 27 48 67 74 61 40",
    "32 50 48",
    "22 30 50 62 54 18 78",
    "21 40 61 53 34 65 67 48 27",
    "58 50 15 75",
    "70 30 23 53 65 57 38 17",
    "60 32 25 27 48 67 65 44 25",
    "10 70 38",
    "44 22 30 50 62 26 38 58 66 44",
    "63 44 23 21 40 61 63 58",
)


def digit_source(mnist: Path | None) -> tuple[np.ndarray, str]:
    """MNIST's digits or drawn ones, and a name that tells one set of them from another."""
    if mnist is None:
        return draw_digits(_DRAWN, np.random.default_rng(0)), "drawn"
    digits = read_mnist(mnist)
    return digits, f"MNIST, {len(digits)} images, CRC-32 {zlib.crc32(digits.tobytes()):08x}"


def draw_digits(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 28, 28) uint8, white on black, each with its own slant, wobble and thickness."""
    digits = np.empty((count, SIDE, SIDE), np.uint8)
    for number in range(count):
        corners = np.array([list(map(int, pair)) for pair in _STROKES[number % 10].split()]) - 4.0
        corners += rng.normal(0, 0.25, corners.shape)
        corners = corners @ (np.eye(2) + rng.uniform(-0.15, 0.15, (2, 2)))
        points = (SIDE / 2 + corners * 2.2) * _FINE
        image = Image.new("L", (SIDE * _FINE, SIDE * _FINE))
        width = int(rng.integers(2 * _FINE, 4 * _FINE))
        ImageDraw.Draw(image).line(points.ravel().tolist(), 255, width, joint="curve")
        digits[number] = np.asarray(image.reduce(_FINE))
    return digits


def read_mnist(folder: Path) -> np.ndarray:
    """(count, 28, 28) uint8: the images of every IDX file in the folder or below it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder of MNIST's IDX files.")
    files = [path for path in folder.rglob("*") if _IDX_NAME.fullmatch(path.name)]
    files = sorted(path for path in files if path.is_file() and not path.name.startswith("."))
    if not files:
        raise InputError(
            f"{folder} has none of MNIST's image files, such as t10k-images-idx3-ubyte.gz. "
            "Give their folder, or no folder to use drawn digits."
        )
    return np.concatenate([_read_idx(path) for path in files])


def split_digits(digits: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Four fifths for training and the rest for testing. No image is in both."""
    distinct = list(dict.fromkeys(digit.tobytes() for digit in digits))
    if len(distinct) < 2:
        raise InputError("At least two different digits are needed: to train on, and to test.")
    pool = np.frombuffer(b"".join(distinct), np.uint8).reshape(-1, SIDE, SIDE)
    pool = pool[rng.permutation(len(pool))]
    cut = len(pool) * 4 // 5
    return pool[:cut], pool[cut:]


def _read_idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        kind, count, *shape = _IDX_HEADER.unpack_from(content)
        if kind == _IDX_IMAGES and shape == [SIDE, SIDE]:
            pixels = np.frombuffer(content, np.uint8, offset=_IDX_HEADER.size)
            return pixels.reshape(count, SIDE, SIDE)
    except (OSError, EOFError, ValueError, struct.error, zlib.error):
        pass
    raise InputError(f"{path} is not a whole IDX file of 28×28 images. Download it again.")
