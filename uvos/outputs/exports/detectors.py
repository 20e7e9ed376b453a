"""Datasets for training a detector: every nth frame that shows an object, with its labels."""

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import yaml

from uvos.outputs.exports.request import Request
from uvos.outputs.exports.rle import coded
from uvos.outputs.objects import Region
from uvos.outputs.published import Frame
from uvos.tracking.kinds import KINDS

_TRAINING_SHARE = 0.8


def write_coco(folder: Path, request: Request) -> None:
    (height, width), images, ids = request.clip.footage.size, [], count(1)
    folder.mkdir()
    with (folder / "annotations.json").open("w") as out:
        out.write('{"info": {}, "annotations": [')
        for frame, labels, picture in _samples(folder, request):
            images.append({"id": frame.position + 1, "file_name": picture, "height": height, "width": width})
            for region, confidence, rle in coded(frame.objects, labels):
                instance = {
                    "id": (id_ := next(ids)),
                    "image_id": frame.position + 1,
                    "category_id": request.class_of(region.id) + 1,
                    "segmentation": rle,
                    "bbox": region.box,
                    "area": region.area,
                    "iscrowd": 0,
                    "score": round(confidence, 3),
                    "track_id": region.id,
                }
                out.write(f"{',' * (id_ > 1)}\n{json.dumps(instance)}")
        categories = [{"id": id_, "name": kind} for id_, kind in enumerate(KINDS, 1)]
        out.write(f"],\n{json.dumps({'images': images, 'categories': categories})[1:]}\n")


def write_yolo(folder: Path, request: Request) -> None:
    (folder / "labels").mkdir(parents=True)
    about = {"train": "train.txt", "val": "val.txt", "names": dict(enumerate(KINDS))}
    (folder / "data.yaml").write_text(yaml.safe_dump(about, sort_keys=False))
    listed = []
    for frame, labels, picture in _samples(folder, request):
        listed.append(f"./images/{picture}\n")
        with (folder / "labels" / picture).with_suffix(".txt").open("w") as out:
            for region, _ in frame.objects:
                if len(polygon := _polygon(labels, region)):
                    corners = (f"{value:.6f}" for value in (polygon / labels.shape[::-1]).flat)
                    print(request.class_of(region.id), *corners, file=out)
    # Split in time, since neighbouring frames are nearly the same. A lone picture has to serve both.
    split = int(len(listed) * _TRAINING_SHARE)
    (folder / "train.txt").write_text("".join(listed[: split or 1]), "utf-8", "surrogateescape")
    (folder / "val.txt").write_text("".join(listed[split:]), "utf-8", "surrogateescape")


def _samples(folder: Path, request: Request) -> Iterator[tuple[Frame, np.ndarray, str]]:
    """Each with its picture's name, which holds the video's so that several datasets can be pooled."""
    clip, files = request.clip, {}
    pictured = set(clip.source.pictured)
    candidates = (frame for frame in clip if frame.objects and frame.index in pictured)
    for frame in islice(candidates, 0, None, request.every):
        if (labels := frame.labels) is not None:
            files[frame.index] = folder / "images" / f"{clip.name}_{frame.name}.jpg"
            yield frame, labels, files[frame.index].name
    request.write_frames(files)


def _polygon(labels: np.ndarray, region: Region) -> np.ndarray:
    """(N, 2). YOLO has one for each object, so pieces and holes are joined by bridges of no width."""
    inside = (labels[region.window()] == region.id).view(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=region.box[:2])
    if not contours:  # The user has painted it out.
        return np.empty((0, 2))
    polygon, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for other in others:
        distances = np.abs(polygon[:, None] - other).sum(2)
        ours, theirs = np.unravel_index(distances.argmin(), distances.shape)
        polygon = np.concatenate([polygon[: ours + 1], other[theirs:], other[: theirs + 1], polygon[ours:]])
    return np.resize(polygon, (max(3, len(polygon)), 2))
