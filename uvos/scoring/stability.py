"""DAVIS 2016's temporal instability T: how far an outline must deform from one frame to the next.

It is close to the official figure, but not equal. The official tracer orders pixels that touch at a corner
differently, so one sequence can differ by a few points. Only consecutive predicted masks are compared. The
MATLAB kit also compares the true first frame with the first prediction, which would give MATNet 21.5 and
AnDiff 22.6.
"""

import math

import cv2
import numpy as np

UNSTABLE = {
    *("bmx-bumps", "bmx-trees", "breakdance", "breakdance-flare", "dance-twirl", "dog", "dog-agility"),
    *("drift-chicane", "goat", "horsejump-high", "horsejump-low", "libby", "lucia", "mallard-fly"),
    *("motocross-jump", "motorbike", "paragliding", "parkour", "rollerblade", "scooter-gray"),
    *("soccerball", "swing", "tennis"),
}
"""The sequences that the benchmark leaves out of T, because their true outlines deform or are hidden."""

_TOLERANCE = 1.5  # The official 3 is measured on a lattice of half pixels.
_LONGEST_SIDE = 3  # pixels between two points of an outline
_ANGLES = 12  # The sectors of a shape context
_RADII = np.geomspace(1 / 8, 2, 5)  # Its rings, in mean distances between the points
_SCALE = 5  # The benchmark reports this multiple of the mean cost.


class Instability:
    """T over the masks that are added, in order. A pair with an empty mask is skipped."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._costs: list[float] = []

    def add(self, mask: np.ndarray) -> None:
        points = outline(mask)
        contexts = shape_contexts(points) if len(points) else None
        if self._last is not None and contexts is not None:
            self._costs.append(deformation(chi_squared(self._last, contexts)))
        self._last = contexts

    @property
    def mean(self) -> float:
        return _SCALE * float(np.mean(self._costs)) if self._costs else np.nan


def outline(mask: np.ndarray) -> np.ndarray:
    """(N, 2) points (y, x) at most 3 px apart on the (H, W) mask's polygon with the most vertices."""
    polygon = max(_polygons(mask), key=len, default=np.empty((0, 2)))
    if len(polygon) <= 3:  # With its first vertex repeated, this is a line at most.
        return polygon[:0]
    sides = np.roll(polygon, -1, axis=0) - polygon
    parts = np.ceil(np.hypot(*sides.T) / _LONGEST_SIDE).clip(min=1).astype(int)
    side = np.repeat(np.arange(len(polygon)), parts)
    step = np.arange(len(side)) - (parts.cumsum() - parts)[side]
    return polygon[side] + sides[side] * (step / parts[side])[:, None]


def _polygons(mask: np.ndarray) -> list[np.ndarray]:
    """Simplified closed paths along the cracks between pixels, clockwise from the top left. Holes too."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    crop = np.pad(mask[top : top + height, left : left + width], 1)
    # OpenCV traces pixel centres. At twice the size, each of those lies next to one corner of a true pixel.
    double = crop.repeat(2, 0).repeat(2, 1)
    a, b, c, d = crop[:-1, :-1], crop[:-1, 1:], crop[1:, :-1], crop[1:, 1:]
    for y, x in np.argwhere((a == d) & (b == c) & (a != b)):  # Part pixels that touch only at a corner.
        double[2 * y + 1 : 2 * y + 3, 2 * x + 1 : 2 * x + 3] = False
    contours, _ = cv2.findContours(double.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    paths = ((contour[:, 0, ::-1] + 1) // 2 for contour in contours)
    return [_simplify(_corners(path))[::-1] for path in paths]


def _corners(path: np.ndarray) -> np.ndarray:
    """The corners of the closed path, less any within the tolerance of the last one kept."""
    path = path[(path != np.roll(path, -1, axis=0)).any(1)]
    start, *rest = path.tolist() or [[0, 0]]
    kept = [start]
    for point in rest:
        if math.dist(point, kept[-1]) >= _TOLERANCE:
            kept.append(point)
    return np.array([*kept, start], float)


def _simplify(path: np.ndarray) -> np.ndarray:
    """Douglas-Peucker by distance to the segment. OpenCV's own keeps other vertices, which changes T."""
    keep, spans = [0], [(0, len(path) - 1)]
    while spans:
        first, last = spans.pop()
        offsets, chord = path[first : last + 1] - path[first], path[last] - path[first]
        along = (offsets @ chord / max(chord @ chord, 1)).clip(0, 1)
        distances = np.hypot(*(offsets - along[:, None] * chord).T)
        if distances.max() > _TOLERANCE:
            farthest = first + int(distances.argmax())
            spans += [(farthest, last), (first, farthest)]
        else:
            keep.append(last)
    return path[keep]


def shape_contexts(points: np.ndarray) -> np.ndarray:
    """(N, 60): for each point, the share of the outline that lies in each of 5 rings by 12 sectors."""
    y, x = points.T.astype(np.float32)
    dy, dx = y - y[:, None], x - x[:, None]
    distance = np.sqrt(dy * dy + dx * dx)
    angle = np.arctan2(dx, dy) * np.float32(_ANGLES / (2 * np.pi))
    bins = (np.floor(angle) + _ANGLES * (angle < 0).astype(np.float32)).astype(np.int32)
    for radius in (_RADII * distance.mean()).astype(np.float32):
        bins += (distance >= radius) * np.int32(_ANGLES)
    width = _ANGLES * (len(_RADII) + 1)
    bins += width * np.arange(len(points), dtype=np.int32)[:, None]
    counts = np.bincount(bins.ravel(), minlength=width * len(points)).reshape(-1, width)[:, :-_ANGLES]
    return (counts / counts.sum(1, keepdims=True)).astype(np.float32)


def chi_squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) half chi-squared distances between rows that sum to 1.

    That is 1 - 2 sum(ab / (a + b)), to which the empty bins, about half of all, add nothing.
    """
    shared = np.zeros((len(first), len(second)), np.float32)
    with np.errstate(divide="ignore"):
        for a, b in zip(1 / first.T, np.ascontiguousarray(1 / second.T), strict=True):
            rows = np.flatnonzero(np.isfinite(a))
            shared[rows] += 1 / (a[rows, None] + b)
    return (1 - 2 * shared).clip(min=0)


def deformation(cost: np.ndarray) -> float:
    """The mean cost of matching two closed outlines point to point, in order."""
    pairs = cheapest_path(cost)[:0:-1]
    best = pairs[cost[*pairs.T].argmin()]
    cost = np.roll(cost, -(best + 1), axis=(0, 1))  # Start again, just after the surest pair.
    pairs = cheapest_path(cost)
    pairs = pairs[cost[*pairs.T].argsort(kind="stable")]
    for side in (0, 1):  # Each point keeps its cheapest partner.
        pairs = pairs[np.sort(np.unique(pairs[:, side], return_index=True)[1])]
    return float(cost[*pairs.T].mean())


def cheapest_path(cost: np.ndarray) -> np.ndarray:
    """(K, 2) cells from the first corner to the last, stepping right, down or both, with the least sum."""
    through = cost.cumsum(1, dtype=float)
    before = through - cost
    total = np.full((len(cost) + 1, cost.shape[1] + 1), np.inf)
    total[0, 0] = 0
    for row in range(len(cost)):
        # Enter the row anywhere, then run right: the best entry so far is a running minimum.
        entry = np.minimum(total[row, 1:], total[row, :-1]) - before[row]
        total[row + 1, 1:] = np.minimum.accumulate(entry) + through[row]
    path = [cost.shape]
    while path[-1] != (1, 1):
        y, x = path[-1]
        path.append(min((y - 1, x - 1), (y - 1, x), (y, x - 1), key=total.item))
    return np.array(path[::-1]) - 1
