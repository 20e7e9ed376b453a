"""Region similarity J and boundary accuracy F of one frame (Perazzi et al. 2016).

Both equal the official kit's. They are quick because they work on runs and boundary pixels, which are few,
and on all of a frame's objects at once.
"""

import math
from dataclasses import dataclass

import numpy as np

BOUNDARY_TOLERANCE = 0.008
"""Of the frame's diagonal."""
FOUND_ABOVE = 0.5
"""The J or F above which DAVIS counts an object as found in a frame."""


@dataclass(frozen=True)
class Comparison:
    """Every true object of a frame against every predicted one.

    Row and column 0 stand for an empty mask: they hold the scores of any id that is absent from the frame.
    """

    true_ids: np.ndarray
    """(G,) ascending from 0."""
    predicted_ids: np.ndarray
    """(P,) ascending from 0."""
    j: np.ndarray
    """(G, P) in 0..1."""
    f: np.ndarray


def jaccard(truth: np.ndarray, mask: np.ndarray) -> float:
    """J of two (H, W) masks; 1 if both are empty."""
    union = np.count_nonzero(np.logical_or(truth, mask))
    return np.count_nonzero(np.logical_and(truth, mask)) / union if union else 1.0


def boundary_f(truth: np.ndarray, mask: np.ndarray) -> float:
    """F of two (H, W) masks; 1 if neither has a boundary."""
    one = np.array([0, 1])
    return float(_boundary_table(truth.astype(bool), mask.astype(bool), one, one)[1, 1])


def compare(truth: np.ndarray, predicted: np.ndarray) -> Comparison:
    """J and F for all pairs of ids in two (H, W) label images."""
    true, found = truth.ravel(), predicted.ravel()
    starts = np.append(0, np.flatnonzero((true[1:] != true[:-1]) | (found[1:] != found[:-1])) + 1)
    true_ids, rows = np.unique(np.concatenate([[0], true[starts]], dtype=np.int64), return_inverse=True)
    predicted_ids, columns = np.unique(
        np.concatenate([[0], found[starts]], dtype=np.int64), return_inverse=True
    )
    shared = np.zeros((len(true_ids), len(predicted_ids)))
    np.add.at(shared, (rows[1:], columns[1:]), np.diff(starts, append=true.size))

    true_area, predicted_area = shared.sum(1), shared.sum(0)
    true_area[0] = predicted_area[0] = shared[0] = shared[:, 0] = 0
    union = true_area[:, None] + predicted_area - shared
    j = np.divide(shared, union, out=np.ones_like(union), where=union > 0)
    return Comparison(true_ids, predicted_ids, j, _boundary_table(truth, predicted, true_ids, predicted_ids))


def _boundary_table(
    truth: np.ndarray, predicted: np.ndarray, true_ids: np.ndarray, predicted_ids: np.ndarray
) -> np.ndarray:
    radius = math.ceil(BOUNDARY_TOLERANCE * math.hypot(*truth.shape))
    stride = truth.shape[1] + radius  # The gap keeps a disc from reaching round into the next row.
    rows = sorted(range(-radius, radius + 1), key=abs)
    disc = [(dy * stride, math.isqrt(radius**2 - dy**2)) for dy in rows]
    true_points, true_owners = _boundaries(truth, true_ids, stride)
    points, owners = _boundaries(predicted, predicted_ids, stride)

    f = np.outer(~true_owners.any(1), ~owners.any(1)).astype(float)  # Two empty boundaries agree.
    for row in np.flatnonzero(true_owners.any(1)):
        true = true_points[true_owners[row]]
        hits = (owners & _near(points, true, disc)).sum(1)
        for column in np.flatnonzero(hits):
            found = points[owners[column]]
            precision, recall = hits[column] / len(found), _near(true, found, disc).mean()
            f[row, column] = 2 * precision * recall / (precision + recall)
    return f


def _boundaries(labels: np.ndarray, ids: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """(N,) boundary pixels as ascending ``y * stride + x``, and (ids, N) whose they are. Id 0 has none.

    A pixel is on an id's boundary if the id fills part, but not all, of the 2 x 2 block that starts there.
    Repeating the last row and column gives the official rule at the frame's edge.
    """
    padded = np.pad(labels, ((0, 1), (0, 1)), mode="edge")
    here, right, below, across = block = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    y, x = np.divmod(np.flatnonzero((here != right) | (here != below) | (here != across)), labels.shape[1])
    owners = np.zeros((len(ids), len(y)), bool)
    for corner in block:
        owners[ids.searchsorted(corner[y, x]), np.arange(len(y))] = True
    owners[0] = False
    return y * stride + x, owners


def _near(points: np.ndarray, others: np.ndarray, disc: list[tuple[int, int]]) -> np.ndarray:
    """Which ``points`` have one of ``others`` inside the disc, given as (offset, reach) for each row."""
    others = np.append(others, np.iinfo(others.dtype).max)
    alone = points
    for offset, reach in disc:
        first = others[others.searchsorted(alone + (offset - reach))]
        alone = alone[first > alone + (offset + reach)]
        if not len(alone):
            break
    near = np.ones(len(points), bool)
    near[points.searchsorted(alone)] = False
    return near
