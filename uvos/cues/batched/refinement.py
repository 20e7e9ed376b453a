"""Variational refinement of a flow (Brox et al. 2004), with the weights of OpenCV's DIS."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.batched.grids import cell_grid, pulled

_SMOOTHNESS, _BRIGHTNESS, _GRADIENT = 10, 2.5, 5
"""The weights of the energy's terms."""
_FLAT = 0.1**2
"""Added to each squared gradient, and to the system's diagonal."""
_ROUNDING = 0.01**2
"""Added under the square root of each penalty, so that it is smooth at 0 (Charbonnier)."""
_REWEIGHTINGS, _SWEEPS, _OVERRELAXATION = 5, 5, 1.6


def differences(values: Tensor) -> Tensor:
    """(B, C, h, w) to (B, 2, C, h, w): across two cells, along x and along y."""
    padded = F.pad(values, (1, 1, 1, 1), "replicate")
    return torch.stack(
        [padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]], 1
    )


def solver(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """For symmetric 2 x 2 matrices as (B, 3, h, w) xx, yy, xy: the inverse's diagonal and its corner."""
    xx, yy, xy = matrix.split(1, 1)
    determinant = torch.addcmul(xx * yy, xy, xy, value=-1).clamp(min=1e-3)
    return torch.cat([yy, xx], 1) / determinant, -xy / determinant


def _constraints(first: Tensor, second: Tensor, flow: Tensor) -> Tensor:
    """(B, 3, 3, h, w): that brightness and its two gradients stay, each as a dx + b dy + c = 0."""
    warped = pulled(second, flow)
    brightness = torch.cat([differences((first + warped) / 2)[:, :, 0], warped - first], 1)
    rows = torch.cat([brightness[:, None], differences(brightness)], 1)
    return rows * (rows[:, :, :2].square().sum(2, keepdim=True) + _FLAT).rsqrt()


def _neighbours(padded: Tensor) -> tuple[Tensor, ...]:
    """Right, below, left and above, as views."""
    return padded[..., 1:-1, 2:], padded[..., 2:, 1:-1], padded[..., 1:-1, :-2], padded[..., :-2, 1:-1]


def _couplings(flow: Tensor) -> tuple[Tensor, ...]:
    """(B, 1, h, w) for each of ``_neighbours``: how firmly it is tied to each cell."""
    right, below, *_ = _neighbours(F.pad(flow, (1, 1, 1, 1), "replicate"))
    roughness = ((right - flow).square() + (below - flow).square()).sum(1, keepdim=True)
    weight = _SMOOTHNESS * (roughness + _ROUNDING).rsqrt()
    across, down = F.pad(weight[..., :-1], (1, 1)), F.pad(weight[..., :-1, :], (0, 0, 1, 1))
    return across[..., 1:], down[..., 1:, :], across[..., :-1], down[..., :-1, :]


def refined(first: Tensor, second: Tensor, flow: Tensor) -> Tensor:
    """The (B, 2, h, w) ``flow`` between (B, 1, h, w) pictures, by red-black over-relaxation."""
    a, b, c = _constraints(first, second, flow).unbind(2)
    products = torch.stack([a * a, b * b, a * b, a * c, b * c], 2)
    red = cell_grid(flow.shape[-2:], flow.device).sum(0) % 2
    colours = _OVERRELAXATION * (1 - red), _OVERRELAXATION * red
    padded = F.pad(torch.zeros_like(flow), (1, 1, 1, 1))
    change, changes_beside = padded[..., 1:-1, 1:-1], _neighbours(padded)
    steps = [beside - flow for beside in _neighbours(F.pad(flow, (1, 1, 1, 1)))]

    for _ in range(_REWEIGHTINGS):
        errors = c.addcmul(a, change[:, :1]).addcmul_(b, change[:, 1:]).square_()
        brightness = _BRIGHTNESS * (errors[:, :1] + _ROUNDING).rsqrt()
        gradient = _GRADIENT * (errors[:, 1:2] + errors[:, 2:] + _ROUNDING).rsqrt()
        system = (products[:, 0] * brightness).addcmul_(products[:, 1] + products[:, 2], gradient)
        couplings = _couplings(flow + change)
        system[:, :2] += sum(couplings, _FLAT)
        diagonal, corner = solver(system[:, :3])
        fixed = _plus_products(-system[:, 3:], couplings, steps)
        for colour in colours * _SWEEPS:
            force = _plus_products(fixed, couplings, changes_beside)
            change.lerp_((force * diagonal).addcmul_(force.flip(1), corner), colour)
    return flow + change


def _plus_products(start: Tensor, weights: Sequence[Tensor], values: Sequence[Tensor]) -> Tensor:
    for weight, value in zip(weights, values, strict=True):
        start = start.addcmul(weight, value)
    return start
