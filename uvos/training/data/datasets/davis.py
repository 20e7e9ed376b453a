"""DAVIS 2016 train, read from its official layout at the size of the examples."""

from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvos.errors import UserError
from uvos.io.datasets import open_dataset
from uvos.io.frames import resize, resize_labels, unpack_image
from uvos.training.data.photographs.scenes import SHAPE


class Frame(NamedTuple):
    picture: Path
    annotation: Path

    def image(self, grey: bool = False) -> np.ndarray:
        return resize(unpack_image(np.fromfile(self.picture, np.uint8), grey), SHAPE)

    def mask(self) -> np.ndarray:
        return resize_labels(unpack_image(np.fromfile(self.annotation, np.uint8), grey=True), SHAPE) > 0


def train_sequences(root: Path) -> dict[str, list[Frame]]:
    if not (dataset := open_dataset(root, "train", protocol="davis2016")):
        raise UserError(f"{root}: not the root of DAVIS 2016, which holds ImageSets and JPEGImages")
    return {
        name: [Frame(path, truth / f"{path.stem}.png") for path in sorted(frames.glob("[!.]*.jpg"))]
        for name, frames, truth in sorted(map(astuple, dataset.sequences))
    }
