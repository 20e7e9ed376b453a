"""Pooling a network's logits of motion over time, between patches that look alike.

Flow fails now and then, but seldom on the same thing in every frame.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.fields import shot_neighbours
from uvos.cues.patches import FEATURE_CHANNELS
from uvos.cues.window import sliding
from uvos.nn import devices
from uvos.stage import Job

_CELLS = 8
"""Logits to a patch, each way."""
_SHARPNESS = 30
"""Of the softmax over cosines that finds a patch's matches."""


class Patches(NamedTuple):
    """Of one frame, judged alone."""

    levels: Tensor
    """(h, w): each patch's mean logit of moving"""
    descriptors: Tensor
    """(h * w, C), of such length that their products are cosines times ``_SHARPNESS``"""


class Vote(NamedTuple):
    """For each patch, the mean logit of its matches in another frame. Both are (h * w,)."""

    levels: Tensor
    likeness: Tensor
    """The cosine to the best match."""


def patches_of(moving: Tensor, features: Tensor) -> list[Patches]:
    """From (B, 8h, 8w) logits and the (B, h, w, 768) stored features."""
    descriptors = F.normalize(features.flatten(1, 2)[..., FEATURE_CHANNELS // 2 :].float(), dim=-1)
    scaled = (descriptors * _SHARPNESS**0.5).to(devices.precision())
    return list(map(Patches, F.avg_pool2d(moving.clamp(-5, 5), _CELLS), scaled, strict=False))


def exchange(first: Patches, second: Patches) -> tuple[Vote, Vote]:
    """The second frame's vote on the first, and the first's on the second, from one table of matches."""
    matches = (first.descriptors @ second.descriptors.T).exp_()

    def vote(weights: Tensor, voter: Patches) -> Vote:
        levels = voter.levels.flatten().to(weights.dtype)
        sums, totals = (torch.stack([levels, torch.ones_like(levels)]) @ weights).float()
        return Vote(sums / totals, weights.amax(0).float().log() / _SHARPNESS)

    return vote(matches.T, second), vote(matches, first)


def correction(own: Patches, votes: list[Vote]) -> Tensor:
    """(8h, 8w) to add to the logits: each patch takes the level of its matches, and keeps its own detail."""
    consensus = own.levels
    if votes:
        levels, likeness = map(torch.stack, zip(*votes, strict=True))
        consensus = (levels * (5 * likeness).softmax(0)).sum(0).view_as(own.levels)
    return F.interpolate((consensus - own.levels)[None, None], scale_factor=_CELLS, mode="bilinear")[0, 0]


def pooled[Answer](
    job: Job, judge: Callable[[list[int]], Iterable[tuple[Answer, Patches]]], reach: int
) -> Iterator[tuple[int, Answer, Tensor]]:
    """Each frame, its answer, and the correction from frames 1, 2, 4 ... ``reach`` away in its shot."""
    pending: dict[tuple[int, int], Vote] = {}

    def vote(of: int, by: int) -> Vote:
        if (of, by) not in pending:
            first, second = sorted((of, by))
            pending[first, second], pending[second, first] = exchange(window[first][1], window[second][1])
        return pending.pop((of, by))

    for frame, window in sliding(job, judge, reach):
        sides = (shot_neighbours(job, frame, step, reach) for step in (-1, 1))
        others = [other for side in sides for other in side if abs(other - frame).bit_count() == 1]
        answer, own = window[frame]
        yield frame, answer, correction(own, [vote(frame, other) for other in others])
