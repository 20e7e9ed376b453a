"""Where and when each object was seen: a table of objects, thinned as it is read."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

type Point = tuple[float, int, int]
"""Seconds, then x and y in pixels."""

_ROW_BYTES = 60  # A typical row, to tell their number from the file's size


@dataclass
class Trajectory:
    kind: str
    stretches: list[list[Point]] = field(default_factory=list)
    """One for each time that the object came into view. Thinning keeps both ends."""
    frames: int = 0
    summed_confidence: float = 0


def read_trajectories(table: Path, points: int, gap: float) -> dict[int, Trajectory]:
    """By id, with about ``points`` in all. An absence of over ``gap`` seconds ends a stretch."""
    try:
        return _thinned(table, 1 + table.stat().st_size // (_ROW_BYTES * points), gap)
    except OSError, ValueError, IndexError, OverflowError, csv.Error:  # It is the user's to edit or delete.
        return {}


def _thinned(table: Path, stride: int, gap: float) -> dict[int, Trajectory]:
    trajectories: dict[int, Trajectory] = {}
    with table.open(newline="", encoding="utf-8-sig") as lines:
        rows = csv.reader(lines)
        header = next(rows, [])
        columns = "object", "time", "centroid_x", "centroid_y", "confidence"
        id_, time, x, y, confidence = map(header.index, columns)
        kind = header.index("kind") if "kind" in header else None
        for row in rows:
            trajectory = trajectories.get(int(row[id_]))
            if trajectory is None:
                trajectory = trajectories[int(row[id_])] = Trajectory("" if kind is None else row[kind])
            point = float(row[time]), round(float(row[x])), round(float(row[y]))
            if not trajectory.stretches or point[0] - trajectory.stretches[-1][-1][0] > gap:
                trajectory.stretches.append([point])
            elif trajectory.frames % stride and len(trajectory.stretches[-1]) > 1:
                trajectory.stretches[-1][-1] = point
            else:
                trajectory.stretches[-1].append(point)
            trajectory.frames += 1
            trajectory.summed_confidence += float(row[confidence])
    return trajectories
