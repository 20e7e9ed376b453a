"""Taking the camera's motion out of a flow field."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from uvos.cues.fields import pixel_grid

if TYPE_CHECKING:
    from torch import Tensor

MOTION_CHANNELS = 4
NOISE = 0.25
"""Flow errors on a still scene stay under this many cells, so nothing smaller is magnified."""
HYPOTHESES = 60
"""How many homographies RANSAC tries."""


def sample_cells(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of a lattice that is denser near the border, where the background usually is."""
    rows, columns = (
        ((0.5 + 0.48 * np.sin(np.linspace(-1.2, 1.2, count)) / np.sin(1.2)) * side).astype(int)
        for side, count in zip(shape[:2], (16, 24), strict=True)
    )
    return np.repeat(rows, len(columns)), np.tile(columns, len(rows))


def tolerance[Values: (float, Tensor)](scatter: Values) -> Values:
    """Cells by which an inlier may miss, where half of the vectors are within ``scatter`` of the median."""
    return 0.1 + 0.25 * scatter


def camera_motion(flow: np.ndarray) -> np.ndarray:
    """The 3 x 3 homography that most of the frame follows."""
    rows, columns = sample_cells(flow.shape)
    points = np.stack([columns, rows], 1).astype(np.float32)
    vectors = flow[rows, columns]
    typical = np.median(vectors, 0)
    slack = tolerance(float(np.median(np.linalg.norm(vectors - typical, axis=1))))
    homography, _ = cv2.findHomography(points, points + vectors, cv2.RANSAC, slack, maxIters=HYPOTHESES)
    if homography is None:
        return np.array([[1, 0, typical[0]], [0, 1, typical[1]], [0, 0, 1]], np.float64)
    return homography


def residual(flow: np.ndarray) -> np.ndarray:
    """``flow`` less the camera's share of it."""
    grid = pixel_grid(flow.shape)
    return grid + flow - cv2.perspectiveTransform(grid, camera_motion(flow))


def magnitude(flow: np.ndarray) -> np.ndarray:
    return np.hypot(flow[..., 0], flow[..., 1])


def motion_channels(own_motion: np.ndarray) -> np.ndarray:
    """A residual flow as a network's input, (h, w, 4): x, y and speed against the fastest; log speed."""
    speed = magnitude(own_motion)
    scale = max(float(np.quantile(speed[::3, ::3], 0.98)), NOISE)
    relative = np.tanh(np.dstack([own_motion, speed]) * (1.5 / scale))
    return np.dstack([relative, np.log1p(speed / NOISE).clip(max=6) / 3])
