"""How far an object travels over the ground, and when.

Summed from frame to frame, an outline's jitter would carry a sleeping animal across the dish. So the path is
made of legs: one ends only once the object is clearly away from where it began.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_SMOOTHING_SECONDS = 0.1
"""To either side."""
_LEG_SHARE, _LEAST_LEG_PIXELS = 0.2, 3.0
"""The shortest leg: a share of the root of the object's area, but no less than this."""
_SHORTEST_REST_SECONDS = 0.5
_REST_FACTOR = 4
"""A leg holds a rest if it lasts this many times as long as it would at the pace of its faster end."""
_END_SHARE = 0.45
"""Of its length. Under a half, so that no rest is in both; over a pixel, by which a mask may jump."""


class Leg(NamedTuple):
    start: float
    """When the object set off, which may be long after the leg before."""
    end: float
    pixels: float


def visits(rows: np.ndarray) -> list[np.ndarray]:
    """One object's observations, cut wherever it comes back into view."""
    return np.split(rows, np.flatnonzero(rows["enters"])[1:])


def legs(visit: np.ndarray, camera: np.ndarray) -> Iterator[Leg]:
    times = visit["time"]
    path = _smoothed(_on_the_ground(visit, camera), times)
    shortest = max(_LEAST_LEG_PIXELS, _LEG_SHARE * float(np.median(visit["area"])) ** 0.5)
    points, begin, leg = path.tolist(), 0, None
    for end, point in enumerate(points):
        if math.dist(point, points[begin]) >= shortest:
            yield (leg := _leg(path[begin : end + 1], times[begin : end + 1]))
            begin = end
    # It was still under way when it left.
    if leg and 0 < times[-1] - leg.end <= min(leg.end - leg.start, _SHORTEST_REST_SECONDS * _REST_FACTOR):
        yield Leg(leg.end, float(times[-1]), math.dist(points[-1], points[begin]))


def _leg(path: np.ndarray, times: np.ndarray) -> Leg:
    start, end, pixels = float(times[0]), float(times[-1]), math.dist(path[0], path[-1])
    if end - start > _SHORTEST_REST_SECONDS:
        reach = np.maximum.accumulate(np.linalg.norm(path - path[0], axis=1))
        passing = np.interp(reach[-1] * np.array([0, _END_SHARE, 1 - _END_SHARE, 1]), reach, times)
        needed = float(np.diff(passing)[::2].min()) / _END_SHARE
        if _REST_FACTOR * needed < end - start:
            start = end - needed
    return Leg(start, end, pixels)


def _on_the_ground(visit: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """(N, 2). Each step is measured in its own frame, since a product of many homographies degenerates."""
    centroids = visit["centroid"]
    bounds = camera["time"].searchsorted(visit["time"], "right")
    carried = np.zeros_like(centroids)
    for row in np.flatnonzero(np.diff(bounds)):
        point = np.append(centroids[row], 1)
        for homography in camera["homography"][bounds[row] : bounds[row + 1]]:
            point = homography @ point
        carried[row + 1] = point[:2] / point[2] - centroids[row]
    return centroids - carried.cumsum(0)


def _smoothed(path: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The window narrows on both sides at once, so that the ends stay where they are."""
    rows = np.arange(len(times))
    before = rows - times.searchsorted(times - _SMOOTHING_SECONDS)
    after = times.searchsorted(times + _SMOOTHING_SECONDS, "right") - 1 - rows
    reach = np.minimum(before, after)
    sums = np.vstack([np.zeros(2), path.cumsum(0)])
    return (sums[rows + reach + 1] - sums[rows - reach]) / (2 * reach + 1)[:, None]
