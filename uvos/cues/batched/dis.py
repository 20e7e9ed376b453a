"""Dense inverse search (Kroeger et al. 2016), close enough to OpenCV's for networks trained on that.

OpenCV passes each patch's flow on to the next in turn. Here all patches try their neighbours' at once.
"""

from collections.abc import Sequence
from math import log2

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.batched.grids import cell_grid, resized, resized_flow, sampled
from uvos.cues.batched.refinement import differences, refined, solver
from uvos.cues.dis import SMALLEST_SIDE
from uvos.nn import devices

_PATCH, _STRIDE = 8, 4
_JUMPS = (4, 2, 1)
"""In each round, how many patches away the neighbours are whose flows are tried."""
_DESCENTS, _STEP = 2, 0.4
"""Steps of descent in each round, and their length as a share of a Gauss-Newton step."""


def _sobel(pictures: Tensor) -> Tensor:
    """(B, 1, h, w) to (B, 2, h, w) grey levels a pixel."""
    along_x, along_y = F.pad(differences(pictures)[:, :, 0], (1, 1, 1, 1), "replicate").unbind(1)
    x = along_x[:, :-2, 1:-1] + 2 * along_x[:, 1:-1, 1:-1] + along_x[:, 2:, 1:-1]
    y = along_y[:, 1:-1, :-2] + 2 * along_y[:, 1:-1, 1:-1] + along_y[:, 1:-1, 2:]
    return torch.stack([x, y], 1) / 8


def _patches(values: Tensor) -> Tensor:
    """(B, C, h, w) to (B, C, rows, columns, pixels)."""
    return values.unfold(2, _PATCH, _STRIDE).unfold(3, _PATCH, _STRIDE).flatten(4)


class _Search:
    """One level of the pyramid. Its flows are (B, 2, rows, columns), one for each patch."""

    def __init__(self, first: Tensor, second: Tensor) -> None:
        self.second, self.templates = second, _patches(first)
        self.pixels = _patches(cell_grid(first.shape[-2:], first.device)[None])
        gradients = _patches(_sobel(first))
        self.diagonal, self.corner = solver(
            torch.cat([gradients.square().sum(-1), (gradients[:, :1] * gradients[:, 1:]).sum(-1)], 1)
        )
        self.gradients = gradients

    def errors(self, flow: Tensor) -> Tensor:
        """(B, 1, rows, columns, pixels) grey levels."""
        points = (self.pixels + flow[..., None]).flatten(3)
        return (
            sampled(self.second, points, self.second.shape[-2:]).view_as(self.templates).sub_(self.templates)
        )

    def centred_errors(self, flow: Tensor) -> Tensor:
        """Less each patch's mean, so that a change of exposure does not count."""
        errors = self.errors(flow)
        return errors.sub_(errors.mean(-1, keepdim=True))

    def cost(self, flow: Tensor) -> Tensor:
        return torch.linalg.vector_norm(self.centred_errors(flow), dim=-1)

    def propagated(self, flow: Tensor, jump: int) -> Tensor:
        least, (rows, columns) = self.cost(flow), flow.shape[-2:]
        for top, left in ((jump, 0), (0, jump), (jump, 2 * jump), (2 * jump, jump)):
            beside = F.pad(flow, (jump,) * 4, "replicate")[..., top : top + rows, left : left + columns]
            cost = self.cost(beside)
            flow, least = torch.where(cost < least, beside, flow), torch.minimum(cost, least)
        return flow

    def descended(self, start: Tensor) -> Tensor:
        flow, least, going = start, torch.inf, True
        for _ in range(_DESCENTS):
            errors = self.centred_errors(flow)
            cost, force = torch.linalg.vector_norm(errors, dim=-1), (errors * self.gradients).sum(-1)
            flow = flow - _STEP * going * (force * self.diagonal).addcmul_(force.flip(1), self.corner)
            going, least = going & (cost < least), cost
        return torch.where((flow - start).square().sum(1, keepdim=True) <= _PATCH**2, flow, start)

    def densified(self, flow: Tensor) -> Tensor:
        """Each pixel gets the mean flow of its patches, weighted by how well they explain it."""
        weights = 1 / self.errors(flow).abs_().clamp_(min=1)
        votes = torch.cat([flow[..., None] * weights, weights], 1).permute(0, 1, 4, 2, 3)
        height, width = ((count - 1) * _STRIDE + _PATCH for count in flow.shape[-2:])
        sums = F.fold(votes.flatten(3).flatten(1, 2), (height, width), _PATCH, stride=_STRIDE)
        missing = 0, self.second.shape[-1] - width, 0, self.second.shape[-2] - height
        return F.pad(sums[:, :2] / sums[:, 2:], missing, "replicate")


def _level(first: Tensor, second: Tensor, guess: Tensor) -> Tensor:
    search, middle = _Search(first, second), slice(_PATCH // 2, 1 - _PATCH // 2, _STRIDE)
    flow = guess[..., middle, middle]
    for jump in _JUMPS:
        flow = search.descended(search.propagated(flow, jump))
    return refined(first, second, search.densified(flow))


def dense_inverse_search(first: Tensor, second: Tensor) -> Tensor:
    """The (B, 2, h, w) flow between (B, 1, h, w) pictures, in grey levels."""
    shape = first.shape[-2:]
    height, width = (max(side, SMALLEST_SIDE) for side in shape)
    halvings = min(round(log2(max(height, width) / (4 * _PATCH))), int(log2(min(height, width) / _PATCH)))
    pyramid = []
    for level in range(halvings + 1):
        first, second = (resized(each, (height >> level, width >> level)).round() for each in (first, second))
        pyramid.append((first, second))
    flow = torch.zeros_like(first).expand(-1, 2, -1, -1)
    for first, second in reversed(pyramid):
        flow = _level(first, second, 2 * resized(flow, first.shape[-2:]))
    return resized_flow(flow, shape)


def both_ways(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(B, 2, h, w, 2): for each pair of grey pictures, the flow from the first and the flow back."""
    pictures = devices.tensor(np.array(pairs)).float()
    flows = dense_inverse_search(*(each.flatten(0, 1)[:, None] for each in (pictures, pictures.flip(1))))
    return devices.array(flows.unflatten(0, (-1, 2)).movedim(2, -1).contiguous())
