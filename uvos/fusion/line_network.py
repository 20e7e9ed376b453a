"""The line network: which pixels show a rope, pole or other thin part that an object's mask lacks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.cues.regions import distance_to
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.nn.layers import convolution
from uvos.nn.quantisation import quantised

CELL = 4
"""Pixels to a cell of the context."""
MULTIPLE = 16
"""The sides of a picture must be multiples of this."""
RIM = 2
"""Pixels around the mask, about which the network is taught nothing."""


class Inputs(NamedTuple):
    """A picture of H x W as int8, channels last."""

    detail: np.ndarray
    """(H, W, 10): the picture and six views of its neighbours, all less their blur; the mask."""
    context: np.ndarray
    """(H/4, W/4, 6): the picture, and its ``bearings``."""


def bearings(mask: np.ndarray) -> np.ndarray:
    """(H/4, W/4, 3) int8: how far each cell is from the mask, and the slope of a line that leads there."""
    cells = resize(mask.view(np.uint8) * np.uint8(255), (mask.shape[0] // CELL, mask.shape[1] // CELL))
    distance = distance_to(cells > 0).clip(max=250)
    down, across = np.gradient(cv2.blur(distance, (7, 7)))
    # With the angle doubled, a line has the same slope from either end.
    return quantised(np.dstack([np.log1p(distance) / 2 - 1, across**2 - down**2, 2 * across * down]), 1 / 64)


def prepare(image: np.ndarray, views: Sequence[np.ndarray], mask: np.ndarray, guide: np.ndarray) -> Inputs:
    """``views`` are three of each of two grey neighbours. ``guide`` has the picture's ``bearings``."""
    layers = cv2.merge([image, *views, np.zeros_like(views[0])])
    detail = cv2.subtract(layers, cv2.blur(layers, (9, 9)), dtype=cv2.CV_8S)
    detail[..., -1] = mask * np.int8(32)
    colours = (resize(image, guide.shape) ^ 128).view(np.int8)
    return Inputs(detail, np.dstack([colours, guide]))


class LineNetwork(nn.Module):
    """A U-Net."""

    def __init__(self, widths: Sequence[int] = (32, 64, 80, 112)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = convolution(10, widths[0], size=4, stride=2)
        self.context = nn.Conv2d(6, widths[1], 1)
        self.halve = nn.ModuleList(convolution(fine, coarse, stride=2) for fine, coarse in steps)
        self.down = nn.ModuleList(convolution(width, width) for width in widths[1:])
        self.bottom = convolution(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(convolution(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4, 1)

    def forward(self, detail: Tensor, context: Tensor) -> Tensor:
        """From the fields of ``Inputs``, batched, to (B, H, W) logits."""
        detail, context = (part.permute(0, 3, 1, 2).to(devices.precision()) for part in (detail, context))
        levels = [self.stem(detail / (detail.abs() / 2 + 8))]  # Faint lines count nearly as bold ones do.
        for depth, (halve, down) in enumerate(zip(self.halve, self.down, strict=True)):
            halved = halve(levels[-1])
            levels.append(down(halved if depth else halved + self.context(context / 64)))
        deepest = levels.pop()
        merged = deepest + self.bottom(deepest)
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            merged = up(levels.pop() + F.interpolate(narrow(merged), scale_factor=2.0))
        return 2 * F.pixel_shuffle(self.head(merged), 2)[:, 0].float() - 5  # Few pixels are lines.
