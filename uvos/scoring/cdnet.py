"""The measures of CDnet (Wang et al. 2014): each pixel moves or does not, and objects are not told apart.

They follow the source of CDnet's kit, with two exceptions. It divides by zero where we give NaN or 0, and it
counts label 85 as background where ``ROI.bmp`` does not cover it.
"""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from uvos.io.masks import read_mask
from uvos.scoring.truth import MOVING, read_greys

MEASURES = ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f_measure")


class Confusion(NamedTuple):
    """Scored pixels: true and false positives, false and true negatives."""

    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of_masks(cls, moving: np.ndarray, found: np.ndarray, scored: np.ndarray) -> Self:
        """From three (H, W) boolean masks."""
        moving, found = moving & scored, found & scored
        tp, true, marked, pixels = (int(np.count_nonzero(m)) for m in (moving & found, moving, found, scored))
        return cls(tp, marked - tp, true - tp, pixels - true - marked + tp)

    @classmethod
    def pool(cls, frames: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*frames, strict=True)))

    @property
    def idle(self) -> bool:
        """Nothing is labelled as moving."""
        return not self.tp + self.fn

    @property
    def jaccard(self) -> float:
        return share(self.tp, self.tp + self.fp + self.fn, otherwise=1)

    def measures(self) -> dict[str, float]:
        """In 0..1, and NaN where there is nothing to measure."""
        tp, fp, fn, tn = self
        return {
            "recall": share(tp, tp + fn),
            "specificity": share(tn, tn + fp),
            "fpr": share(fp, tn + fp),
            "fnr": share(fn, tp + fn),
            "pwc": share(fp + fn, sum(self)),
            # Missing everything must lower the mean, which NaN would not.
            "precision": share(tp, tp + fp, otherwise=0 if fn else math.nan),
            "f_measure": share(2 * tp, 2 * tp + fp + fn),
        }


def share(part: float, whole: float, otherwise: float = math.nan) -> float:
    return part / whole if whole else otherwise


def holds_binaries(masks: Path | zipfile.Path) -> bool:
    """Our mask for frame ``in000001`` has that name, and other tools call theirs ``bin000001``."""
    names = [path.name for path in masks.iterdir() if path.name.endswith(".png")]
    ours, theirs = (any(name.startswith(prefix) for name in names) for prefix in ("in", "bin"))
    return theirs and not ours


def read_binary(path: Path | zipfile.Path) -> np.ndarray:
    """Another tool's result. Only white moves, as in CDnet's kit: subtractors paint shadows grey."""
    greys = read_greys(path)
    return read_mask(path) > 0 if greys is None or greys.max() == 1 else greys == MOVING
