"""The Berkeley Segmentation Data Set, BSDS500 (Arbelaez et al. 2011), as its archive unpacks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from scipy.io import loadmat

from uvos.errors import UserError


class Photograph(NamedTuple):
    image: np.ndarray
    """(H, W, 3) uint8 RGB."""
    boundaries: np.ndarray
    """(annotators, H, W) bool: the lines, one pixel wide, that each person drew."""


def photographs(root: Path, split: Literal["train", "val", "test"]) -> Iterator[Photograph]:
    """``root`` is the ``BSDS500`` folder, which holds ``data/images`` and ``data/groundTruth``."""
    folder = root / "data" / "images" / split
    paths = sorted(folder.glob("*.jpg"))
    if not paths:
        raise UserError(f"{folder}: no BSDS500 images here")
    for path in paths:
        truth = root / "data" / "groundTruth" / split / f"{path.stem}.mat"
        if not truth.is_file():
            raise UserError(f"{truth}: missing, though {path.name} is there")
        drawings = loadmat(truth)["groundTruth"].ravel()
        boundaries = np.array([drawing["Boundaries"].item() for drawing in drawings], bool)
        yield Photograph(np.asarray(Image.open(path).convert("RGB")), boundaries)
