"""Tracks of masks as a Datumaro dataset, which CVAT imports as "Datumaro 1.0".

CVAT's own XML can hold them too, but Datumaro cannot read masks from its tracks.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from uvos.outputs.exports.request import Request
from uvos.outputs.exports.rle import coded
from uvos.tracking.kinds import KINDS


def write(file: Path, request: Request) -> None:
    labels = [{"name": kind, "parent": "", "attributes": []} for kind in KINDS]
    head = {"info": {}, "categories": {"label": {"labels": labels, "attributes": []}}}
    entry = ZipInfo("annotations/default.json")
    entry.compress_type = ZIP_DEFLATED
    with ZipFile(file, "w") as archive, archive.open(entry, "w", force_zip64=True) as out:
        out.write(f'{json.dumps(head)[:-1]}, "items": ['.encode())
        for index, item in enumerate(_items(request)):
            out.write(f"{',' * bool(index)}\n{json.dumps(item)}".encode())
        out.write(b"]}\n")


def _items(request: Request) -> Iterator[dict[str, Any]]:
    """CVAT knows a video's frames by their number, and pictures by their name."""
    is_folder = request.clip.source.path.is_dir()
    for frame, labels in request.clip.occupied():
        masks = [
            {
                "id": region.id,
                "type": "mask",
                "label_id": request.class_of(region.id),
                "group": 0,
                "z_order": 0,
                "rle": rle,
                "attributes": {"track_id": region.id, "keyframe": True, "outside": False, "occluded": False},
            }
            for region, _, rle in coded(frame.objects, labels)
        ]
        name = frame.name if is_folder else f"frame_{frame.position:06d}"
        yield {"id": name, "annotations": masks, "attr": {"frame": frame.position}}
