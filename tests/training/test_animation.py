import cv2
import numpy as np
import pytest

from uvos.cues.dis import halved_grey
from uvos.training.data.photographs import animation, crowds, scenes
from uvos.training.data.sprites import Sprite, Stock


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
    scene = scenes.fit_photo(photo, random)
    scenes.populate(scene, [Sprite(photo[0], photo[1].astype(np.float32))], 2, random)
    image, labels = scene.image(), scene.labels()
    assert ((image.mean(2) > 115) == (labels > 0)).mean() > 0.99

    frames, movers = animation.render(scene, random)
    assert len(movers) == len(scene.layers) + 1
    assert np.median(np.abs(frames[animation.REACH].astype(int) - halved_grey(image))) <= 3


@pytest.mark.parametrize("seed", range(4))
def test_onlookers_are_labelled_where_they_show_and_never_count_as_moving(seed):
    random = np.random.default_rng(seed)
    person = Sprite(np.full((200, 70, 3), 255, np.uint8), np.ones((200, 70), np.float32))
    scene = crowds.performance(np.zeros((*scenes.SHAPE, 3), np.uint8), Stock([person], [person]), random)
    labels = scene.labels()
    assert ((scene.image().mean(2) > 100) == (labels > 0)).mean() > 0.995
    assert len(scene.layers) < labels.max() < 32

    _, movers = animation.render(scene, random)
    assert len(movers) > labels.max()
    assert not movers[len(scene.layers) + 1 :].any()


def test_only_bystanders_sway_and_far_more_slowly_than_what_they_watch():
    labels = np.zeros(scenes.SHAPE, np.uint8)
    labels[100:400, :400] = np.arange(400) // 40 + 1
    sway = animation.swaying(labels, 4, np.random.default_rng(0))
    assert not sway(0).any()
    assert not sway(3)[:, 210:].any()
    assert 0.05 < np.abs(sway(1))[50:200, :200].mean() < 1


def test_attached_lines_show_only_where_they_are_labelled():
    random = np.random.default_rng(1)
    scene = scenes.Scene(np.full((*scenes.SHAPE, 3), 128, np.uint8), [])
    block = Sprite(np.zeros((80, 80, 3), np.uint8), np.ones((80, 80), np.float32))
    scene.layers.append(scenes.paste(block, 80, np.array([400, 300]), 0, random))
    plain = scene.image()
    scenes.attach_lines(scene, random)
    drawn = (scene.image() != plain).any(2)
    assert drawn.sum() > 50
    assert scene.labels()[drawn].mean() > 0.8
