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


@pytest.mark.parametrize("motion", VIEWS)
def test_videos_csv_says_what_the_camera_does(tmp_path, motion):
    blocks = np.random.default_rng(1).integers(0, 255, (30, 50, 3), np.uint8)
    ground, pictures = cv2.resize(blocks, (500, 300), interpolation=cv2.INTER_CUBIC), []
    for frame in range(LENGTH):
        shift, zoom = VIEWS[motion](frame)
        view = np.c_[zoom * np.eye(2), np.divide(SIZE, 2) - zoom * np.add((250, 150), shift)]
        pictures.append(cv2.warpAffine(ground, view, SIZE))
        cv2.circle(pictures[-1], (40 + 6 * frame, 90), 25, (0, 0, 0), -1)
    scene = Scene(tmp_path, np.zeros((LENGTH, *SIZE[::-1]), np.uint16), np.array(pictures))
    scene.run()
    assert videos(scene.results)["cam"]["camera_motion"] == motion
