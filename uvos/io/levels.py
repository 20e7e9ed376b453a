"""Bringing frames of more than eight bits to eight, whatever part of their range the camera uses."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from uvos.io.footage import Levels

_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_NARROW = 0.2  # of the range; a camera that counts up from zero fills at least a quarter
_UNDERSHOOT = 0.05  # of the range, by which processing may leave values below black
_LEAST_COUNTS = 255  # Stretching whole numbers further would only make their noise louder.
_FIRST_SAMPLES, _STRETCH_SAMPLES = 4, 16  # frames


def find_levels(load: Callable[[int], np.ndarray], positions: Sequence[int]) -> Levels:
    """One black and one white for the whole clip, so that nothing seems to change when a warm body enters.

    Scientific cameras keep 10, 12 or 14 bits in 16-bit files, and thermal ones a narrow band far from zero.
    So white is the least of ``_WHITES`` that holds a sample of the frames, and a band that spans less than
    ``_NARROW`` of that range is stretched from black to white.
    """

    def extremes(count: int) -> tuple[float, float, float, bool]:
        rows = [_extremes(load(position)) for position in positions[:: 1 + len(positions) // count]]
        lows, highs, peaks, integral = zip(*rows, strict=True)
        return min(lows), max(highs), max(peaks), all(integral)

    low, high, peak, integral = extremes(_FIRST_SAMPLES)
    white = next((white for white in _WHITES if peak <= white), _WHITES[-1])
    fits = low >= -_UNDERSHOOT * white and high <= white
    if fits and (high - low >= _NARROW * white or high == low or (integral and white <= _LEAST_COUNTS)):
        return Levels(0, white)
    low, high, _, integral = extremes(_STRETCH_SAMPLES)
    spare = max(0, _LEAST_COUNTS - (high - low)) / 2 if integral or high == low else 0
    return Levels(low - spare, high + spare)


def describe(levels: Levels) -> str:
    return f"values from {levels.black:g} to {levels.white:g} were stretched from black to white"


def to_rgb(values: np.ndarray, levels: Levels) -> np.ndarray:
    """(H, W) or (H, W, 3) of any type, as (H, W, 3) uint8."""
    scaled = (values.astype(np.float32) - levels.black) * (255 / (levels.white - levels.black))
    shown = np.rint(scaled).clip(0, 255).astype(np.uint8)
    return shown if shown.ndim == 3 else np.dstack([shown] * 3)


def _extremes(values: np.ndarray) -> tuple[float, float, float, bool]:
    """The least and greatest value but for bad pixels, the very greatest, and whether all are integers."""
    smooth = cv2.medianBlur(values.astype(np.float32), 3)
    return float(smooth.min()), float(smooth.max()), float(values.max()), bool((values % 1 == 0).all())
