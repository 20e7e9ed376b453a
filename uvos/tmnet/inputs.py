"""What the network is given for one frame, prepared in the same way for training and for inference.

The paper gives colour pictures of the flows to earlier frames. Here the camera's homography is taken out, so
that a pan does not hide the object, and later frames count too: what is occluded one way is seen the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uvos.cues.camera import MOTION_CHANNELS, motion_channels, residual
from uvos.io.frames import resize
from uvos.nn.quantisation import quantised

MOTION_PLANES = 2 * MOTION_CHANNELS
MOTION_STEP = 1 / 63
"""What one unit of the int8 motion stands for."""
RESNET_GRID = (24, 32)
"""The paper scales every frame to 384 x 512."""


class Inputs[Array](NamedTuple):
    """Sizes are multiples of the base grid, (h, w). Tensors have a batch axis in front."""

    image: Array
    """(8h, 8w, 3) uint8 RGB; (16h, 16w, 3) for the ResNet."""
    features: Array
    """(h, w, 768) int8 from DINOv2; no channels for the ResNet."""
    motion: Array
    """(FLOWS, 4h, 4w, MOTION_PLANES) int8: row i is the motion to frames t - i - 1 and t + i + 1."""
    edges: Array
    """(8h, 8w, 2) uint8, of the image and of the flow; no channels without refinement."""


def prepare(
    image: np.ndarray,
    features: np.ndarray | None,
    before: Sequence[np.ndarray],
    after: Sequence[np.ndarray],
    edges: np.ndarray | None,
) -> Inputs[np.ndarray]:
    """``features`` are as stored, or None for the ResNet; ``edges`` are (2, H, W), or None if unused."""
    rows, columns = RESNET_GRID if features is None else features.shape[:2]

    def grid(times: int) -> tuple[int, int]:
        return rows * times, columns * times

    motion = [
        np.dstack([motion_channels(resize(residual(flow), grid(4))) for flow in pair])
        for pair in zip(before, after, strict=True)
    ]
    return Inputs(
        resize(image, grid(16 if features is None else 8)),
        np.empty((*grid(1), 0), np.int8) if features is None else features,
        quantised(np.stack(motion), MOTION_STEP),
        np.empty((*grid(8), 0), np.uint8) if edges is None else resize(np.dstack(list(edges)), grid(8)),
    )
