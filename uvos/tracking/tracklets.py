"""Reading a clip's detections, shot by shot, as tracklets: chains of matches that had no rival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uvos.stage import Reader
from uvos.tracking.appearance import CHANNELS
from uvos.tracking.detections import MEASURES
from uvos.tracking.tracks import ROWS

USUAL_RATE = 25
"""Frames a second. Faster frames repeat each other's evidence; slower ones still count as one each."""


@dataclass(frozen=True)
class Shot:
    frames: range
    seconds: float
    rows: np.ndarray
    """``ROWS``, one for each detection, in order of frame."""
    tracklets: np.ndarray
    """For each detection, the number of its tracklet."""
    appearances: np.ndarray
    """For each tracklet, the sum of its detections', weighted by area."""
    overlaps: np.ndarray
    pairs: np.ndarray
    """Both as ``detections`` stores them, but with indices into ``rows`` in place of labels."""
    idle: Sequence[range] = ()
    """The frames within it that were skipped, since nothing moved."""

    @property
    def worth(self) -> float:
        """What one of its frames counts for, in frames at the usual rate."""
        return min(1, USUAL_RATE * self.seconds / max(1, len(self.frames) - 1)) or 1


def _read_shot(stored: Reader, frames: list[int], seconds: float) -> Shot:
    rows, tracklets, overlaps, pairs = [], [np.zeros(0, int)], [], []
    appearances: list[np.ndarray] = []
    count = 0
    for frame in frames:
        measures, before = stored.get("measures", frame).view(MEASURES), tracklets[-1]
        own = np.zeros(len(measures), ROWS)
        own[list(MEASURES.names or ())], own["frame"], own["label"] = measures, frame, 1 + np.arange(len(own))
        numbers = np.append(-1, before)[stored.get("previous", frame)]
        numbers[numbers < 0] = len(appearances) + np.arange(np.count_nonzero(numbers < 0))
        appearances += [
            np.zeros(CHANNELS, np.float32) for _ in range(len(appearances), numbers.max(initial=-1) + 1)
        ]
        areas = own["area"][:, None]
        for number, weighted in zip(numbers, stored.get("appearances", frame) * areas, strict=True):
            appearances[number] += weighted
        overlaps.append(stored.get("overlaps", frame) + np.array([count - len(before) - 1, count - 1, 0]))
        pairs.append(stored.get("pairs", frame) + np.array([count - 1, count - 1, 0]))
        rows.append(own)
        tracklets.append(numbers)
        count += len(own)
    return Shot(
        range(frames[0], frames[-1] + 1),
        seconds,
        np.concatenate(rows),
        np.concatenate(tracklets),
        np.array(appearances).reshape(-1, CHANNELS),
        np.concatenate(overlaps),
        np.concatenate(pairs),
        [range(before + 1, after) for before, after in pairwise(frames) if after > before + 1],
    )


def read_shots(stored: Reader, frames: Iterable[int]) -> Iterator[Shot]:
    """``frames`` are all of the clip's that were not skipped. A shot goes on across those that were."""
    numbers, times, continues = np.array([(frame, *stored.get("clock", frame)) for frame in frames]).T
    after_idle = np.diff(numbers, prepend=numbers[0]) > 1
    starts = np.flatnonzero((continues == 0) & ~after_idle).tolist()
    for start, stop in pairwise([*starts, len(times)]):
        yield _read_shot(stored, numbers[start:stop].astype(int).tolist(), times[stop - 1] - times[start])
