"""Where SAM looks, and what it is told there."""

from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from uvos.io.frames import resize

ABSENT = -10.0
"""The logit of a pixel that is surely not the object."""
REACH = 4
"""Cells beyond a track's own over which its rough logits still count."""
_SMALLEST_WINDOW, _MARGIN = 128, 32
"""Pixels, in a frame of up to ``_TRAINING_AREA``. They grow with a larger one."""
_TRAINING_AREA = 854 * 480
Logits = dict[int, np.ndarray]
"""By object id."""


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(left, top, left + width, top + height)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def joined(self, other: Box) -> Box:
        return Box(*map(min, self[:2], other[:2], strict=False), *map(max, self[2:], other[2:], strict=False))

    def with_margin(self, frame_shape: tuple[int, ...]) -> Box:
        """Room for what the rough mask missed, and never so narrow that squaring it distorts much."""
        scale = max(1, frame_shape[0] * frame_shape[1] / _TRAINING_AREA) ** 0.5
        sides = np.array(self.shape[::-1]) * 1.25 + _MARGIN * scale
        least = max(_SMALLEST_WINDOW * scale, 0.6 * sides.max())
        sides = np.minimum(sides.clip(least), frame_shape[1::-1]).astype(int)
        corner = ((np.add(self[:2], self[2:]) - sides) // 2).clip(0, np.subtract(frame_shape[1::-1], sides))
        return Box(*corner.tolist(), *(corner + sides).tolist())


def share_windows(windows: dict[int, Box], most: int) -> list[tuple[Box, list[int]]]:
    """Join objects' windows, cheapest first, until ``most`` remain and no join is nearly free."""
    shared = [(window, [id]) for id, window in windows.items()]
    while len(shared) > 1:
        growth, first, second = min(
            (a.joined(b).area / max(a.area, b.area), i, j)
            for (i, (a, _)), (j, (b, _)) in combinations(enumerate(shared), 2)
        )
        if len(shared) <= most and growth > 1.5:
            break
        window, ids = shared.pop(second)
        shared[first] = (shared[first][0].joined(window), shared[first][1] + ids)
    return shared


def square(values: np.ndarray, side: int) -> np.ndarray:
    """Stretched to ``side`` x ``side``, as SAM was trained."""
    return resize(np.ascontiguousarray(values), (side, side))


def prompt(rough: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """From an object's logits in a window: the same at a quarter of ``side``, and its box as fractions."""
    hint = square(rough, side // 4)
    return hint, box_prompt(hint)


def box_prompt(hint: np.ndarray) -> np.ndarray:
    return np.divide(Box.around(hint >= min(0, hint.max())), hint.shape[::-1] * 2, dtype=np.float32)
