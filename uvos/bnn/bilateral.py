"""The bilateral network (equations 1 to 5): splat, four 1-D filters, slice."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor

from uvos import weights
from uvos.cues.fields import pixel_grid
from uvos.errors import UserError
from uvos.nn import devices

GRID = {"dx": 40, "dy": 40, "x": 18, "y": 18}
TAPS = {"dx": 21, "dy": 21, "x": 37, "y": 37}
_INITIAL_SIGMA = 3
"""Of the Gaussian along the flow axes, in vertices."""
_LEAST_VOTES = 1e-3
"""Keeps the share finite where nothing nearby votes."""


def initial_filters() -> dict[str, np.ndarray]:
    """A Gaussian along the flow axes and a box along the image's: already a rough model of the background."""
    gaussian = np.exp(
        -0.5 * ((np.arange(TAPS["dx"], dtype=np.float32) - TAPS["dx"] // 2) / _INITIAL_SIGMA) ** 2
    )
    box = np.ones(TAPS["x"], np.float32)
    filters = {"dx": gaussian, "dy": gaussian, "x": box, "y": box}
    return {axis: taps / taps.sum() for axis, taps in filters.items()}


def load_filters(path: Path) -> dict[str, Tensor]:
    weights.record(path)  # Names the file if it is no safetensors at all.
    filters = load_file(path)
    if {axis: taps.shape for axis, taps in filters.items()} != {axis: (n,) for axis, n in TAPS.items()}:
        raise UserError(f"{path}: not weights for the bilateral network, whose filters are {TAPS}")
    return {axis: devices.tensor(taps) for axis, taps in filters.items()}


def vertices(motion: np.ndarray, least_span: float) -> np.ndarray:
    """(h, w, 2) motion to (h, w): the flat index of the grid vertex nearest to each pixel's (dx, dy, x, y).

    Each flow axis spans the frame's own motion, but no less than ``least_span``: on a still scene the grid
    would otherwise resolve nothing but the flow's noise.
    """
    planes = [*motion.transpose(2, 0, 1), *pixel_grid(motion.shape).transpose(2, 0, 1)]
    indices = []
    for plane, size, least in zip(planes, GRID.values(), (least_span, least_span, 1, 1), strict=True):
        low, high = plane.min(), plane.max()
        centred = (plane - (low + high) / 2) / max(high - low, least)
        indices.append(np.rint((centred + 0.5) * (size - 1)).astype(np.intp))
    return np.ravel_multi_index(indices, tuple(GRID.values()))


def _splat(vertices: Tensor, votes: Tensor) -> Tensor:
    """Equation 1 with nearest-neighbour weights: (B, N) to (B, vertices of the grid).

    A GPU adds the votes in any order. In double precision that does not show.
    """
    votes = votes.to(devices.widest_precision())
    return votes.new_zeros(len(votes), math.prod(GRID.values())).scatter_add_(1, vertices, votes).float()


def _convolve(grids: Tensor, filters: Mapping[str, Tensor], axes: Iterable[str]) -> Tensor:
    """Equation 2 with zero padding, to (B, flow vertices, image vertices). Taps count by their size."""
    for axis in axes:
        size = GRID[axis]
        taps = torch.nn.functional.pad(filters[axis].abs(), [size - 1 - TAPS[axis] // 2] * 2)
        band = taps.unfold(0, size, 1).flip(0).expand(len(grids), -1, -1)
        grids = grids.view(len(grids), size, -1).mT.bmm(band)  # Filters the first axis and makes it the last.
    return grids.view(len(grids), -1, GRID["x"] * GRID["y"])


def background_probability(vertices: Tensor, votes: Tensor, filters: Mapping[str, Tensor]) -> Tensor:
    """Equations 1 to 5: each pixel's vertex and vote to its probability, all (B, N).

    The slice of equation 3 reads the nearest vertex. Equation 5 is a tanh, and nothing here is negative.
    Filtered votes are in per cent of the votes nearby, whatever their motion. As a plain count they would be
    low inside any large object, moving or not, where nothing votes.
    """
    grids = _splat(vertices, votes)
    places = GRID["x"] * GRID["y"]
    alike = _convolve(grids, filters, GRID).flatten(1).gather(1, vertices)
    nearby = _convolve(grids.view(len(grids), -1, places).sum(1), filters, ("x", "y")).flatten(1)
    return (100 * alike.float() / (nearby.gather(1, vertices % places) + _LEAST_VOTES)).tanh()
