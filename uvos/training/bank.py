"""The motion network's examples, held on the device and varied anew for every batch.

Features are computed after the variation. Cached ones would let the network learn each picture by heart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from uvos import devices
from uvos.cues.features import PATCH, Backbone, normalise
from uvos.cues.settings import FeatureSettings
from uvos.fusion.network import MotionNetwork, Outputs, prepare
from uvos.io.frames import resize, resize_labels
from uvos.training.examples import Example, prepared

LABELS = 32
"""More than any example has."""
_CROP = (20, 34)
"""In patches."""


@dataclass(frozen=True)
class Batch:
    """Channels come last, and the patch grid is h x w."""

    picture: Tensor
    """(B, 14h, 14w, 3) from 0 to 255"""
    motion: Tensor
    """(B, 4h, 4w, 16), as ``Inputs`` has it"""
    instances: Tensor
    """(B, 8h, 8w) once varied"""
    movers: Tensor
    """(B, ``LABELS``), as ``Motion`` has it"""

    def __getitem__(self, rows: Tensor | slice) -> "Batch":
        return Batch(*(part[rows] for part in vars(self).values()))


def _arrays(example: Example) -> tuple[np.ndarray, ...]:
    image, motion = example.image(), example.motion()
    inputs = prepare(image, example.features(), motion.before, motion.after)
    shape = tuple(PATCH * side for side in inputs.features.shape[:2])
    movers = np.pad(motion.movers, (0, LABELS - len(motion.movers)))
    return resize(image, shape), inputs.motion, resize_labels(example.instances(), shape), movers


def load_bank(examples: Sequence[Example]) -> Batch:
    """0.9 MB for each example."""
    parts = [devices.tensor(part) for part in _arrays(examples[0])]
    parts = [part.new_empty((len(examples), *part.shape)) for part in parts]
    for row, arrays in enumerate(tqdm(prepared(_arrays, examples), "reading", len(examples), mininterval=5)):
        for part, values in zip(parts, arrays, strict=True):
            part[row] = torch.from_numpy(values)
    return Batch(*parts)


def _recoloured(picture: Tensor) -> Tensor:
    def noise(*shape: int) -> Tensor:
        return torch.randn(len(picture), 1, 1, *shape, device=picture.device)

    grey = picture.mean(-1, keepdim=True)
    hues = (picture - grey) + 0.3 * noise(1) * (picture.roll(1, -1) - picture.roll(2, -1))
    lit = (grey - 110) * (0.2 * noise(1)).exp() + 110 + 18 * noise(1) + 5 * noise(3)
    return (lit + hues * (1 + 0.4 * noise(1)).clamp(min=0)).clamp(0, 255)


def varied(batch: Batch) -> Batch:
    """Zoomed, cropped and recoloured; mirrored and played backwards, each half the time."""
    size, device = len(batch.picture), batch.picture.device
    zoom, stretch, left, top, mirror, reverse = torch.rand(6, size, device=device)
    rows, columns = (side // PATCH for side in batch.picture.shape[1:3])
    scale = 1.1 * 0.62**zoom
    height = (_CROP[0] / rows * scale).clamp(max=1)
    width = (_CROP[1] / columns * scale * 1.15 ** (2 * stretch - 1)).clamp(max=1)
    sign, zero = torch.where(mirror < 0.5, -1.0, 1.0), torch.zeros_like(zoom)
    window = [width * sign, zero, (2 * left - 1) * (1 - width), zero, height, (2 * top - 1) * (1 - height)]

    def crop(values: Tensor, cells: int, mode: str = "bilinear") -> Tensor:
        shape = [size, 1, _CROP[0] * cells, _CROP[1] * cells]
        with devices.full_precision():
            grid = F.affine_grid(torch.stack(window, 1).view(-1, 2, 3), shape, align_corners=False)
            return F.grid_sample(values.permute(0, 3, 1, 2).float(), grid, mode, "border", False).permute(
                0, 2, 3, 1
            )

    motion = crop(batch.motion, 4)
    motion[..., ::4] *= sign.view(-1, 1, 1, 1)
    motion = torch.where(reverse.view(-1, 1, 1, 1) < 0.5, motion.roll(8, -1), motion)
    instances = crop(batch.instances[..., None], 8, "nearest")[..., 0].long()
    return Batch(_recoloured(crop(batch.picture, PATCH)), motion, instances, batch.movers)


class Judge:
    """The frozen backbone and a motion network, as one function of a batch."""

    def __init__(self, network: MotionNetwork) -> None:
        self.network, self.backbone = network, Backbone(FeatureSettings())

    def __call__(self, batch: Batch) -> Outputs:
        with torch.no_grad():
            features = self.backbone.features(normalise(batch.picture))
            shape = [8 * side for side in features.shape[1:3]]
            image = F.interpolate(
                batch.picture.permute(0, 3, 1, 2).float(), shape, mode="bilinear", antialias=True
            )
        return self.network.on_tensors(features, batch.motion, image.permute(0, 2, 3, 1).contiguous())
