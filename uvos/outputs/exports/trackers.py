"""MOTChallenge's text files, in which frames count from 1."""

from pathlib import Path

from uvos.outputs.exports.request import Request
from uvos.outputs.exports.rle import coded

_CAR, _PEDESTRIAN = 1, 2
"""The only classes that MOTS has."""


def write_mot(file: Path, request: Request) -> None:
    """Pixels count from 1 too."""
    with file.open("w") as out:
        for frame in request.clip:
            for region, confidence in frame.objects:
                box = f"{region.left + 1},{region.top + 1},{region.width},{region.height}"
                out.write(f"{frame.position + 1},{region.id},{box},{confidence:.3f},-1,-1,-1\n")


def write_mots(file: Path, request: Request) -> None:
    with file.open("w") as out:
        for frame, labels in request.clip.occupied():
            for region, _, rle in coded(frame.objects, labels):
                class_ = _CAR if request.clip.kinds.get(region.id) == "vehicle" else _PEDESTRIAN
                print(frame.position + 1, region.id, class_, *labels.shape, rle["counts"], file=out)
