"""Generated clips with exact masks, one for each thing that the memory must get right."""

import cv2
import numpy as np

from uvos.demo.scene import Actor, Camera, Scene, line

SIZE = (270, 480)
RED, GREEN, BLUE = (190, 30, 30), (84, 122, 50), (30, 70, 190)
PAN = Camera(pan=(0.004, 0))


def _scene(actors, length, camera=PAN, seed=0):
    return Scene(actors, length, SIZE, camera, seed)


def _stand(point, length):
    return [point] * length


SCENARIOS = {
    "waits, drives, pauses and drives on": _scene(
        [
            Actor(
                "car",
                0.3,
                _stand((0.3, 0.72), 8)
                + line((0.3, 0.72), (0.45, 0.72), 7)
                + _stand((0.45, 0.72), 10)
                + line((0.45, 0.72), (0.56, 0.72), 5),
                label=1,
            )
        ],
        30,
    ),
    "leaves for ten frames and returns": _scene(
        [
            Actor("balloon", 0.13, line((0.2, 0.3), (0.5, 0.25), 26), BLUE, label=2),
            Actor(
                "car",
                0.28,
                line((0.68, 0.72), (1.1, 0.72), 9) + [None] * 10 + line((1.1, 0.75), (0.75, 0.75), 7),
                label=1,
            ),
        ],
        26,
        Camera(),
        seed=1,
    ),
    "two cars cross": _scene(
        [
            Actor("car", 0.26, line((0.85, 0.64), (0.2, 0.64), 22), BLUE, label=1),
            Actor("car", 0.3, line((0.2, 0.74), (0.85, 0.74), 22), RED, label=2),
        ],
        22,
        seed=2,
    ),
    "passes a parked look-alike": _scene(
        [Actor("car", 0.26, (0.55, 0.62)), Actor("car", 0.3, line((0.2, 0.76), (0.8, 0.76), 18), label=1)],
        18,
        seed=3,
    ),
    "two objects touch throughout": _scene(
        [
            Actor("car", 0.3, line((0.3, 0.68), (0.45, 0.68), 12), BLUE, label=1),
            Actor("ball", 0.14, line((0.46, 0.74), (0.55, 0.8), 12), label=2),
        ],
        12,
        seed=5,
    ),
    "passes behind a bush": _scene(
        [
            Actor("ball", 0.11, line((0.2, 0.72), (0.85, 0.72), 20), label=1),
            Actor("bush", 0.24, (0.52, 0.72), GREEN),
        ],
        20,
        seed=6,
    ),
    "enters late": _scene(
        [
            Actor("car", 0.28, line((0.2, 0.7), (0.4, 0.7), 16), label=1),
            Actor("ball", 0.12, [None] * 6 + line((1.0, 0.78), (0.7, 0.78), 10), label=2),
        ],
        16,
        seed=4,
    ),
}

_PARKED = [Actor("car", 0.35, (0.5, 0.7)), Actor("balloon", 0.14, (0.25, 0.25), BLUE)]
STILL = {
    "fixed": _scene(_PARKED, 5, Camera()),
    "pan": _scene(_PARKED, 7, Camera(pan=(0.012, 0.002))),
    "zoom": _scene(_PARKED, 7, Camera(zoom=1.02)),
}


def gravel():
    """1080p."""
    stones = np.random.default_rng(0).normal((130, 120, 100), 8, (90, 160, 3))
    stones += np.random.default_rng(1).normal(0, 35, (90, 160, 1))
    return cv2.resize(stones.clip(0, 255).astype(np.uint8), (1920, 1080), interpolation=cv2.INTER_CUBIC)


def with_beetles(ground, places):
    """Each is 20 pixels long."""
    frame = ground.copy()
    for place in places:
        cv2.ellipse(frame, place, (10, 6), 0, 0, 360, (60, 45, 40), -1)
    return frame
