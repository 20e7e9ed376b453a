"""DAVIS 2016 train, read from its official layout at the size of the examples."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvos.io.frames import resize, resize_labels, unpack_image
from uvos.training.scenes import SHAPE


class Frame(NamedTuple):
    picture: Path
    annotation: Path

    def image(self, grey: bool = False) -> np.ndarray:
        return resize(unpack_image(np.fromfile(self.picture, np.uint8), grey), SHAPE)

    def mask(self) -> np.ndarray:
        return resize_labels(unpack_image(np.fromfile(self.annotation, np.uint8), grey=True), SHAPE) > 0


def train_sequences(root: Path) -> dict[str, list[Frame]]:
    listing = (root / "ImageSets/480p/train.txt").read_text("utf-8-sig").split()
    sequences: dict[str, list[Frame]] = {}
    for name in sorted({Path(entry).parent.name for entry in listing}):
        for path in sorted((root / "JPEGImages/480p" / name).glob("*.jpg")):
            annotation = root / "Annotations/480p" / name / f"{path.stem}.png"
            sequences.setdefault(name, []).append(Frame(path, annotation))
    return sequences
