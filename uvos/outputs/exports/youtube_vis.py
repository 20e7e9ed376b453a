"""YouTube-VIS: an annotation file, and beside it the frames that it names."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from uvos.outputs.exports.request import Request
from uvos.outputs.exports.rle import coded


def write(file: Path, request: Request) -> None:
    """A YouTube-VIS annotation file of one video and one category, with a score for each object.

    It lists object by object what arrives frame by frame, so the entries wait in a database on disk.
    """
    clip = request.clip
    (height, width), length = clip.footage.size, len(clip.footage)
    names = [f"{clip.name}/{name}.jpg" for name in clip.footage.names]
    request.write_frames({frame: file.parent / name for frame, name in enumerate(names)})
    video = {"id": 1, "height": height, "width": width, "length": length, "file_names": names}
    with closing(sqlite3.connect("")) as spool, file.open("w") as out:
        spool.execute(
            "CREATE TABLE seen (id, frame, score, segmentations, bboxes, areas, PRIMARY KEY (id, frame))"
        )
        for frame, labels in clip.occupied():
            for region, score, rle in coded(frame.objects, labels):
                row = region.id, frame.index, score, *map(json.dumps, (rle, region.box, region.area))
                spool.execute("INSERT INTO seen VALUES (?, ?, ?, ?, ?, ?)", row)
        head = {"videos": [video], "categories": [{"id": 1, "name": "moving object"}]}
        out.write(json.dumps(head)[:-1] + ', "annotations": [')
        for index, (id_, score) in enumerate(spool.execute("SELECT id, avg(score) FROM seen GROUP BY id")):
            track = {"id": id_, "video_id": 1, "category_id": 1, "iscrowd": 0, "score": round(score, 4)}
            out.write("," * bool(index) + "\n" + json.dumps(track | {"height": height, "width": width})[:-1])
            for key in ("segmentations", "bboxes", "areas"):
                rows = spool.execute(f"SELECT frame, {key} FROM seen WHERE id = ? ORDER BY frame", [id_])
                out.write(f', "{key}": ')
                out.writelines(_json_list(rows, length))
            out.write("}")
        out.write("]}\n")


def _json_list(rows: Iterable[tuple[int, str]], length: int) -> Iterator[str]:
    """The pieces of a list with each text at its index, and null elsewhere."""
    rows = iter(rows)
    row = next(rows, None)
    for index in range(length):
        yield ", " if index else "["
        if row and row[0] == index:
            yield row[1]
            row = next(rows, None)
        else:
            yield "null"
    yield "]"
