"""Objects cut out of photographs, to be pasted into others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from uvos.io.frames import resize
from uvos.training.data.datasets.stills import Still, find_people, find_stills, read_rgb

_STOCK = 150
"""People to cut out, and a third of the other things. All are held in memory."""
_SMALLEST_LABEL = 60
"""Pixels. Smaller labels are mostly scraps."""
_SMALLEST_SPRITE = 2500
"""Pixels. A smaller cut-out blurs when it is enlarged."""
_MOST_ON_BORDER = 0.1
"""Of its box's width plus height. An object with more on the photograph's border is cut off by it."""
_UPRIGHT = 1.8
"""Height over width, above which an object can stand in for a person."""


@dataclass(frozen=True)
class Sprite:
    image: np.ndarray
    alpha: np.ndarray
    """float32"""

    def scaled(self, scale: float, random: np.random.Generator) -> Sprite:
        """Also lit differently, and mirrored half the time."""
        shape = tuple(max(4, round(side * scale)) for side in self.alpha.shape)
        step = random.choice([-1, 1])
        image, alpha = (resize(part, shape)[:, ::step].copy() for part in (self.image, self.alpha))
        return Sprite(cv2.convertScaleAbs(image, alpha=random.uniform(0.7, 1.1)), alpha)


def largest(labels: np.ndarray, most: int) -> list[int]:
    areas = np.bincount(labels.ravel())[1:]
    return [int(index) + 1 for index in np.argsort(-areas)[:most] if areas[index] >= _SMALLEST_LABEL]


def _cut_outs(stills: Sequence[Still], random: np.random.Generator) -> Iterator[Sprite]:
    """Objects that are large enough to paste and not cut off by their frame."""
    for index in random.permutation(len(stills)).tolist():
        labels = stills[index].instances()
        for label in largest(labels, 3):
            mask = (labels == label).astype(np.uint8)
            x, y, width, height = cv2.boundingRect(mask)
            on_border = mask[0].sum() + mask[-1].sum() + mask[:, 0].sum() + mask[:, -1].sum()
            if mask.sum() > _SMALLEST_SPRITE and on_border < _MOST_ON_BORDER * (width + height):
                box = np.s_[max(0, y - 2) : y + height + 2, max(0, x - 2) : x + width + 2]
                yield Sprite(read_rgb(stills[index].path)[box].copy(), mask[box].astype(np.float32))


@dataclass(frozen=True)
class Stock:
    """The cut-outs that scenes are populated with."""

    things: list[Sprite]
    people: list[Sprite]
    """Of photographs without classes, whatever is as tall and slim as a person."""

    @classmethod
    def for_training(cls, datasets: Mapping[str, Path], random: np.random.Generator) -> Self:
        # COCO's polygons are too coarse for an object that is to be outlined, but do for a crowd.
        things = [still for still in find_stills(datasets) if not still.held_back and still.source != "coco"]
        people = [still for still in find_people(datasets) if not still.held_back]
        return cls.cut_from(things, people, random)

    @classmethod
    def cut_from(cls, things: Sequence[Still], people: Sequence[Still], random: np.random.Generator) -> Self:
        any_kind = list(islice(_cut_outs(things, random), 3 * _STOCK))
        upright = [sprite for sprite in any_kind if sprite.alpha.shape[0] > _UPRIGHT * sprite.alpha.shape[1]]
        return cls(any_kind, [*upright, *islice(_cut_outs(people, random), _STOCK)] or any_kind)


def pick(sprites: Sequence[Sprite], random: np.random.Generator) -> Sprite:
    return sprites[int(random.integers(len(sprites)))]
