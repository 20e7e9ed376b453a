import base64

import cv2
import numpy as np
import pytest

from uvos.io.frames import pack_image
from uvos.report.strip import read_strip, save_strip

NAMES = [str(frame) for frame in range(200)]
SCENE = cv2.resize(np.random.default_rng(0).integers(0, 200, (6, 30, 1), np.uint8).repeat(3, 2), (300, 60))


class Stage(dict):
    def fields(self, frame):
        return list(super().get(frame, {}))

    def get(self, field, frame):
        return self[frame][field]


def strip_of(tmp_path, **readers):
    save_strip(tmp_path / "a.strip", readers, NAMES)
    return read_strip(tmp_path / "a.strip")


def background_error(strip, expected):
    jpeg = np.frombuffer(base64.b64decode(strip["background"].split(",")[1]), np.uint8)
    return cv2.absdiff(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), expected).mean(axis=(0, 2)).max()


def crossed(frame):
    picture = SCENE.copy()
    picture[:, frame : frame + 10] = 255
    return {"image": pack_image(picture)}


def test_in_an_idle_recording_it_pictures_the_active_part_and_an_empty_background(tmp_path):
    active = range(150, 170)
    frames = Stage({frame: crossed(frame) for frame in [*range(0, 200, 24), *active]})
    edges = Stage({160: {"view_edges": SCENE}})
    tracks = Stage({frame: {"labels": np.ones((60, 300), np.uint8)} for frame in active})
    strip = strip_of(tmp_path, frames=frames, edges=edges, link=tracks)
    assert (strip["frame"], list(strip["pictures"])) == ("160", ["frame", "edges", "result"])
    assert background_error(strip, SCENE) < 10


def test_the_background_of_a_pan_is_a_sharp_frame(tmp_path):
    frames = Stage({frame: {"image": pack_image(np.roll(SCENE, frame, 1))} for frame in range(200)})
    assert background_error(strip_of(tmp_path, frames=frames), np.roll(SCENE, 99, 1)) < 10


@pytest.mark.parametrize(
    ("readers", "pictures"),
    [({"frames": Stage({0: crossed(0)}), "link": Stage()}, ["frame"]), ({"link": Stage()}, []), ({}, [])],
)
def test_it_saves_what_there_is_when_stages_are_empty_or_missing(tmp_path, readers, pictures):
    assert list(strip_of(tmp_path, **readers)["pictures"]) == pictures


def test_a_strip_in_plain_json_is_still_read(tmp_path):
    (tmp_path / "a.strip").write_text('{"frame": "7", "pictures": {}}')
    assert read_strip(tmp_path / "a.strip")["frame"] == "7"
