"""Things that stand between the camera and an object: foliage, wires and posts."""

import cv2
import numpy as np

from uvos.training.data.sprites import Sprite


def foliage(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> Sprite:
    """Ragged patches of the picture's own backdrop, cut out along its texture and moved elsewhere."""
    shift = (random.uniform(0.2, 0.8, 2) * truth.shape).astype(int)
    picture, taken = (np.roll(each, shift, (0, 1)) for each in (image, truth))
    tint = cv2.GaussianBlur(picture @ random.standard_normal(3, np.float32), (0, 0), 0.8)
    texture = tint - cv2.blur(tint, (21, 21))
    density = cv2.resize(
        random.standard_normal((4, 6), np.float32), truth.shape[::-1], None, 0, 0, cv2.INTER_CUBIC
    )
    leaves = (texture / (texture.std() + 1) + 1.5 * density > 0.8) & ~taken
    return Sprite(picture, cv2.GaussianBlur(leaves.astype(np.float32), (0, 0), random.uniform(0.4, 1.2)))


def bars(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> Sprite:
    """Nearly parallel wires or posts, which run on past the object."""
    alpha, points = np.zeros(truth.shape, np.uint8), np.argwhere(truth)[:, ::-1]
    heading, width = random.normal(0, 0.8), int(random.choice([1, 2, 2, 3, 5, 9]))
    for point in random.choice(points, random.integers(1, 6 if width < 4 else 3)):
        angle = random.normal(heading, 0.15)
        ends = point + np.outer([-1000, 1000], (np.sin(angle), np.cos(angle)))
        cv2.polylines(alpha, [ends.astype(np.int32)], False, 255, width, cv2.LINE_AA)
    colour = random.uniform(20, 220) + random.normal(0, 15, 3)
    picture = cv2.convertScaleAbs(image * random.uniform(0, 0.4) + 0.8 * colour)
    return Sprite(picture, cv2.GaussianBlur(alpha / np.float32(255), (0, 0), random.uniform(0.4, 1)))
