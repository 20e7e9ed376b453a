"""Dense inverse search (Kroeger et al. 2016), the flow model that needs no weights."""

import cv2
import numpy as np

from uvos.cues.fields import flow_shape, resize_flow
from uvos.io.frames import resize

SMALLEST_SIDE = 64
"""The pyramid needs room for its 8 px patches."""


def dense_inverse_search(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Flow between two grey pictures, on their own grid."""
    shape = first.shape
    if min(shape) < SMALLEST_SIDE:
        larger = tuple(max(side, SMALLEST_SIDE) for side in shape)
        return resize_flow(dense_inverse_search(resize(first, larger), resize(second, larger)), shape)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchStride(4)
    search.setGradientDescentIterations(16)
    return search.calc(first, second, None)  # type: ignore[call-overload]


def halved_grey(rgb: np.ndarray) -> np.ndarray:
    return resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), flow_shape(rgb.shape))
