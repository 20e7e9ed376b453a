"""Whether two masks in a frame are parts of one object, by a small network on how they look, lie and move."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from uvos.cues.regions import distance_to
from uvos.fusion.evidence import Maps
from uvos.tracking.appearance import COLOURS
from uvos.weights import linear_layer

_SEAM, _BESIDE = 1.5, 5
"""Cells, beyond any gap between two masks: where they meet, and where their sides are compared."""
_FLOW_ERROR = 0.1
"""Cells a frame."""
CUES, HIDDEN = 38, 48
"""How many numbers describe a pair, and the network's width."""


class _Region(NamedTuple):
    features: np.ndarray
    colours: np.ndarray
    """Unit vectors, both."""
    embedding: np.ndarray
    velocity: np.ndarray


def _region(maps: Maps, mask: np.ndarray) -> _Region:
    patches, cells = np.unique(maps.patch[mask], return_counts=True)
    features = np.square(cells, dtype=np.float32) @ maps.features[patches]
    colours = np.bincount(maps.colour[mask], minlength=COLOURS) / cells.sum()
    return _Region(
        features / (np.linalg.norm(features) + 1e-9),
        np.sqrt(colours),
        maps.embedding[mask].mean(0),
        np.median(maps.velocity[mask], 0),
    )


def _differences(pair: list[_Region], speed: float) -> list[float]:
    first, second = pair
    return [
        first.features @ second.features,
        first.colours @ second.colours,
        np.linalg.norm(first.embedding - second.embedding).clip(max=3),
        np.log(np.hypot(*(first.velocity - second.velocity)) / speed + 0.02),
    ]


def _shape(mask: np.ndarray) -> list[float]:
    """Its solidity, and the log of its height over its width."""
    cells = cv2.findNonZero(mask.view(np.uint8))
    hull, (_, _, width, height) = cv2.convexHull(cells), cv2.boundingRect(cells)
    return [len(cells) / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1), np.log(height / width)]


def _own(maps: Maps, mask: np.ndarray, speed: float) -> list[float]:
    """How much a mask is one thing in itself."""
    return [
        np.log(np.count_nonzero(mask)),
        *_shape(mask),
        np.linalg.norm(maps.embedding[mask].std(0)),
        np.log(np.linalg.norm(maps.velocity[mask].std(0)) / speed + 0.02),
        maps.contact[mask].mean() ** 0.5,
        maps.motion[mask].mean(),
        maps.objectness[mask].mean(),
    ]


def cues_of(maps: Maps, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(CUES,), whatever the order of the masks."""
    maps, window = maps.around(first | second)
    small, large = sorted((first[window], second[window]), key=np.count_nonzero)
    size = np.count_nonzero(small) ** 0.5
    distance = np.where(small, distance_to(large), np.where(large, distance_to(small), np.inf))
    gap = distance.min()
    seam, beside = distance < gap + _SEAM, distance < gap + _BESIDE
    wholes = [_region(maps, mask) for mask in (small, large)]
    sides = [_region(maps, mask & beside) for mask in (small, large)]
    speed = max(np.hypot(*each.velocity) for each in wholes) + _FLOW_ERROR
    across, down = np.abs(np.argwhere(small).mean(0) - np.argwhere(large).mean(0))[::-1]
    return np.array(
        [
            *_differences(wholes, speed),
            *_differences(sides, speed),
            *_own(maps, small, speed),
            *_own(maps, large, speed),
            *_shape(small | large),
            *(np.vecdot(whole.features, side.features) for whole, side in zip(wholes, sides, strict=True)),
            np.log(speed),
            np.log(gap),
            min(2, (gap - 1) / size),
            np.log(np.count_nonzero(seam) / size),
            np.arctan2(down, across),
            np.log(np.hypot(down, across) / np.count_nonzero(large) ** 0.5 + 0.1),
            maps.contact[seam].mean() ** 0.5,
            np.log(np.median(maps.contact[seam]) + 1e-3),
            maps.motion[seam].mean(),
            maps.objectness[seam].mean(),
        ]
    ).astype(np.float32)


def affinity(network: Path, maps: Maps, first: np.ndarray, second: np.ndarray) -> float:
    """The logit that two masks are parts of one object."""
    inner, inner_bias = linear_layer(network, CUES, HIDDEN, "0.")
    outer, outer_bias = linear_layer(network, HIDDEN, 1, "2.")
    return ((cues_of(maps, first, second) @ inner + inner_bias).clip(0) @ outer + outer_bias).item()
