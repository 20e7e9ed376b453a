"""Pooling a network's logits of motion over time, between patches that look alike.

Flow fails now and then, but seldom on the same thing in every frame.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from uvos import devices
from uvos.cues.fields import shot_neighbours
from uvos.cues.patches import FEATURE_CHANNELS
from uvos.stage import Job

Answer = TypeVar("Answer")
_CELLS = 8
"""Logits to a patch, each way."""


class Patches(NamedTuple):
    """Of one frame, judged alone."""

    levels: Tensor
    """(h, w): each patch's mean logit of moving"""
    descriptors: Tensor
    """(h * w, C), unit length"""


def patches_of(moving: Tensor, features: Tensor) -> list[Patches]:
    """From (B, 8h, 8w) logits and the (B, h, w, 768) stored features."""
    descriptors = F.normalize(features.flatten(1, 2)[..., FEATURE_CHANNELS // 2 :].float(), dim=-1)
    return list(map(Patches, F.avg_pool2d(moving.clamp(-5, 5), _CELLS), descriptors.to(devices.precision())))


def correction(own: Patches, others: list[Patches]) -> Tensor:
    """(8h, 8w) to add to the logits: each patch takes the level of its matches, and keeps its own detail."""
    consensus = own.levels
    if others:
        opinions, trust = [], []
        for other in others:
            likeness = (own.descriptors @ other.descriptors.T).float()
            opinions.append((30 * likeness).softmax(1) @ other.levels.flatten())
            trust.append(5 * likeness.amax(1))
        consensus = (torch.stack(opinions) * torch.stack(trust).softmax(0)).sum(0).view_as(own.levels)
    return F.interpolate((consensus - own.levels)[None, None], scale_factor=_CELLS, mode="bilinear")[0, 0]


def pooled(
    job: Job, judge: Callable[[list[int]], Iterable[tuple[Answer, Patches]]], reach: int
) -> Iterator[tuple[int, Answer, Tensor]]:
    """Each frame, its answer, and the correction from frames 1, 2, 4 ... ``reach`` away in its shot."""
    stream = devices.batched(judge, job.around(reach))
    window: dict[int, tuple[Answer, Patches]] = {}
    for frame in job.progress():
        while min(frame + reach, job.length - 1) not in window:
            window.update([next(stream)])
        window.pop(frame - reach - 1, None)
        sides = (shot_neighbours(job, frame, step, reach) for step in (-1, 1))
        others = [window[other][1] for side in sides for other in side if abs(other - frame).bit_count() == 1]
        answer, own = window[frame]
        yield frame, answer, correction(own, others)
