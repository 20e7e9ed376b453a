"""A table of objects as an array for each object."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from uvos.outputs.table import TIME_SLACK, Objects

type Observations = dict[int, np.ndarray]
"""By id: ``ROW``s in order of time."""

ROW = np.dtype(
    [
        ("time", float),
        ("enters", float),  # 1 where the object comes into view, else 0
        ("box", float, 4),  # left, top, width, height
        ("centroid", float, 2),
        ("area", float),
        ("confidence", float),
    ]
)
HIDDEN_SECONDS = 1.0
"""An object that is missing for longer has left, and enters anew."""
RESTING_SECONDS = 0.5
"""Between the rows that are kept of an object that does not change at all, as in hours of idle frames."""


def observe(frames: Iterable[tuple[float, Objects]], times: Sequence[float]) -> Observations:
    """``frames`` gives the time and objects of each that has any. ``times`` are all the clip's."""
    values: dict[int, array[float]] = defaultdict(lambda: array("d"))
    width = ROW.itemsize // 8
    seen: dict[int, tuple[int, float, tuple[float, ...], int]] = {}
    for time, objects in frames:
        frame = bisect_left(times, time - TIME_SLACK)
        for region, confidence in objects:
            measures = *region.box, *region.centroid, region.area, confidence
            last_frame, last_time, last_measures, repeats = seen.get(region.id, (-2, -np.inf, (), 0))
            enters = frame > last_frame + 1 and time > last_time + HIDDEN_SECONDS
            repeats = repeats + 1 if measures == last_measures and not enters else 0
            own = values[region.id]
            if repeats > 1 and time - own[-2 * width] <= RESTING_SECONDS:
                own[-width] = time
            else:
                own.extend((time, enters, *measures))
            seen[region.id] = frame, time, measures, repeats
    return {id_: np.frombuffer(values[id_], ROW) for id_ in sorted(values)}


def size_of(rows: np.ndarray) -> float:
    """In pixels: the usual length of the box's longer side."""
    return float(np.median(rows["box"][:, 2:].max(1)))


def confidence_of(rows: np.ndarray) -> float:
    return round(float(rows["confidence"].mean()), 3)
