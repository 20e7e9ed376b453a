"""Splitting a frame's moving cells into objects: at walls of contact, and where their embeddings differ."""

from collections.abc import Callable, Iterable
from itertools import combinations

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
_JOIN = 1
"""The logit from which parts are joined at once. The tracker has many frames in which to judge the rest."""

type Affinity = Callable[[Maps, np.ndarray, np.ndarray], float]
"""The logit that two masks are parts of one object."""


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


def _merged(parts: list[np.ndarray], maps: Maps, affinity: Affinity) -> list[np.ndarray]:
    """Neighbours are joined, the likeliest first."""
    masks = dict(enumerate(parts))

    def judged(pairs: Iterable[tuple[int, int]]) -> dict[tuple[int, int], float]:
        touching = ((a, b) for a, b in pairs if (grown(masks[a], 1) & masks[b]).any())
        return {(a, b): affinity(maps, masks[a], masks[b]) for a, b in touching}

    logits = judged(combinations(masks, 2))
    while logits and logits[best := max(logits, key=logits.__getitem__)] > _JOIN:
        kept, gone = best
        masks[kept] |= masks.pop(gone)
        logits = {pair: logit for pair, logit in logits.items() if kept not in pair and gone not in pair}
        logits |= judged((kept, other) for other in masks if other != kept)
    return list(masks.values())


def find_pieces(probability: np.ndarray, maps: Maps, affinity: Affinity) -> list[np.ndarray]:
    """Masks of the objects among the cells that are more probable than not, largest first."""
    blobs = components(probability > 0.5)
    areas = np.bincount(blobs.ravel())[1:]
    pieces, certain = [], set(blobs[probability > _CERTAIN].tolist())
    for index in np.argsort(-areas, kind="stable")[:_MOST_BLOBS]:
        if areas[index] >= _FEWEST_CELLS or index + 1 in certain:
            blob = blobs == index + 1
            near, window = maps.around(blob)
            basins = _basins(blob[window], near.contact)
            parts = [part for basin in basins for part in _clusters(basin, near.embedding)]
            for part in _merged(parts, near, affinity):
                pieces.append(np.zeros_like(blob))
                pieces[-1][window] = part
    return sorted(pieces, key=lambda piece: -piece.sum())
