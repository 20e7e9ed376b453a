"""The table of objects: a row for each object in each frame."""

import csv
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from uvos.io.text import cell
from uvos.outputs.objects import Region

type Objects = list[tuple[Region, float]]
"""Those of one frame, each with its confidence."""

TIME_SLACK = 1e-6
"""Seconds. The table rounds times to this."""
_HEADER = "frame,time,object,left,top,width,height,centroid_x,centroid_y,area,confidence,kind"
COLUMNS = _HEADER.split(",")


@contextmanager
def writing_table(file: Path, kinds: Mapping[int, str]) -> Iterator[Callable[[str, float, Objects], None]]:
    """Yields what takes each frame's name, time and objects. ``kinds`` is by id, where they are known."""

    def write(name: str, time: float, objects: Objects) -> None:
        for region, confidence in objects:
            x, y = (round(value, 2) for value in region.centroid)
            measures = *region.box, x, y, region.area, round(confidence, 3)
            rows.writerow([cell(name), round(time, 6), region.id, *measures, kinds.get(region.id, "")])

    with file.open("w", newline="", encoding="utf-8") as out:
        rows = csv.writer(out, lineterminator="\n")
        rows.writerow(COLUMNS)
        yield write


def read_table(file: Path) -> Iterator[tuple[str, float, Objects]]:
    """What was written, but for the frames without objects, and with names as ``cell`` left them."""
    with file.open(newline="", encoding="utf-8") as lines:
        rows = csv.reader(lines)
        if next(rows, None) not in (COLUMNS, COLUMNS[:-1]):  # Format 1 has no kind.
            raise ValueError(f"{file} is no table of objects")
        for (name, time), own in groupby(rows, key=lambda row: row[:2]):
            yield name, float(time), [_object(*row[2:11]) for row in own]


def read_kinds(file: Path) -> dict[int, str]:
    with file.open(newline="", encoding="utf-8") as lines:
        return {int(row["object"]): row.get("kind", "") for row in csv.DictReader(lines)}


def _object(*cells: str) -> tuple[Region, float]:
    id_, left, top, width, height, x, y, area, confidence = map(float, cells)
    region = Region(int(id_), int(left), int(top), int(width), int(height), (x, y), int(area))
    return region, confidence
