"""Where and when each export puts an object, in a part of a clip that the method saw at half its size.

There a frame's number differs from its place in the results, and the input's pixels from the method's.
``test_exports.py`` shows that the real tools read these files; it runs on a whole clip at full size.
"""

import csv
import json
from typing import get_args
from zipfile import ZipFile

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.outputs.scenes import RATE, SIZE, Scene, filmed, squares
from tests.pipeline.checkout import write_frames
from uvos.outputs.settings import Export

HEIGHT, WIDTH = SIZE
LABELS = squares(10, (1, range(10), (4, 2), (6, 2)), (2, range(5, 8), (72, 50), (-6, 0)), side=16)
LABELS[:, 60:] = 0  # The second is wider than it is high.
POSITIONS = [3, 5, 7, 9]
KINDS, CONFIDENCE = {1: "vehicle", 2: "animal"}, {1: 0.75, 2: 0.5}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("part"), LABELS)
    part = {"start": POSITIONS[0] / RATE, "stride": 2}
    scene.run(LABELS[:, ::2, ::2], KINDS, CONFIDENCE, frames=part, exports=get_args(Export), every=1)
    return scene


@pytest.fixture(scope="module")
def masks(scene):
    """By position and id. Enlarging rounds the corners, so they are the published ones."""
    published = scene.masks()
    assert ((published == LABELS[POSITIONS]).mean((1, 2)) > 0.995).all()
    pairs = zip(POSITIONS, published, strict=True)
    return {(position, id_): labels == id_ for position, labels in pairs for id_ in KINDS if id_ in labels}


def box(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]


def decoded(size, counts):
    """COCO's compressed run lengths."""
    runs, value, shift = [], 0, 0
    for group in (ord(character) - 48 for character in counts):
        value, shift = value | (group & 31) << shift, shift + 5
        if not group & 32:
            runs.append(value - (bool(group & 16) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size, order="F")


def assert_shows(file, scene, position):
    picture = np.asarray(Image.open(file)).astype(int)
    assert np.abs(picture - scene.pictures).mean((1, 2, 3)).argmin() == position


@pytest.mark.parametrize("name", ["mot", "mot_challenge"])
def test_mot_counts_frames_and_pixels_from_one(scene, masks, name):
    [file] = (scene.results / "exports" / name).rglob("*.txt")
    assert np.loadtxt(file, delimiter=",").tolist() == [
        [position + 1, id_, *np.add(box(mask), (1, 1, 0, 0)), CONFIDENCE[id_], -1, -1, -1]
        for (position, id_), mask in masks.items()
    ]


def test_mots_has_vehicles_as_cars(scene, masks):
    [file] = (scene.results / "exports/mots").rglob("*.txt")
    for line, ((position, id_), mask) in zip(file.read_text().splitlines(), masks.items(), strict=True):
        *numbers, counts = line.split()
        assert list(map(int, numbers)) == [position + 1, id_, {1: 1, 2: 2}[id_], HEIGHT, WIDTH]
        assert np.array_equal(decoded(SIZE, counts), mask)


def cvat_items(scene):
    with ZipFile(scene.results / "exports/cvat/m/cam.zip") as archive:
        return json.loads(archive.read("annotations/default.json"))["items"]


def test_cvat_knows_a_video_s_frames_by_their_number(scene, masks):
    items = cvat_items(scene)
    assert [(item["id"], item["attr"]["frame"]) for item in items] == [
        (f"frame_{position:06}", position) for position in POSITIONS
    ]
    shapes = [shape for item in items for shape in item["annotations"]]
    for shape, ((_, id_), mask) in zip(shapes, masks.items(), strict=True):
        assert shape["attributes"] == {"track_id": id_, "keyframe": True, "outside": False, "occluded": False}
        assert np.array_equal(decoded(**shape["rle"]), mask)


def test_cvat_knows_pictures_by_their_name(tmp_path):
    scene = Scene(tmp_path, LABELS[:2], source=write_frames(tmp_path / "frames", filmed(LABELS[:2])))
    scene.run(exports=["cvat"])
    assert [item["id"] for item in cvat_items(scene)] == ["00000", "00001"]


def test_coco_has_boxes_and_areas_in_the_pictures_pixels(scene, masks):
    folder = scene.results / "exports/coco/m/cam"
    dataset = json.loads((folder / "annotations.json").read_text())
    for image, position in zip(dataset["images"], POSITIONS, strict=True):
        assert (image["id"], image["height"], image["width"]) == (position + 1, HEIGHT, WIDTH)
        assert_shows(folder / "images" / image["file_name"], scene, position)
    keys = "image_id", "track_id", "bbox", "area", "score"
    assert [[each[key] for key in keys] for each in dataset["annotations"]] == [
        [position + 1, id_, box(mask), mask.sum(), CONFIDENCE[id_]] for (position, id_), mask in masks.items()
    ]
    assert len({each["id"] for each in dataset["annotations"]}) == len(masks)


def test_yolo_has_corners_in_fractions_of_the_picture(scene, masks):
    folder = scene.results / "exports/yolo/m/cam"
    for position in POSITIONS:
        assert_shows(folder / f"images/cam_{position:05}.jpg", scene, position)
        lines = (folder / f"labels/cam_{position:05}.txt").read_text().splitlines()
        for line, mask in zip(
            lines, [mask for (at, _), mask in masks.items() if at == position], strict=True
        ):
            corners = np.rint(np.array(line.split()[1:], float).reshape(-1, 2) * (WIDTH, HEIGHT))
            assert np.array_equal(cv2.fillPoly(np.zeros(SIZE, np.uint8), [corners.astype(np.int32)], 1), mask)


def test_youtube_vis_has_an_entry_for_each_picture(scene, masks):
    folder = scene.results / "exports/youtube_vis/m"
    dataset = json.loads((folder / "cam.json").read_text())
    [video] = dataset["videos"]
    assert (video["height"], video["width"], video["length"]) == (HEIGHT, WIDTH, len(POSITIONS))
    for name, position in zip(video["file_names"], POSITIONS, strict=True):
        assert_shows(folder / name, scene, position)
    for track, id_ in zip(dataset["annotations"], KINDS, strict=True):
        own = [masks.get((position, id_)) for position in POSITIONS]
        assert [track[key] for key in ("id", "height", "width", "score")] == [id_, *SIZE, CONFIDENCE[id_]]
        assert track["bboxes"] == [None if mask is None else box(mask) for mask in own]
        assert track["areas"] == [None if mask is None else mask.sum() for mask in own]


def test_movement_has_a_row_for_each_frame(scene, masks):
    rows = list(csv.reader((scene.results / "exports/movement/m/cam.csv").read_text().splitlines()))[4:]
    assert [int(row[0]) for row in rows] == POSITIONS
    for (position, id_), mask in masks.items():
        values = np.array(rows[POSITIONS.index(position)][3 * id_ - 2 :][:3], float)
        assert values == pytest.approx([*np.argwhere(mask).mean(0)[::-1], CONFIDENCE[id_]], abs=0.01)


def test_cutouts_hold_the_object_s_own_pixels(scene, masks):
    for (position, id_), mask in masks.items():
        rgba = np.asarray(Image.open(scene.results / f"exports/cutouts/m/cam/{id_}/{position:05}.png"))
        left, top, width, height = box(mask)
        window = np.s_[top : top + height, left : left + width]
        assert np.array_equal(rgba[..., 3] > 0, mask[window])
        assert np.abs(rgba[..., :3] - scene.pictures[position][window].astype(int)).mean() < 10


def test_a_matte_keeps_the_part_s_pace(scene):
    with av.open(scene.results / "exports/matte/m/cam.mov") as container:
        frames = list(container.decode(video=0))
    assert np.diff([frame.time for frame in frames]) == pytest.approx(2 / RATE)
    white = np.array([frame.to_ndarray(format="gray") > 127 for frame in frames])
    assert (white == (LABELS[POSITIONS] > 0)).mean() > 0.995
