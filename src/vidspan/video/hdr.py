"""Bringing HDR pictures (ITU-R BT.2100) to the look of SDR."""

from __future__ import annotations

from functools import cache

import numpy as np

# Transfer characteristics, as numbered by ITU-T H.273.
PQ = 16
HLG = 18

_WHITE_NITS = 203  # Where BT.2408 puts the white of SDR.
_HLG_PEAK_NITS = 1000
_KNEE = 0.7  # Light below this share of white is left as it is.
_SDR_GAMMA = 2.4
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    np.float32,
)


def tone_map(signal: np.ndarray, transfer: int, *, wide_gamut: bool) -> np.ndarray:
    """(H, W, 3) uint16 RGB, coded as `PQ` or `HLG`, to uint8 SDR.

    The curve is fixed. One that followed each frame's brightness would make a still scene flicker.
    """
    light = _linear(transfer)[signal]
    if transfer == HLG:
        light *= (light @ _BT2020_LUMA)[..., None] ** 0.2 * (_HLG_PEAK_NITS / _WHITE_NITS)
    if wide_gamut:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # One gain for all three channels keeps the hue of highlights.
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    over, room = peak - _KNEE, 1 - _KNEE
    light *= ((_KNEE + room * over / (over + room)) / peak)[..., None]
    return (light ** (1 / _SDR_GAMMA) * 255 + 0.5).astype(np.uint8)


@cache
def _linear(transfer: int) -> np.ndarray:
    """Light for each 16-bit code: in units of white for PQ, of the scene's peak for HLG."""
    code = np.linspace(0, 1, 65536)
    if transfer == PQ:
        power = code ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10000 / _WHITE_NITS
    else:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(code <= 0.5, code**2 / 3, upper)
    return light.astype(np.float32)
