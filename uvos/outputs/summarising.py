"""From a table of objects to a track for each and the events that they make."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from uvos.io.footage import Footage
from uvos.outputs.answers import Answers, Event, Track
from uvos.outputs.camera import STEP
from uvos.outputs.observations import Observations, confidence_of, observe, size_of
from uvos.outputs.settings import EventSettings, OutputSettings
from uvos.outputs.table import TIME_SLACK, read_kinds, read_table
from uvos.outputs.travel import Leg, legs, visits

_CUT_OFF_WEIGHT = 0.3
"""What an object at the frame's border counts for, in choosing an event's picture."""


def answer(table: Path, footage: Footage, camera: np.ndarray | None, settings: OutputSettings) -> Answers:
    """``camera`` holds its steps. If they are not known, neither is any distance."""
    observed = observe(((time, objects) for _, time, objects in read_table(table)), footage.times)
    kinds, steps = read_kinds(table), np.empty(0, STEP) if camera is None else camera
    tracks, active = [], []
    for id_, rows in observed.items():
        travelled = []
        for visit in visits(rows):
            travelled += (own := list(legs(visit, steps)))
            active += [
                (*span, id_) for span in _active_spans(visit["time"], own, settings.events, footage.times)
            ]
        track = Track(
            object=id_,
            kind=kinds[id_],
            confidence=confidence_of(rows),
            first_time=rows["time"][0],
            last_time=rows["time"][-1],
            size=_rounded(size_of(rows) / (settings.scale or 1)),
            unit=settings.unit if settings.scale else "px",
            **({} if camera is None else _motion(travelled, settings.scale or 1)),
        )
        tracks.append(track)
    events = [
        Event(start=start, end=end, ids=ids, telling_time=_telling(observed, ids, start, end, footage.size))
        for start, end, ids in _joined(active, settings.events.gap)
    ]
    return Answers(tracks=tracks, events=events)


def _motion(travelled: list[Leg], scale: float) -> dict[str, float]:
    seconds = sum(leg.end - leg.start for leg in travelled)
    length = sum(leg.pixels for leg in travelled) / scale
    speeds = (leg.pixels / scale / (leg.end - leg.start) for leg in travelled if leg.end > leg.start)
    return {
        "moving_time": round(seconds, 3),
        "path_length": _rounded(length),
        "mean_speed": _rounded(length / seconds if seconds else 0),
        "top_speed": _rounded(max(speeds, default=0)),
    }


def _rounded(value: float) -> float:
    """To five digits, whatever the unit."""
    return float(f"{value:.5g}")


def _active_spans(
    times: np.ndarray, travelled: list[Leg], settings: EventSettings, clip: Sequence[float]
) -> Iterator[tuple[float, float]]:
    """Coming into view is activity. A long rest is none, and nor is being lost from view at its end.

    Nor is a rest with which the clip starts or ends, as a parked car's is.
    """
    rest = settings.rest
    first, last = (clip[0], clip[-1]) if clip else (-np.inf, np.inf)  # Some old results have no known frames.
    if travelled and times[0] <= first + TIME_SLACK and travelled[0].start - times[0] > settings.gap:
        times = times[times.searchsorted(travelled[0].start, "right") - 1 :]
    if travelled and times[-1] >= last - TIME_SLACK and times[-1] - travelled[-1].end > settings.gap:
        times = times[: times.searchsorted(travelled[-1].end) + 1]
    start = end = float(times[0])
    for leg in travelled:
        if leg.start - end > rest:
            yield start, end
            start = float(times[times.searchsorted(leg.start, "right") - 1])
        end = leg.end
    yield start, float(times[-1]) if times[-1] - end <= rest else end


def _joined(spans: list[tuple[float, float, int]], gap: float) -> Iterator[tuple[float, float, list[int]]]:
    if not spans:
        return
    starts, ends, ids = np.array(sorted(spans)).T
    reached = np.maximum.accumulate(ends)
    breaks = 1 + np.flatnonzero(starts[1:] - reached[:-1] > gap + TIME_SLACK)
    for first, stop in pairwise([0, *breaks, len(spans)]):
        yield starts[first], reached[stop - 1], np.unique(ids[first:stop]).astype(int).tolist()


def _telling(
    observed: Observations, ids: list[int], start: float, end: float, size: tuple[int, int]
) -> float:
    """When most is seen of these objects."""
    worth: dict[float, float] = defaultdict(float)
    for rows in (observed[id_] for id_ in ids):
        during = rows[rows["time"].searchsorted(start) : rows["time"].searchsorted(end, "right")]
        corner, extent = during["box"][:, :2], during["box"][:, 2:]
        whole = (corner > 0).all(1) & (corner + extent < size[::-1]).all(1)
        weights = during["confidence"] * np.sqrt(during["area"]) * np.where(whole, 1, _CUT_OFF_WEIGHT)
        for time, weight in zip(during["time"].tolist(), weights.tolist(), strict=True):
            worth[time] += weight
    return max(worth, key=worth.__getitem__)
