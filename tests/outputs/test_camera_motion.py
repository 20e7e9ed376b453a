import cv2
import numpy as np
import pytest

from tests.outputs.scenes import Scene
from tests.pipeline.checkout import videos

LENGTH, SIZE = 26, (320, 180)
JOLTS = np.random.default_rng(0).normal(0, 1.5, (LENGTH, 2))
VIEWS = {
    "still": lambda frame: ((0, 0), 1),
    "shaking": lambda frame: (JOLTS[frame], 1),
    "panning": lambda frame: ((frame / 2, 0) + JOLTS[frame] / 8, 1),
    "zooming": lambda frame: ((0, 0), 1.002**frame),
}


def reported(folder, views, rate=25):
    blocks = np.random.default_rng(1).integers(0, 255, (30, 50, 3), np.uint8)
    ground, pictures = cv2.resize(blocks, (500, 300), interpolation=cv2.INTER_CUBIC), []
    for frame in range(LENGTH):
        shift, zoom = views(frame)
        view = np.c_[zoom * np.eye(2), np.divide(SIZE, 2) - zoom * np.add((250, 150), shift)]
        pictures.append(cv2.warpAffine(ground, view, SIZE))
        cv2.circle(pictures[-1], (40 + 6 * frame, 90), 25, (0, 0, 0), -1)
    scene = Scene(
        folder,
        np.zeros((LENGTH, *SIZE[::-1]), np.uint16),
        np.array(pictures),
        times=np.arange(LENGTH) * 1000 / rate,
    )
    scene.run()
    return videos(scene.results)["cam"]["camera_motion"]


@pytest.mark.parametrize("motion", VIEWS)
def test_videos_csv_says_what_the_camera_does(tmp_path, motion):
    assert reported(tmp_path, VIEWS[motion]) == motion


def test_shaking_in_a_time_lapse_is_no_pan(tmp_path):
    assert reported(tmp_path, lambda frame: (4 * JOLTS[frame], 1), rate=1) == "shaking"
