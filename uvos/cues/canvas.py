"""Painting objects' logits into one picture of labels."""

import numpy as np

from uvos.io.frames import resize


class Canvas:
    """Each pixel goes to the object with the highest positive logit there."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.labels, self._best = np.zeros(shape[:2], np.uint16), np.zeros(shape[:2], np.float32)

    def paint(self, id: int, logits: np.ndarray, window: tuple[slice, slice] = np.s_[:, :]) -> None:
        self.labels[window][logits > self._best[window]] = id
        np.maximum(self._best[window], logits, out=self._best[window])


def to_labels(logits: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    canvas = Canvas(shape)
    for id, values in logits.items():
        canvas.paint(id, resize(values, shape))
    return canvas.labels
