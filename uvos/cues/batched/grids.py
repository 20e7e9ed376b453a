"""Resizing and warping (..., C, h, w) float32 tensors. A flow has x then y as its channels, in cells."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.io.frames import resize


@lru_cache(64)
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """(C, 1, 1). Each copy to a GPU waits for all that is queued there, so this one is made once."""
    return torch.tensor(values, dtype=torch.float32, device=device)[:, None, None]


@lru_cache(64)
def cell_grid(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """(2, h, w): each cell's own x and y."""
    y, x = (torch.arange(side, dtype=torch.float32, device=device) for side in shape)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


@lru_cache(64)
def _resampling(before: int, after: int, device: torch.device) -> Tensor:
    return torch.from_numpy(resize(np.eye(before, dtype=np.float32), (after, before))).to(device)


def resized(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    """As ``frames.resize``. PyTorch's own averaging takes whole cells only."""
    *leading, height, width = values.shape
    if (height, width) == shape:
        return values
    if shape[0] >= height:
        return F.interpolate(values.reshape(1, -1, height, width), shape, mode="bilinear").view(
            *leading, *shape
        )
    return (
        _resampling(height, shape[0], values.device) @ values @ _resampling(width, shape[1], values.device).T
    )


def resized_flow(flow: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The same motion on another grid, in that grid's cells."""
    height, width = flow.shape[-2:]
    return resized(flow, shape) * constant((shape[1] / width, shape[0] / height), flow.device)


def blurred(values: Tensor) -> Tensor:
    """The mean of each 3 x 3 cells."""
    padded = F.pad(values, (1, 1, 1, 1), "replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def sampled(values: Tensor, points: Tensor, shape: tuple[int, ...], mode: str = "bilinear") -> Tensor:
    """(B, C, H, W) at (B, 2, h, w) points, which are in cells of a grid of ``shape``. Its border goes on."""
    scale = constant((2 / shape[1], 2 / shape[0]), values.device)
    grid = torch.addcmul(scale / 2 - 1, points, scale).permute(0, 2, 3, 1)
    return F.grid_sample(values, grid, mode, "border", align_corners=False)


def pulled(values: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Bring ``values`` from the frames that ``flow`` points into onto its own grid. They may be finer."""
    shape = flow.shape[-2:]
    return sampled(values, cell_grid(shape, flow.device) + flow, shape, mode)


def chained(steps: Iterable[Tensor]) -> list[Tensor]:
    """Flows t to t+1, t+1 to t+2 ... become t to t+1, t to t+2 ..., all on the grid of t."""
    return list(accumulate(steps, lambda total, step: total + pulled(step, total)))
