"""Splitting a frame's moving cells into objects: at walls of contact, and where their embeddings differ."""

from itertools import combinations

import cv2
import numpy as np

from uvos.cues.regions import components, grown, spread
from uvos.fusion.evidence import Maps

_FEWEST_CELLS = 3
_CERTAIN = 0.98
"""The probability at which even fewer cells are a piece."""
_MOST_BLOBS = 256
_WALL, _SMALLEST_CORE = 0.25, 8
"""The probability of contact that parts two objects, and the cells that each needs clear of it."""
_RADIUS = 0.5
"""Of a cluster of embeddings. The network is taught to keep each object within 1 of its mean."""
_MOST_CLUSTERS, _SMALLEST_CLUSTER = 8, 25
"""In a blob, and in cells."""
_BESIDE = 6
"""Cells from a seam within which the velocities of its sides are compared."""
_FLOW_ERROR, _OUT_OF_STEP = 0.1, 0.5
"""Cells a frame; and the difference in velocity, against the speed, beyond which more says nothing new."""
_WEIGHTS = np.array([3.2, -3.5, -3, 1.3, -3])
"""Of ``_pair_features``."""


def _pair_features(maps: Maps, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1; the embeddings' distance; the contact along the seam; its length; and how far velocities differ."""
    seam = (grown(first, 1) & second) | (grown(second, 1) & first)
    smaller, larger = sorted((np.count_nonzero(first), np.count_nonzero(second)))
    distance = np.linalg.norm(maps.embedding[first].mean(0) - maps.embedding[second].mean(0))
    contact = maps.contact[seam].mean() ** 0.5 if seam.any() else 0
    width = min(1.5, np.count_nonzero(seam) / 2 / smaller**0.5)
    # Within one object, velocity may change along it, but not in a step.
    sides = first & grown(second, _BESIDE), second & grown(first, _BESIDE)
    velocities = [
        np.median(maps.velocity[side], 0) for side in (sides if sides[0].any() else (first, second))
    ]
    discord = np.hypot(*np.subtract(*velocities)) / (np.linalg.norm(velocities, axis=1).max() + _FLOW_ERROR)
    # A limb has a velocity of its own, so that counts only between masks of like size.
    discord = min(1, discord / _OUT_OF_STEP) * smaller / larger
    return np.array([1, min(distance, 2.5), contact, width, discord])


def affinity(maps: Maps, first: np.ndarray, second: np.ndarray) -> float:
    """The logit that two masks are parts of one object."""
    return float(_WEIGHTS @ _pair_features(maps, first, second))


def _clusters(blob: np.ndarray, embedding: np.ndarray) -> list[np.ndarray]:
    """k-means, with as many means as it takes to bring nearly all cells within ``_RADIUS`` of one."""
    points = embedding[blob]
    means, nearest = points.mean(0, keepdims=True), np.zeros(len(points), int)
    for _ in range(min(_MOST_CLUSTERS, len(points) // _SMALLEST_CLUSTER) - 1):
        distances = np.linalg.norm(points - means[nearest], axis=1)
        outlier = distances.argsort(kind="stable")[-_SMALLEST_CLUSTER]
        if distances[outlier] < _RADIUS:
            break
        means = np.vstack([means, points[outlier]])
        for _ in range(4):
            _, nearest = np.unique(
                (np.square(means).sum(1) - 2 * points @ means.T).argmin(1), return_inverse=True
            )
            means = np.array([points[nearest == each].mean(0) for each in range(nearest.max() + 1)])
    labels = np.zeros(blob.shape, int)
    labels[blob] = nearest + 1
    if (solid := np.bincount(labels.ravel()) >= _SMALLEST_CLUSTER)[1:].any():
        labels = spread(labels * solid[labels], np.inf) * blob
    return [labels == label for label in np.unique(labels[blob])]


def _basins(blob: np.ndarray, contact: np.ndarray) -> list[np.ndarray]:
    """The parts of a connected blob that walls of contact enclose. Scraps go to their neighbours."""
    cores = components(blob & (contact < _WALL), connectivity=4)
    areas = np.bincount(cores.ravel())
    solid = areas >= max(_SMALLEST_CORE, 0.1 * areas[1:].max(initial=0))
    if solid[1:].sum() < 2:
        return [blob]
    basins = spread(cores * solid[cores], np.inf) * blob
    return [basins == basin for basin in np.unique(basins[blob])]


def _merged(parts: list[np.ndarray], maps: Maps) -> list[np.ndarray]:
    masks = dict(enumerate(parts))
    logits = {pair: affinity(maps, *map(masks.__getitem__, pair)) for pair in combinations(masks, 2)}
    while logits and logits[best := max(logits, key=logits.__getitem__)] > 0:
        masks[best[0]] |= masks.pop(best[1])
        logits = {
            pair: affinity(maps, *map(masks.__getitem__, pair)) if best[0] in pair else logit
            for pair, logit in logits.items()
            if best[1] not in pair
        }
    return list(masks.values())


def find_pieces(probability: np.ndarray, maps: Maps) -> list[np.ndarray]:
    """Masks of the objects among the cells that are more probable than not, largest first."""
    blobs = components(probability > 0.5)
    areas = np.bincount(blobs.ravel())[1:]
    pieces, certain = [], set(blobs[probability > _CERTAIN].tolist())
    for index in np.argsort(-areas, kind="stable")[:_MOST_BLOBS]:
        if areas[index] >= _FEWEST_CELLS or index + 1 in certain:
            blob = blobs == index + 1
            left, top, width, height = cv2.boundingRect(blob.view(np.uint8))
            window = np.s_[top : top + height, left : left + width]
            near = Maps(*(each[window] for each in maps))
            for basin in _basins(blob[window], near.contact):
                for part in _merged(_clusters(basin, near.embedding), near):
                    pieces.append(np.zeros_like(blob))
                    pieces[-1][window] = part
    return sorted(pieces, key=lambda piece: -piece.sum())
