"""events.csv and tracks.csv, as the page takes them."""

import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from uvos.io.text import cell
from uvos.report.scores import read_rows

type Record = dict[str, Any]

_MEASURES = "moving_time", "path_length", "mean_speed", "top_speed", "size"


class Answers:
    """Results that an older release stored have no rows, and there may be no tables at all."""

    def __init__(self, folder: Path | None) -> None:
        self._events = _gather(folder and folder / "events.csv", _event)
        self._tracks = _gather(folder and folder / "tracks.csv", _track)

    def events(self, video: str, method: str) -> list[Record]:
        return self._events.get((cell(video), cell(method)), [])

    def tracks(self, video: str, method: str) -> list[Record]:
        return self._tracks.get((cell(video), cell(method)), [])


def link(path: str) -> str:
    """For a path below the results folder."""
    return quote(os.fsencode(path))


def as_typed(text: str) -> str:
    """Without the apostrophe that ``cell`` put before it."""
    return text[1:] if text and cell(text[1:]) == text else text


def _gather(table: Path | None, convert: Callable[[Record], Record]) -> dict[tuple[str, str], list[Record]]:
    records = defaultdict(list)
    for row in read_rows(table) if table and table.exists() else ():
        records[row["video"], row["method"]].append(convert(row))
    return records


def _event(row: Record) -> Record:
    return {
        "id": row["event"],
        "start": float(row["start"]),
        "end": float(row["end"]),
        "clock": row["clock"],
        "ids": [int(id_) for id_ in row["ids"].split()],
        "kinds": as_typed(row["kinds"]).split(),
        "confidence": _number(row["confidence"]),
        "clip": link(as_typed(row["clip"])),
        "picture": link(as_typed(row["picture"])),
    }


def _track(row: Record) -> Record:
    return {
        "id": int(row["object"]),
        "kind": as_typed(row["kind"]),
        "confidence": _number(row["confidence"]),
        "spans": [(float(row["first_time"]), float(row["last_time"]))],
        "measures": [_number(row[name]) for name in _MEASURES],
        "unit": as_typed(row["unit"]),
    }


def _number(text: str) -> float | None:
    return float(text) if text else None
