"""videos.csv: a row for each video, in which the columns that a user adds are carried from run to run."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from uvos.io.fingerprints import UNKNOWN
from uvos.io.text import cell
from uvos.pipeline.plan import Rename
from uvos.report.run import Video

VIDEOS = "videos.csv"
_COLUMNS = (
    "video",
    "status",
    "frames",
    "objects",
    "seconds",
    "error",
    "path",
    "doubtful",
    "camera_motion",
    "uvos_notes",
)
_UNTITLED = "notes"
"""The column for what is typed beyond the last heading."""

type Rows = Mapping[str, Mapping[str, str]]
"""By the video's name, then by the column's."""


def uncell(text: str) -> str:
    """The reverse of ``cell``."""
    return text[1:] if cell(text[1:]) == text else text


def read_videos(results: Path) -> Rows:
    """As it stands, which may be as a spreadsheet saved it. Nothing, if it is no such table any more."""
    try:
        text = (results / VIDEOS).read_text("utf-8-sig", "replace")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        header, *lines = csv.reader(io.StringIO(text), delimiter=separator)
    except FileNotFoundError, ValueError, csv.Error:
        return {}
    rows = {}
    for line in lines:
        row = {column: value for column, value in zip(header, line, strict=False) if column}
        untitled = [value for index, value in enumerate(line) if not any(header[index : index + 1])]
        if any(untitled):
            row[_UNTITLED] = " ".join(filter(None, [row.get(_UNTITLED), *untitled]))
        if name := row.get("video"):
            rows[uncell(name)] = row
    return rows


def write_videos(
    file: Path, methods: Sequence[str], videos: Sequence[Video], before: Rows, renames: Sequence[Rename]
) -> None:
    """``before`` is the table that it replaces, since which there have been ``renames``."""
    theirs = dict(before)
    for rename in renames:
        theirs[rename.to] = theirs.pop(rename.name, {})
    counts = {f"objects_{method}": method for method in methods if len(methods) > 1}
    added = dict.fromkeys(
        column
        for row in before.values()
        for column, value in row.items()
        if column not in _COLUMNS and not (column.startswith("objects_") and (value or "0").isdecimal())
    )
    columns = dict.fromkeys([*_COLUMNS[:4], *counts, *_COLUMNS[4:], *added])
    with file.open("w", newline="", encoding="utf-8", errors="replace") as out:
        rows = csv.DictWriter(out, columns, extrasaction="ignore", lineterminator="\n")
        rows.writeheader()
        for video in videos:
            first = next(filter(video.objects.__contains__, methods), None)
            ours = {
                "video": cell(video.clip.name),
                "status": "failed" if video.error else "done",
                "frames": video.length or None,
                "objects": first and video.objects[first],
                "seconds": round(video.seconds, 1),
                "error": cell(video.error),
                "path": None if video.clip.path == UNKNOWN else video.clip.path,
                "doubtful": first and len(video.doubtful.get(first, ())),
                "camera_motion": video.camera_motion,
                "uvos_notes": cell("; ".join(video.notes)),
            }
            ours |= {column: video.objects.get(method) for column, method in counts.items()}
            rows.writerow({**theirs.get(video.clip.name, {}), **ours})
