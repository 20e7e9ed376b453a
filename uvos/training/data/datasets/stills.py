"""Photographs with instance masks, read from DUTS, PASCAL VOC and COCO in their official layouts."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from uvos.errors import UserError

# Furniture, crockery and the like count as background: they are objects that footage seldom shows moving.
_VOC_MOVABLE = (1, 2, 3, 4, 6, 7, 8, 10, 12, 13, 14, 15, 17, 19)
_COCO_MOVABLE = ("person", "vehicle", "animal", "sports")
_VOC_PERSON = 15
_VOC_VOID = 255
_HELD_BACK = 25
"""One photograph in this many."""


@dataclass(frozen=True)
class Still:
    source: str
    path: Path
    instances: Callable[[], np.ndarray]
    """Reads the (H, W) uint8 instance labels."""

    @property
    def held_back(self) -> bool:
        return crc32(self.path.stem.encode()) % _HELD_BACK == 0

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        return read_rgb(self.path), self.instances()


def read_rgb(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def _duts_instances(mask: Path) -> np.ndarray:
    """Parts that nearly touch are taken for one object."""
    salient = np.asarray(Image.open(mask).convert("L")) > 127
    _, labels = cv2.connectedComponents(cv2.dilate(salient.astype(np.uint8), np.ones((9, 9), np.uint8)))
    return (labels.clip(max=254) * salient).astype(np.uint8)


def _voc_instances(root: Path, name: str, wanted: tuple[int, ...]) -> np.ndarray:
    objects, classes = (
        np.asarray(Image.open(root / f"Segmentation{kind}" / name)) for kind in ("Object", "Class")
    )
    if not np.isin(classes, wanted).any():
        return np.zeros_like(objects)
    # The void band straddles each outline, so its pixels go to the nearest labelled one.
    nearest = tuple(
        ndimage.distance_transform_edt(objects == _VOC_VOID, return_distances=False, return_indices=True)
    )
    return objects[nearest] * np.isin(classes[nearest], wanted)


def _coco_instances(image: dict, annotations: list[dict]) -> np.ndarray:
    labels = np.zeros((image["height"], image["width"]), np.uint8)
    for label, annotation in enumerate(sorted(annotations, key=lambda each: -each["area"]), 1):
        for polygon in annotation["segmentation"]:
            cv2.fillPoly(labels, [np.rint(np.reshape(polygon, (-1, 2)) - 0.5).astype(np.int32)], label)
    return labels


def _duts(root: Path) -> list[Still]:
    return [
        Still("duts", root / "DUTS-TR-Image" / f"{mask.stem}.jpg", partial(_duts_instances, mask))
        for mask in sorted(root.glob("DUTS-TR-Mask/*.png"))
    ]


def _voc(root: Path, classes: tuple[int, ...] = _VOC_MOVABLE) -> list[Still]:
    return [
        Still(
            "voc", root / "JPEGImages" / f"{mask.stem}.jpg", partial(_voc_instances, root, mask.name, classes)
        )
        for mask in sorted(root.glob("SegmentationObject/*.png"))
    ]


def _coco(root: Path, kinds: tuple[str, ...] = _COCO_MOVABLE) -> list[Still]:
    stills = []
    for listing in sorted(root.glob("annotations/instances_*.json")):
        content = json.loads(listing.read_bytes())
        movable = {each["id"] for each in content["categories"] if each["supercategory"] in kinds}
        annotations = defaultdict(list)
        for each in content["annotations"]:
            if each["category_id"] in movable and not each["iscrowd"]:
                annotations[each["image_id"]].append(each)
        folder = root / listing.stem.removeprefix("instances_")
        stills += [
            Still(
                "coco", folder / image["file_name"], partial(_coco_instances, image, annotations[image["id"]])
            )
            for image in content["images"]
        ]
    return stills


_SOURCES: dict[str, tuple[Callable[[Path], list[Still]], int]] = {
    "duts": (_duts, 2600),
    "voc": (_voc, 1300),
    "coco": (_coco, 900),
}
"""Each set's reader, and how many scenes are made from it at most."""
_REUSE = 2
"""The most scenes that are made from one photograph."""


def find_stills(datasets: Mapping[str, Path]) -> list[Still]:
    """An even sample from each of ``duts``, ``voc`` and ``coco`` that ``datasets`` names, with repeats."""
    stills = []
    for name, (find, most) in _SOURCES.items():
        if name in datasets:
            if not (found := find(datasets[name])):
                raise UserError(f"{datasets[name]}: no masks found; is it the root of {name}, as it unpacks?")
            count = min(most, _REUSE * len(found))
            stills += [found[index * len(found) // count] for index in range(count)]
    return stills


def _find_kind(datasets: Mapping[str, Path], classes: tuple[int, ...], kinds: tuple[str, ...]) -> list[Still]:
    """The photographs of the sets that have classes, with only these labelled."""
    voc = _voc(datasets["voc"], classes) if "voc" in datasets else []
    return voc + (_coco(datasets["coco"], kinds) if "coco" in datasets else [])


_KINDS = {
    "other": ((5, 9, 11, 16, 18, 20), ("outdoor", "accessory", "sports", "kitchen", "food", "furniture")),
    "person": ((_VOC_PERSON,), ("person",)),
    "vehicle": ((1, 2, 4, 6, 7, 14, 19), ("vehicle",)),
    "animal": ((3, 8, 10, 12, 13, 17), ("animal",)),
}
"""VOC's classes and COCO's supercategories."""


def find_kind(datasets: Mapping[str, Path], kind: str) -> list[Still]:
    return _find_kind(datasets, *_KINDS[kind])


def find_people(datasets: Mapping[str, Path]) -> list[Still]:
    return find_kind(datasets, "person")


def find_mounts(datasets: Mapping[str, Path]) -> list[Still]:
    return _find_kind(datasets, tuple(set(_VOC_MOVABLE) - {_VOC_PERSON}), ("vehicle", "animal"))
