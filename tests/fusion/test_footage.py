"""Footage unlike DAVIS, with default settings. These clips are not drawn as the training clips are."""

import cv2
import numpy as np
import pytest

import uvos
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.outputs.enlarge import enlarge
from uvos.scoring.matching import score_objects
from uvos.scoring.measures import jaccard

SHAPE = (270, 480)


def noisy(frames, sigma=2):
    random = np.random.default_rng(0)
    return [
        (each + random.normal(0, sigma, (*each.shape[:2], 1))).clip(0, 255).astype(np.uint8)
        for each in frames
    ]


def painted(ground, masks, level):
    return [np.where(mask[..., None] > 0, np.uint8(level), ground) for mask in masks]


def ellipses(poses, axes, shape=SHAPE):
    mask = np.zeros(shape, np.uint8)
    for x, y, angle in poses:
        cv2.ellipse(mask, (round(x), round(y)), axes, angle, 0, 360, 1, -1)
    return mask


def walker(x, phase):
    mask = cv2.circle(np.zeros(SHAPE, np.uint8), (x, 140), 7, 1, -1)
    cv2.line(mask, (x, 152), (x, 180), 1, 15)
    for swing in (round(side * 10 * np.sin(phase)) for side in (-1, 1)):
        cv2.line(mask, (x, 180), (x + swing, 215), 1, 6)
    return mask


def landscape():
    return Scene([], 1, SHAPE).clip()[0][0]


def dish():
    return cv2.circle(np.full((*SHAPE, 3), 25, np.uint8), (240, 135), 115, (215, 215, 215), -1)


def flies():
    starts = [(180, 100, 20), (280, 90, 130), (250, 200, 250)]
    masks = [
        ellipses(
            [(x + 2 * t * np.cos(np.radians(a)), y + 2 * t * np.sin(np.radians(a)), a) for x, y, a in starts],
            (7, 3),
        )
        for t in range(16)
    ]
    return noisy(painted(dish(), masks, 40)), masks


def mouse():
    masks = [
        ellipses([(240 + 40 * np.sin(t / 8), 150 - 40 * np.cos(t / 8), t * 7)], (20, 9)) for t in range(16)
    ]
    return noisy(painted(np.full((*SHAPE, 3), 205, np.uint8), masks, 35)), masks


def time_lapse():
    masks = [walker(30 + 70 * t, 2 * t + 1) for t in range(7)]
    return noisy(painted(landscape(), masks, 30)), masks


def rainy_night():
    random, masks = np.random.default_rng(1), [walker(150 + 4 * t, t / 2) for t in range(16)]
    night = np.repeat(landscape().mean(2, keepdims=True) / 4, 3, 2).astype(np.uint8)
    frames = painted(night, masks, 110)
    for frame in frames:
        for x, y in random.integers(0, SHAPE[::-1], (150, 2)).tolist():
            cv2.line(frame, (x, y), (x + 3, y + 16), (200, 200, 200))
    return noisy(frames, 3), masks


def repeated_frames():
    frames, masks = Scene([Actor("car", 0.25, line((0.3, 0.7), (0.55, 0.7), 4), label=1)], 4, SHAPE).clip()
    return np.repeat(frames, 6, 0), np.repeat(masks, 6, 0)


def shaken_court():
    court = np.full((*SHAPE, 3), (190, 140, 90), np.uint8)
    cv2.rectangle(court, (40, 60), (440, 240), (255, 255, 255), 2)
    cv2.circle(court, (240, 150), 50, (255, 255, 255), 2)
    cv2.line(court, (240, 60), (240, 240), (255, 255, 255), 2)
    masks = [walker(170 + 4 * t, t / 2) | walker(340 - 3 * t, t / 2 + 1) for t in range(14)]
    jolts = [np.c_[np.eye(2), jolt] for jolt in np.random.default_rng(2).normal(0, 2.5, (14, 2))]
    frames, masks = (
        [
            cv2.warpAffine(each, jolt, SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
            for each, jolt in zip(part, jolts, strict=True)
        ]
        for part in (painted(court, masks, 40), masks)
    )
    return noisy(frames), masks


def speck_in_full_hd():
    ball = Actor("ball", 20 / 1920, line((0.4, 0.72), (0.44, 0.72), 10), label=1)
    return Scene([ball], 10, (1080, 1920), Camera()).clip()


@pytest.mark.parametrize(
    "draw", [flies, mouse, time_lapse, rainy_night, repeated_frames, shaken_court, speck_in_full_hd]
)
def test_the_movers_are_found_in_every_frame_and_nothing_else(draw):
    frames, truth = draw()
    scores = [jaccard(true > 0, found > 0) for true, found in zip(truth, uvos.segment(frames), strict=True)]
    assert np.mean(scores) > 0.6
    assert min(scores) > 0.3


def test_an_empty_dish_is_empty():
    assert not uvos.segment(noisy([dish()] * 12)).any()


@pytest.mark.parametrize("name", ["bottle", "ocean", "birds", "traffic"])
def test_real_footage_does_not_come_out_empty(data, name):
    """By CDnet's F-measure, over the first second."""
    found = uvos.segment(data / f"field/short/{name}.mp4", quality="fast", frames={"end": 1}) > 0
    labels = np.stack(
        [cv2.imread(data / f"field/short-labels/{name}/{t:05d}.png", 0) for t in range(len(found))]
    )
    assert (
        2 * (found & (labels == 255)).sum() / ((found & (labels != 170)).sum() + (labels == 255).sum()) > 0.6
    )


def test_outlines_above_480p_take_their_detail_from_the_original():
    frames, truth = Scene(
        [Actor("car", 0.1, line((0.4, 0.7), (0.43, 0.7), 4), label=1)], 4, (1080, 1920)
    ).clip()
    shrunk = uvos.segment([cv2.resize(each, (854, 480), interpolation=cv2.INTER_AREA) for each in frames])
    enlarged = np.stack([enlarge(labels, (1080, 1920)) for labels in shrunk])
    wrong, wrong_enlarged = ((each > 0) != (np.stack(truth) > 0) for each in (uvos.segment(frames), enlarged))
    # Lower down, the errors are of judgement: the sill melts into its shadow, and spokes pass for gaps.
    roof = np.s_[:, : round(np.nonzero(truth[0])[0].mean())]
    assert wrong[roof].sum() < 0.7 * wrong_enlarged[roof].sum()


@pytest.mark.parametrize(("rate", "height"), [(5, 240), (25, 240), (120, 240), (25, 1080)])
def test_a_scene_gives_the_same_objects_at_any_rate_and_size(rate, height):
    length = round(0.4 * rate) + 1
    actors = [
        Actor("car", 0.2, (0.8, 0.6)),
        Actor("car", 0.22, line((0.2, 0.75), (0.3, 0.75), length), label=1),
        Actor("ball", 0.07, line((0.62, 0.8), (0.54, 0.85), length), label=2),
    ]
    frames, truth = Scene(actors, length, (height, height * 16 // 9)).clip()
    found = uvos.segment(frames, quality="fast", frames={"rate": rate}, features={"patches": 400})
    matching = score_objects(zip(truth, found, strict=True))
    assert matching.j.mean(1).min() > 0.7
    assert matching.switches.sum() == matching.spurious == 0
