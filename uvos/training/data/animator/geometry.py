"""Where things are and how the camera sees them: (3, 3) affine maps of pixels, x then y."""

import cv2
import numpy as np


def shifted(offset: np.ndarray) -> np.ndarray:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]])


def turned(angle: float, scale: float = 1) -> np.ndarray:
    """About the origin, clockwise in radians."""
    cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def camera_view(middle: np.ndarray, seen_at: np.ndarray, zoom: float, roll: float = 0) -> np.ndarray:
    """From the first frame to a later one, in which the first frame's ``middle`` is ``seen_at``."""
    return shifted(seen_at) @ turned(roll, zoom) @ shifted(-middle)


def centred(shape: tuple[int, ...], centre: np.ndarray, degrees: float, scale: float = 1) -> np.ndarray:
    """(2, 3): puts the middle of a picture of ``shape`` at ``centre``, tilted anticlockwise."""
    middle = np.array(shape[1::-1]) / 2
    place = cv2.getRotationMatrix2D(middle.tolist(), degrees, scale)
    place[:, 2] += centre - middle
    return place
