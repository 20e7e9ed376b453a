"""Centroids over time, laid out as DeepLabCut's poses of several animals, which ``movement`` loads."""

import csv
from pathlib import Path

from uvos.outputs.exports.request import Request

_COORDINATES = ("x", "y", "likelihood")


def write(file: Path, request: Request) -> None:
    ids = sorted(request.clip.ids)
    columns = [("uvos", f"object_{id_}", "centroid", each) for id_ in ids for each in _COORDINATES]
    with file.open("w", newline="") as out:
        rows = csv.writer(out, lineterminator="\n")
        rows.writerows(zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True))
        for frame in request.clip:
            seen = {
                region.id: (*(round(value, 2) for value in region.centroid), round(confidence, 3))
                for region, confidence in frame.objects
            }
            rows.writerow([frame.position, *(value for id_ in ids for value in seen.get(id_, ("", "", "")))])
