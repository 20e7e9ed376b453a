"""Painting objects' logits into one picture of labels."""

import cv2
import numpy as np

from uvos.io.frames import resize

type Window = tuple[slice, slice]


class Canvas:
    """Each pixel goes to the object with the highest positive logit there."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.labels, self._best = np.zeros(shape[:2], np.uint16), np.zeros(shape[:2], np.float32)

    def paint(self, id: int, logits: np.ndarray, window: Window) -> None:
        self.labels[window][logits > self._best[window]] = id
        np.maximum(self._best[window], logits, out=self._best[window])


def resized_part(logits: np.ndarray, shape: tuple[int, ...], window: Window) -> np.ndarray:
    """``resize(logits, shape)[window]``, at the cost of the window alone where that enlarges them."""
    if shape[0] <= len(logits):
        return resize(logits, shape)[window]
    (rows, columns), (down, across) = window, np.divide(logits.shape, shape[:2])
    left, top = (columns.start + 0.5) * across - 0.5, (rows.start + 0.5) * down - 0.5
    size, flags = (
        (columns.stop - columns.start, rows.stop - rows.start),
        cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
    )
    placing = np.array([[across, 0, left], [0, down, top]])
    return cv2.warpAffine(logits, placing, size, None, flags, cv2.BORDER_REPLICATE)


def extent(logits: np.ndarray, shape: tuple[int, ...]) -> Window:
    """A window of a picture of ``shape``, outside which the resized ``logits`` are nowhere positive."""
    left, top, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    rows, columns = (
        slice(max(0, (start - 1) * side // cells), min(side, (start + length + 1) * side // cells + 1))
        for start, length, side, cells in zip(
            (top, left), (height, width), shape[:2], logits.shape, strict=True
        )
    )
    return rows, columns


def to_labels(logits: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    canvas = Canvas(shape)
    for id, values in logits.items():
        window = extent(values, shape)
        canvas.paint(id, resized_part(values, shape, window), window)
    return canvas.labels
