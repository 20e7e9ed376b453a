"""Carrying SAM's masks from the key frames on either side to a frame between."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.batched.grids import blurred, pulled, resized, resized_flow
from uvos.fusion.key_frames import Matcher
from uvos.nn import devices

_LEAST_AGREEMENT = 0.9
"""The overlap (J) of an object's masks as carried from either side."""
_MOST_DRIFT = 0.04
"""How much less, in J, a carried mask may overlap its rough mask than those of the key frames do."""


def _overlaps(first: Tensor, second: Tensor, count: int) -> Tensor:
    """(B, count): J for each label, between two (B, 1, h, w) pictures of them."""
    first, second = first.flatten(1), second.flatten(1)
    ones, none = torch.ones_like(first), first.new_zeros(len(first), count)
    common = none.scatter_add(1, first.long(), (first == second).float())
    areas = none.scatter_add(1, first.long(), ones).scatter_add_(1, second.long(), ones)
    return common / (areas - common).clamp(min=1)


def _pictures(labels: Iterable[np.ndarray]) -> Tensor:
    return devices.tensor(np.stack(list(labels)))[:, None].float()


def _mounted(labels: np.ndarray, riders: np.ndarray) -> np.ndarray:
    for mount, rider in riders:
        labels = np.where(labels == rider, mount, labels)
    return labels


def _carried(labels: Tensor, flows: Tensor, advantage: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From the key frame before, from the one after, and from whichever has the ``advantage`` there."""
    before, after = pulled(labels, flows, "nearest")
    return before, after, torch.where(advantage > 0, before, after)


def carry_masks(
    matcher: Matcher,
    rough: Callable[[int], np.ndarray],
    riders: Callable[[int], np.ndarray],
    frame: int,
    keys: Mapping[int, np.ndarray],
) -> np.ndarray | None:
    """Each pixel's label is from the key frame that matches it better. None if any object's is in doubt.

    ``rough`` gives a frame's labels as the motion network has them, on the matcher's grid. There a rider
    is part of the mount, and is judged with it: ``riders`` gives a frame's rows of their two ids.
    """
    own, shape = rough(frame), next(iter(keys.values())).shape
    ids = np.unique(own[own > 0])
    if not len(ids):
        return np.zeros(shape, np.uint16)
    flows, errors = matcher(frame, keys)
    advantage = blurred(errors[1] - errors[0])
    wholes = [_mounted(labels, riders(key)) for key, labels in keys.items()]
    sharp, roughs = _pictures(wholes), _pictures(map(rough, [*keys, frame]))

    before, after, chosen = _carried(sharp, flows, advantage)
    outlined = torch.stack([*F.interpolate(sharp, own.shape, mode="nearest-exact"), chosen, before])
    count = 1 + max(int(each.max()) for each in (own, *keys.values(), *map(rough, keys)))
    *usual, now, agreement = devices.array(_overlaps(outlined, torch.cat([roughs, after[None]]), count))[
        :, ids
    ]
    if agreement.min() < _LEAST_AGREEMENT or (np.mean(usual, 0) - now).max() > _MOST_DRIFT:
        return None
    if len(riders(frame)):
        sharp = _pictures(keys.values())
    *_, [chosen] = _carried(sharp, resized_flow(flows, shape), resized(advantage, shape))
    labels = devices.array(chosen.to(torch.uint16))
    return labels * np.isin(_mounted(labels, riders(frame)), ids)
