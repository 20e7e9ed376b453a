"""``cues.camera`` for a batch of flows, with no step that waits for a GPU's answer."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from uvos.cues.batched.grids import cell_grid, constant, resized
from uvos.cues.camera import HYPOTHESES, NOISE, sample_cells, tolerance

_RIDGE = 1e-6
"""Keeps the fit solvable where four points lie in a line. Such a hypothesis finds few inliers."""


def _centred(points: Tensor, shape: tuple[int, ...]) -> Tensor:
    """From (2, ..., ...) cells to x, y and 1, none of them above 1, so that float32 is enough."""
    unit = max(shape) / 2
    points = (points - constant((shape[1] / 2, shape[0] / 2), points.device)) / unit
    return torch.cat([points, torch.ones_like(points[:1])]).flatten(1)


@lru_cache(8)
def _lattice(shape: tuple[int, ...], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The (N,) indices of the sampled cells, their (3, N) places, and (K, N) random choices of four."""
    cells = np.ravel_multi_index(sample_cells(shape), shape)
    fours = np.random.default_rng(0).random((HYPOTHESES, len(cells))).argsort() < 4
    indices = torch.from_numpy(cells).to(device)
    places = _centred(cell_grid(shape, device), shape)[:, indices]
    return indices, places, torch.from_numpy(fours).float().to(device)


def _fitted(places: Tensor, vectors: Tensor, weights: Tensor) -> Tensor:
    """(B, K, 3, 3) homographies less the identity, by least squares on (B, 2, N) vectors for K weightings."""
    both_axes = torch.block_diag(places, places).unflatten(1, (2, -1)).expand(len(vectors), -1, -1, -1)
    tilt = -places[:2, None] * (places[:2] + vectors)[:, None]
    equations = torch.cat([both_axes, tilt, vectors[:, None]], 1)
    products = (equations[:, :8, None] * equations[:, None]).sum(3).flatten(1, 2)
    normal = (weights @ products.mT).unflatten(2, (8, 9))
    ridge = _RIDGE * torch.eye(8, device=normal.device)
    solution, _ = torch.linalg.solve_ex(normal[..., :8] + ridge, normal[..., 8])
    return torch.nn.functional.pad(solution, (0, 1)).unflatten(2, (3, 3))


def _displacements(homographies: Tensor, places: Tensor) -> Tensor:
    """(..., 2, N), from homographies less the identity."""
    shift, depth = (homographies @ places).split(2, -2)
    return (shift - depth * places[:2]) / (1 + depth)


def _lengths(vectors: Tensor, axis: int) -> Tensor:
    return vectors.square().sum(axis, keepdim=True).sqrt()


def residual(flows: Tensor, shape: tuple[int, int]) -> Tensor:
    """(B, 2, h, w) flows less the camera's share, by RANSAC: resized to ``shape``, but not rescaled."""
    own_shape = flows.shape[-2:]
    unit, (indices, places, fours) = max(own_shape) / 2, _lattice(own_shape, flows.device)
    vectors = flows.flatten(2)[..., indices]
    scatter = _lengths(vectors - vectors.median(2, keepdim=True).values, 1).median(2, keepdim=True).values
    guesses = unit * _displacements(_fitted(places, vectors / unit, fours), places)
    inliers = (_lengths(guesses - vectors[:, None], 2)[:, :, 0] < tolerance(scatter)).float()
    best = inliers.take_along_dim(inliers.sum(2, keepdim=True).argmax(1, keepdim=True), 1)
    cells = _centred(resized(cell_grid(own_shape, flows.device), shape), own_shape)
    camera = unit * _displacements(_fitted(places, vectors / unit, best)[:, 0], cells)
    return resized(flows, shape) - camera.unflatten(2, shape)


def motion_channels(own_motion: Tensor) -> Tensor:
    """(B, 2, h, w) residuals to (B, 4, h, w): x, y and speed against the fastest; log speed."""
    speed = _lengths(own_motion, 1)
    scale = speed[..., ::3, ::3].flatten(1).quantile(0.98, 1).clamp(min=NOISE)[:, None, None, None]
    relative = (torch.cat([own_motion, speed], 1) * (1.5 / scale)).tanh()
    return torch.cat([relative, (speed / NOISE).log1p().clamp(max=6) / 3], 1)
