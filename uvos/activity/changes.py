"""Where a fixed view changes, however slowly, and whether it has changed like that before."""

from typing import NamedTuple

import cv2
import numpy as np

_UNITS = 1000
"""Of contrast, to the brightness of a pixel's surround."""
_BLACK_LEVEL = 32
"""Grey levels added to that brightness, so that noise in the dark is no great contrast."""
_SURROUND = 15
"""Pixels. Light that changes alike over so many, as under a cloud or a flickering lamp, is no change."""
_LEAST_CONTRAST, _MOST_CONTRAST = 45, 180
"""The limits of the threshold. The least is seven grey levels in the mid-tones."""
_NOISE_FACTOR = 5
"""The threshold, in medians of the difference between two pictures."""
_EDGE_SLACK = 8
"""A strong edge may also vary by this fraction of its contrast, as it does with the light and the encoder."""
_FEWEST_PIXELS = 3
"""Of nine together. A 20-pixel animal in 1080p covers them all."""
_FORGETTING = 2
"""Units of contrast by which what is familiar narrows each second."""


class Change(NamedTuple):
    changed: np.ndarray
    """(H, W) uint8: the pixels that differ from when they last changed."""
    novel: int
    """How many of them look as they have not in idle seconds, when leaves swayed or a clock ticked."""


def _greatest(channels: np.ndarray) -> np.ndarray:
    first, second, third = cv2.split(channels)
    return cv2.max(cv2.max(first, second), third)


def _clustered(mask: np.ndarray) -> np.ndarray:
    mask = mask.view(np.uint8)
    return mask & (cv2.boxFilter(mask, -1, (3, 3), normalize=False) >= _FEWEST_PIXELS)


def _contrast(rgb: np.ndarray) -> np.ndarray:
    surround = cv2.blur(rgb, (_SURROUND, _SURROUND))
    brightness = _greatest(surround).astype(np.int16) + _BLACK_LEVEL
    difference = cv2.subtract(rgb, surround, dtype=cv2.CV_16S)
    return cv2.divide(difference, cv2.merge([brightness] * 3), scale=_UNITS)


class ChangeDetector:
    """As in an event camera, a pixel keeps its reference until it differs enough, so a creeper adds up."""

    def __init__(self, first: np.ndarray) -> None:
        self._previous = contrast = _contrast(first)
        self._reference = contrast.copy()
        self._familiar = self._recent = contrast, contrast
        """The least and greatest contrast: in idle seconds, and since the last second ended."""

    def __call__(self, rgb: np.ndarray) -> Change:
        contrast = _contrast(rgb)
        flicker = contrast[::5, ::5] - self._previous[::5, ::5]
        noise = np.median(np.abs(flicker).max(2))
        threshold = int(np.clip(_NOISE_FACTOR * noise, _LEAST_CONTRAST, _MOST_CONTRAST))
        self._previous = contrast
        self._recent = cv2.min(self._recent[0], contrast), cv2.max(self._recent[1], contrast)
        slack = np.abs(contrast) // _EDGE_SLACK
        changed = _clustered(_greatest(cv2.absdiff(contrast, self._reference) - slack) > threshold)
        if not changed.any():
            return Change(changed, 0)
        cv2.copyTo(contrast, cv2.dilate(changed, np.ones((5, 5), np.uint8)), self._reference)
        low, high = self._familiar
        beyond = _greatest(cv2.max(low - contrast, contrast - high)) > threshold
        return Change(changed, cv2.countNonZero(_clustered(beyond & changed.view(bool))))

    def end_second(self, cleared: bool) -> None:
        """What was seen becomes familiar only if it was ``cleared``: looked at, and found to be no object."""
        low, high = self._familiar
        if cleared:
            low, high = cv2.min(low, self._recent[0]), cv2.max(high, self._recent[1])
        self._familiar = (
            cv2.min(low + _FORGETTING, self._reference),
            cv2.max(high - _FORGETTING, self._reference),
        )
        self._recent = self._previous, self._previous
