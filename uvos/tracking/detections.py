"""A range's share of tracking: each frame's detections, summed up and matched with the frame before.

Nothing here looks further back than one frame, so no range waits for another. A frame stores:

- ``detections``: the method's labels, from 1.
- ``measures``: a row of ``MEASURES`` for each, and ``appearances``.
- ``previous``: for each, the label in the frame before that it surely continues, or 0.
- ``overlaps``: rows of a label before, a label now, and how many cells flow from the one to the other.
- ``pairs``: rows of two labels near each other, and the logit that they are parts of one object.
- ``clock``: the frame's time, and whether it continues a shot.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from uvos.cues.fields import continues, pull, read_flow, resize_flow
from uvos.cues.patches import read_features
from uvos.cues.regions import spread
from uvos.io.frames import read_frame, read_time, resize
from uvos.stage import Job
from uvos.tracking.appearance import CHANNELS, describe, likeness

_POINTS = 32
MEASURES = np.dtype(
    [(name, np.float32, 2) for name in ("centre", "low", "high", "velocity", "pan")]
    + [(name, np.float32) for name in ("area", "logit", "pace", "lag", "clipped")]
    + [("covariance", np.float32, (2, 2)), ("points", np.float32, (_POINTS, 2))]
)
"""x and y are in units of the root of the frame's area. ``low`` and ``high`` are the corners of the box,
``velocity`` is the flow of the detection and ``pan`` that of the scene, ``logit`` is that of motion, and
``points`` are an even sample of its cells. ``pace`` is the speed over the scene of its fastest fifth, and
``lag`` is the log of how much faster some other mover is that has at least half its size. ``clipped`` is 1
where it touches the frame's edge."""

_LEAST_OVERLAP = 0.25
"""Of the smaller of two detections in consecutive frames."""
_RIVAL = 0.12
"""The area, against the best match, from which a second match makes the first unsafe."""
LEAST_LIKENESS = 0.35
"""Under it, something else has taken the object's place, as after a cut that went unnoticed."""
_FLOW_ERROR = 5e-4
"""In the units of ``MEASURES``, each frame."""
_NEAR = 1
"""The gap between two boxes, in sizes of the larger detection, within which they may be one object."""


class Detections(NamedTuple):
    """What a method finds in one frame, on any grid."""

    labels: np.ndarray
    """(H, W), from 1 without gaps."""
    logits: np.ndarray
    """For each, that it moves. One that is negative only serves to follow an object while it rests."""
    affinity: Callable[[np.ndarray, np.ndarray], float]
    """The logit that two masks are parts of one object."""


class _Frame(NamedTuple):
    labels: np.ndarray
    moves: np.ndarray
    appearances: np.ndarray


def _measure(mask: np.ndarray, flow_back: np.ndarray, pan: np.ndarray, logit: float) -> tuple[object, ...]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    cells, unit = np.argwhere(mask)[:, ::-1] + 0.5, mask.size**0.5
    vectors = [cells.mean(0), (left, top), (left + width, top + height), -np.median(flow_back[mask], 0), pan]
    pace = np.quantile(np.hypot(*(flow_back[mask] + pan).T), 0.8)
    covariance = np.cov(cells.T, bias=True) + np.eye(2) / 12
    # Steps of the golden ratio cannot fall into line with the rows.
    points = cells[(np.arange(_POINTS) * 0.618034 % 1 * len(cells)).astype(int)]
    clipped = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    scalars = mask.mean(), logit, pace / unit, 0, clipped
    return *np.divide(vectors, unit), *scalars, covariance / unit**2, points / unit


def _lags(measures: np.ndarray) -> np.ndarray:
    paces = measures["pace"] + _FLOW_ERROR
    rivals = (measures["logit"] >= 0) & (measures["area"] >= measures["area"][:, None] / 2)
    return np.log(np.where(rivals, paces / paces[:, None], 1).max(1, initial=1))


def _overlaps(before: _Frame, now: _Frame, flow_back: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``previous`` and ``overlaps``. The margin of a cell keeps hold of specks, on which flow fails."""
    carried, own = spread(pull(before.labels, flow_back, nearest=True), 1), spread(now.labels, 1)
    shape = len(before.moves) + 1, len(now.moves) + 1
    shared = np.bincount((carried * np.intp(shape[1]) + own).ravel(), minlength=np.prod(shape)).reshape(shape)
    areas_before, areas_now = shared.sum(1)[1:, None], shared.sum(0)[1:]
    shared = shared[1:, 1:] * (before.moves[:, None] == now.moves)
    shared *= shared >= _LEAST_OVERLAP * np.minimum(areas_before, areas_now)
    previous = np.zeros(len(now.moves), np.uint16)
    for old, new in np.argwhere(shared).tolist():
        rivals_before = (shared[:, new] > 0) & (areas_before[:, 0] >= _RIVAL * areas_before[old])
        rivals_now = (shared[old] > 0) & (areas_now >= _RIVAL * areas_now[new])
        alone = rivals_before.sum() == rivals_now.sum() == 1
        if alone and likeness(before.appearances[old], now.appearances[new]) > LEAST_LIKENESS:
            previous[new] = old + 1
    return previous, np.c_[np.argwhere(shared) + 1, shared[shared > 0]].astype(np.int32)


def gap(both: np.ndarray) -> np.ndarray:
    """Between the boxes of (2, N) detections, in sizes of the larger."""
    return (both["low"].max(0) - both["high"].min(0)).max(-1) / both["area"].max(0) ** 0.5


def _pairs(found: Detections, measures: np.ndarray) -> Iterator[tuple[int, int, float]]:
    moving = np.flatnonzero(found.logits >= 0)
    pairs = moving[np.array(np.triu_indices(len(moving), 1))]
    for first, second in (pairs.T[gap(measures[pairs]) < _NEAR] + 1).tolist():
        yield first, second, found.affinity(found.labels == first, found.labels == second)


def _described(job: Job, frame: int, found: Detections) -> _Frame:
    picture, features = resize(read_frame(job, frame), found.labels.shape), read_features(job, frame)
    rows = [describe(features, picture, found.labels == label + 1) for label in range(len(found.logits))]
    return _Frame(found.labels, found.logits >= 0, np.array(rows, np.float16).reshape(-1, CHANNELS))


def write_detections(job: Job, detect: Callable[[int], Detections]) -> None:
    """The job reads ``frames``, ``flow`` and ``features``. ``detect`` also gets the frame before its own."""
    first = job.frames.start
    before = _described(job, first - 1, detect(first - 1)) if continues(job, first, -1) else None
    for frame in job.progress():
        found = detect(frame)
        now, flow_back = (
            _described(job, frame, found),
            resize_flow(read_flow(job, frame, -1), found.labels.shape),
        )
        pan = -np.median(flow_back[::4, ::4], (0, 1))
        measures = np.array(
            [
                _measure(found.labels == label, flow_back, pan, logit)
                for label, logit in enumerate(found.logits, 1)
            ],
            MEASURES,
        )
        measures["lag"] = _lags(measures)
        if not (before and continues(job, frame, -1)):
            before = _Frame(np.zeros_like(now.labels), now.moves[:0], now.appearances[:0])
        previous, overlaps = _overlaps(before, now, flow_back)
        stored: dict[str, np.ndarray] = {
            "detections": found.labels.astype(np.uint16),
            "measures": measures.view(np.float32),
            "appearances": now.appearances,
            "previous": previous,
            "overlaps": overlaps,
            "pairs": np.array(list(_pairs(found, measures)), np.float32).reshape(-1, 3),
            "clock": np.array([read_time(job, frame), continues(job, frame, -1)]),
        }
        for field, value in stored.items():
            job.out.put(field, frame, value)
        before = now
