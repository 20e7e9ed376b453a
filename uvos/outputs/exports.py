"""Formats that other tools read."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from uvos.outputs.parts import Whole
from uvos.outputs.result import Result


def write_mot(file: Path, clip: Whole) -> None:
    """MOTChallenge boxes, in which frames and pixels count from 1."""
    with file.open("w") as out:
        for index, mask in enumerate(clip):
            frame = clip.footage.positions[index] + 1
            for region, confidence in mask.objects:
                box = f"{region.left + 1},{region.top + 1},{region.width},{region.height}"
                out.write(f"{frame},{region.id},{box},{confidence:.3f},-1,-1,-1\n")


def write_cutouts(folder: Path, result: Result, pictures: Iterator[np.ndarray]) -> None:
    """<id>/<frame>.png: each object's box from the full-size ``pictures``, transparent outside the object."""
    for mask, rgb in zip(result, pictures, strict=True):
        for region, _ in mask.objects:
            alpha = np.uint8(255) * (mask.labels[region.window()] == region.id)
            file = folder / str(region.id) / f"{result.footage.names[mask.frame]}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.dstack([rgb[region.window()], alpha])).save(file, compress_level=1)


def write_youtube_vis(file: Path, clip: Whole, sequence: str) -> None:
    """A YouTube-VIS annotation file of one video and one category, with a score for each object.

    It lists object by object what arrives frame by frame, so the entries wait in a database on disk.
    """
    (height, width), length = clip.footage.size, len(clip.footage)
    names = [f"{sequence}/{name}.jpg" for name in clip.footage.names]
    video = {"id": 1, "height": height, "width": width, "length": length, "file_names": names}
    with closing(sqlite3.connect("")) as spool, file.open("w") as out:
        spool.execute(
            "CREATE TABLE seen (id, frame, score, segmentations, bboxes, areas, PRIMARY KEY (id, frame))"
        )
        for index, mask in enumerate(clip):
            if not mask.objects or mask.labels is None:
                continue
            columns = mask.labels.ravel("F")
            for region, score in mask.objects:
                rle = {"size": mask.labels.shape, "counts": run_length_code(columns == region.id)}
                entries = rle, [region.left, region.top, region.width, region.height], region.area
                row = region.id, index, score, *map(json.dumps, entries)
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


def run_length_code(pixels: np.ndarray) -> str:
    """COCO's compressed RLE of a flat boolean mask.

    Runs alternate from background on. From the fourth, each is stored less the one two before it;
    then in signed groups of five bits, lowest first, with a sixth bit for "more follow".
    """
    edges = np.flatnonzero(np.diff(pixels, prepend=False))
    runs = np.diff(edges, prepend=0, append=len(pixels))
    runs[3:] = runs[3:] - runs[1:-2]
    code = bytearray()
    for value in runs.tolist():
        while not -16 <= value < 16:
            code.append(48 + 32 + value % 32)
            value >>= 5
        code.append(48 + value % 32)
    return code.decode()
