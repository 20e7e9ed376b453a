"""Featureless animals, seen from above: mice, fish, flies and larvae."""

import cv2
import numpy as np

from uvos.training.data.animator.randomness import Random, smooth_noise, tint
from uvos.training.data.sprites import Sprite

_LENGTH = 96
"""Pixels."""


def animal(level: float, random: Random) -> Sprite:
    """Of about that grey level, heading along x."""
    alpha = np.zeros((_LENGTH * 2 // 3, _LENGTH), np.uint8)
    middle = len(alpha) // 2
    body = random.choice([1, random.uniform(0.3, 0.7)])
    radius = _LENGTH * body / 2 - 2
    girth, centre = min(middle - 2, radius * random.uniform(0.25, 0.7)), _LENGTH - radius - 2
    cv2.ellipse(alpha, (int(centre), middle), (int(radius), int(girth)), 0, 0, 360, 255, -1, cv2.LINE_AA)
    bend, root = random.normal(0, 9), girth * random.uniform(0.15, 0.9)
    for along in np.linspace(0, 1, 60) if body < 1 else ():
        place = int(centre * (1 - along) + 2), int(middle + bend * along**2)
        cv2.circle(alpha, place, max(1, int(root * (1 - along))), 255, -1, cv2.LINE_AA)
    for _ in range(random.choice([0, 0, 0, 6])):
        foot = (np.array([centre, middle]) + random.normal(0, (radius / 2, girth * 1.3))).astype(int).tolist()
        cv2.line(alpha, (int(centre), middle), foot, 255, 2, cv2.LINE_AA)
    mottle = smooth_noise(random, alpha.shape, 14) * random.exponential(6)
    image = (tint(random, level) + mottle[..., None]).clip(0, 255).astype(np.uint8)
    return Sprite(image, alpha / np.float32(255))
