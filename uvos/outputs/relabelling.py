"""From the ids that a method found to those that the user gets: first corrections, then filters.

No other object's id changes, so a user can go on correcting from the same report.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from uvos.io.masks import MOST_OBJECTS
from uvos.outputs.corrections import Anchor, Correction
from uvos.outputs.objects import union
from uvos.outputs.observations import RESTING_SECONDS, Observations, confidence_of, size_of
from uvos.outputs.settings import FilterSettings
from uvos.outputs.table import TIME_SLACK, Objects

_LEAST_IOU = 0.5
"""Between the box in a correction and that of the object that it means."""


class Inapplicable(Exception):
    """Says why a correction does not fit the objects that were found."""


class Relabelling:
    def __init__(self, found: Observations, kinds: Mapping[int, str]) -> None:
        self._found, self.kinds = found, dict(kinds)
        self.highest = max(found, default=0)
        self._cuts = [-np.inf]
        self._tables = [np.arange(MOST_OBJECTS + 1, dtype=np.uint16)]
        """From each cut on: the id that each found id becomes, or 0."""

    def table(self, time: float) -> np.ndarray:
        return self._tables[bisect_right(self._cuts, time) - 1]

    def objects(self, found: Objects, time: float) -> Objects:
        table, parts = self.table(time), defaultdict(list)
        for region, confidence in found:
            parts[int(table[region.id])].append((region, confidence))
        return [
            (union(id_, [region for region, _ in parts[id_]]), max(value for _, value in parts[id_]))
            for id_ in sorted(parts.keys() - {0})
        ]

    def observations(self) -> Observations:
        """By the present ids. The parts of a merged object keep their own rows."""
        parts = defaultdict(list)
        for found, rows in self._found.items():
            pieces = np.split(rows, rows["time"].searchsorted(self._cuts[1:]))
            for id_, piece in zip((int(table[found]) for table in self._tables), pieces, strict=True):
                if id_ and len(piece):
                    parts[id_].append(piece)
        joined = {id_: np.concatenate(own) for id_, own in parts.items()}
        return {id_: rows[rows["time"].argsort(kind="stable")] for id_, rows in joined.items()}

    def anchor(self, id_: int) -> Anchor:
        """A view of the object that another run is likely to share: a large one, far from its ends."""
        rows = self.observations()[id_]
        large = rows[rows["area"] >= np.median(rows["area"])]
        middle = large[len(large) // 2]
        return Anchor(float(middle["time"]), tuple(middle["box"].astype(int).tolist()))

    def correct(self, correction: Correction) -> None:
        ids = [self._locate(anchor) for anchor in correction.objects]
        first, last, at = ids[0], ids[-1], correction.at or 0
        match correction.action:
            case "drop":
                _rename(self._tables, {first: 0})
            case "merge":
                _rename(self._tables, {last: first})
            case "kind":
                self.kinds[first] = correction.kind
            case "split":
                start, end = self.observations()[first]["time"][[0, -1]]
                if not start < at - TIME_SLACK <= end:
                    raise Inapplicable(f"object {first} is seen only from {start:g} to {end:g} s")
                if self.highest == MOST_OBJECTS:
                    raise Inapplicable("no id is left")
                self.highest += 1
                self.kinds[self.highest] = self.kinds.get(first, "")
                _rename(self._from(at), {first: self.highest})
            case "swap":
                if first == last:
                    raise Inapplicable(f"both are object {first}")
                if max(self.observations()[id_]["time"][-1] for id_ in ids) < at - TIME_SLACK:
                    raise Inapplicable(f"neither object is seen from {at:g} s on")
                _rename(self._from(at), {first: last, last: first})

    def filter(self, wanted: FilterSettings, scale: float) -> None:
        unwanted = [
            id_
            for id_, rows in self.observations().items()
            if (wanted.kinds and (self.kinds.get(id_) or "other") not in wanted.kinds)
            or not wanted.min_size <= size_of(rows) / scale <= (wanted.max_size or np.inf)
            or np.ptp(rows["time"]) < wanted.min_duration - TIME_SLACK
            or confidence_of(rows) < wanted.min_confidence
        ]
        _rename(self._tables, dict.fromkeys(unwanted, 0))

    def _from(self, time: float) -> list[np.ndarray]:
        """The tables from then on."""
        index = bisect_right(self._cuts, time - TIME_SLACK)
        self._cuts.insert(index, time - TIME_SLACK)
        self._tables.insert(index, self._tables[index - 1].copy())
        return self._tables[index:]

    def _locate(self, anchor: Anchor) -> int:
        """By the nearest row in time, since another run may have used other frames."""
        candidates = []
        for found, rows in self._found.items():
            row = rows[np.abs(rows["time"] - anchor.time).argmin()]
            apart, iou = abs(row["time"] - anchor.time), _iou(row["box"], np.array(anchor.box))
            if apart <= RESTING_SECONDS and iou >= _LEAST_IOU and (id_ := self.table(row["time"])[found]):
                candidates.append((-iou, apart, int(id_)))
        if not candidates:
            raise Inapplicable(f"there is no object at {anchor}")
        return min(candidates)[-1]


def _rename(tables: list[np.ndarray], changes: Mapping[int, int]) -> None:
    renaming = np.arange(MOST_OBJECTS + 1)
    renaming[list(changes)] = list(changes.values())
    for table in tables:
        table[:] = renaming[table]


def _iou(box: np.ndarray, other: np.ndarray) -> float:
    start, size, other_start, other_size = box[:2], box[2:], other[:2], other[2:]
    end, other_end = start + size, other_start + other_size
    extent = np.minimum(end, other_end) - np.maximum(start, other_start)
    shared = extent.clip(0).prod()
    return float(shared / (size.prod() + other_size.prod() - shared))
