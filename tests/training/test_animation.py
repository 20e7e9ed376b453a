import cv2
import numpy as np
import pytest

from uvos.cues.dis import halved_grey
from uvos.training import animation, scenes
from uvos.training.sprites import Sprite


@pytest.fixture(scope="module")
def photo():
    noise = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    labels = cv2.circle(np.zeros((300, 400), np.uint8), (200, 150), 60, 1, -1)
    image = cv2.resize(noise, (400, 300)) // 3
    image[labels > 0] += 170
    return image, labels


@pytest.mark.parametrize("seed", range(4))
def test_labels_fit_the_composed_picture_and_the_middle_frame(photo, seed):
    random = np.random.default_rng(seed)
    scene = scenes.stage_photo(photo, random)
    scenes.populate(scene, [Sprite(photo[0], photo[1].astype(np.float32))], 2, random)
    image, labels = scene.image(), scene.labels()
    assert ((image.mean(2) > 115) == (labels > 0)).mean() > 0.99

    frames, movers = animation.render(scene, random)
    assert len(movers) == len(scene.layers) + 1
    assert np.median(np.abs(frames[animation.REACH].astype(int) - halved_grey(image))) <= 3
