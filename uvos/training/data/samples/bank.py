"""Samples that stay on the device, stacked, so that a batch is drawn without a loop over them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from uvos.cues.camera import MOTION_CHANNELS
from uvos.nn import devices
from uvos.training.data.examples import Example
from uvos.training.workers import prepared

_LOADED_AT_ONCE = 32
_MISSING_CHANGE, _WRONG_CHANGE = 0.1, 0.02
"""Shares of the samples whose change map is dropped, or swapped for another's."""


def load_bank(
    arrays: Callable[[Example], Sequence[np.ndarray]],
    examples: Sequence[Example],
    finish: Callable[..., Sequence[Tensor]] = lambda *parts: parts,
) -> list[Tensor]:
    """Each of the ``arrays`` with a row for each example. ``finish`` alters batches of them on the device."""
    rows: Iterator[Sequence[np.ndarray]] = prepared(arrays, examples)
    columns: list[Tensor] = []
    for start in tqdm(range(0, len(examples), _LOADED_AT_ONCE), "reading", mininterval=5):
        fields = zip(*islice(rows, _LOADED_AT_ONCE), strict=True)
        parts = finish(*(devices.tensor(np.stack(field)) for field in fields))
        columns = columns or [part.new_empty(len(examples), *part.shape[1:]) for part in parts]
        for column, part in zip(columns, parts, strict=True):
            column[start : start + len(part)] = part
    return columns


def per_sample(flags: Tensor, like: Tensor) -> Tensor:
    """One value for each sample, shaped to broadcast."""
    return flags.view(-1, *[1] * (like.ndim - 1))


class Augmentation:
    """For each ``chosen`` row, a crop of ``size`` patches in ``grid``, perhaps mirrored, perhaps reversed."""

    def __init__(self, chosen: Tensor, grid: Sequence[int], size: Sequence[int]) -> None:
        self.chosen, self.grid, self.size = chosen, grid, size
        self.top, self.left = (
            (self.uniform(1) * (side - kept + 1)).long() for side, kept in zip(grid, size, strict=True)
        )
        self.mirrored, self.backwards = self.uniform(1) < 0.5, self.uniform(1) < 0.5

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(len(self.chosen), *shape, device=self.chosen.device)

    def crop(self, values: Tensor) -> Tensor:
        """From (N, H, W, ...) at any whole number of cells to a patch."""
        scale = values.shape[1] // self.grid[0]
        rows, columns = (torch.arange(kept * scale, device=self.chosen.device) for kept in self.size)
        rows = rows + self.top * scale
        columns = columns.flip(0).where(self.mirrored, columns) + self.left * scale
        return values[self.chosen[:, None, None], rows[:, :, None], columns[:, None]]

    def motion(self, values: Tensor) -> Tensor:
        """The last axis holds ``motion_channels``: of flows back, then of as many onward."""
        motion = self.crop(values)
        motion = motion.roll(motion.shape[-1] // 2, -1).where(per_sample(self.backwards, motion), motion)
        motion[..., ::MOTION_CHANNELS] *= per_sample(1 - 2 * self.mirrored.char(), motion)
        return motion

    def change(self, values: Tensor) -> Tensor:
        """Now and then missing, or another sample's, so that a network does not lean on it blindly."""
        change, draw = self.crop(values), self.uniform(1, 1, 1)
        return change.where(draw > _WRONG_CHANGE, change.roll(1, 0)) * (draw < 1 - _MISSING_CHANGE)

    def picture(self, values: Tensor) -> Tensor:
        """Recoloured too."""
        image = self.crop(values).take_along_dim(self.uniform(1, 1, 3).argsort(-1), -1)
        lit = image * (0.7 + 0.6 * self.uniform(1, 1, 1)) + 50 * (self.uniform(1, 1, 3) - 0.5)
        return lit.clamp(0, 255).byte()
