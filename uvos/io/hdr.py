"""The light that an HLG or PQ signal stands for, after ITU-R BT.2100.

FFmpeg's ``tonemap`` filter needs it, and PyAV's FFmpeg lacks ``zscale``, which usually provides it.
"""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import ArrayLike

_WHITE_NITS = 203  # Paper white, in ITU-R BT.2408
_PEAK_NITS = 1000  # HLG's reference display, and the usual master for PQ
PEAK = _PEAK_NITS / _WHITE_NITS
KNEE = 0.5
"""The share of white up to which light is shown unchanged."""
SDR_GAMMA = 2.4

_HLG_SYSTEM_GAMMA = 1.2
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_TO_BT709: dict[int, ArrayLike] = {
    ColorPrimaries.BT709: np.eye(3),
    ColorPrimaries.SMPTE432: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
    ColorPrimaries.BT2020: [
        [1.6605, -0.5876, -0.0728],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1187],
    ],
}


def linear_light(signal: np.ndarray, tags: av.VideoFrame) -> np.ndarray:
    """(H, W, 3) uint16 RGB as float32 in BT.709's primaries, with paper white at 1."""
    if tags.color_trc == ColorTrc.SMPTE2084:
        light = _pq_nits()[signal] / _WHITE_NITS
    else:
        scene = _hlg_scene_light()[signal]
        gain = PEAK * cv2.transform(scene, _BT2020_LUMINANCE) ** (_HLG_SYSTEM_GAMMA - 1)
        light = scene * gain[..., None]
    matrix = _TO_BT709.get(tags.color_primaries, _TO_BT709[ColorPrimaries.BT2020])
    return cv2.transform(light, np.array(matrix, np.float32)).clip(0)


@cache
def _pq_nits() -> np.ndarray:
    m1, m2, c1, c2, c3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128
    root = np.linspace(0, 1, 2**16) ** (1 / m2)
    return (10_000 * ((root - c1).clip(0) / (c2 - c3 * root)) ** (1 / m1)).astype(np.float32)


@cache
def _hlg_scene_light() -> np.ndarray:
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    signal = np.linspace(0, 1, 2**16)
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12).astype(np.float32)
