"""Where and when each object was seen: a table of objects, thinned as it is read."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

type Point = tuple[float, int, int]
"""Seconds, then x and y in pixels."""

_ROW_BYTES = 60  # about


@dataclass
class Trail:
    kind: str
    stretches: list[list[Point]] = field(default_factory=list)
    """One for each time that the object came into view. Thinning keeps both ends."""
    frames: int = 0
    summed_confidence: float = 0


def read_trails(table: Path, points: int, gap: float) -> dict[int, Trail]:
    """By id, with about ``points`` in all. An absence of over ``gap`` seconds ends a stretch."""
    try:
        return _thinned(table, 1 + table.stat().st_size // (_ROW_BYTES * points), gap)
    except OSError, ValueError, IndexError, OverflowError, csv.Error:  # It is the user's to edit or delete.
        return {}


def _thinned(table: Path, stride: int, gap: float) -> dict[int, Trail]:
    trails: dict[int, Trail] = {}
    with table.open(newline="", encoding="utf-8-sig") as lines:
        rows = csv.reader(lines)
        header = next(rows, [])
        columns = "object", "time", "centroid_x", "centroid_y", "confidence"
        id_, time, x, y, confidence = map(header.index, columns)
        kind = header.index("kind") if "kind" in header else None
        for row in rows:
            trail = trails.get(int(row[id_]))
            if trail is None:
                trail = trails[int(row[id_])] = Trail("" if kind is None else row[kind])
            point = float(row[time]), round(float(row[x])), round(float(row[y]))
            if not trail.stretches or point[0] - trail.stretches[-1][-1][0] > gap:
                trail.stretches.append([point])
            elif trail.frames % stride and len(trail.stretches[-1]) > 1:
                trail.stretches[-1][-1] = point
            else:
                trail.stretches[-1].append(point)
            trail.frames += 1
            trail.summed_confidence += float(row[confidence])
    return trails
