"""What the outliner learns from: a crop around one object of an example, with a flawed rough mask."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from uvos.cues.fields import pull
from uvos.cues.regions import spread
from uvos.fusion.crops import ABSENT, REACH, Box, prompt, square
from uvos.fusion.evidence import LOGIT_STEP
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.compositing import blend
from uvos.training.data.examples import Example
from uvos.training.data.samples import occluders

SIDE = 448
_SMALLEST = 50
"""Pixels at half size. A smaller object has no outline worth learning."""
_OCCLUDED_SHARE = 0.2
"""Of the samples. Few labels in the datasets follow an occluder's gaps."""


class Batch(NamedTuple):
    """Crops of side S, each around one object. Tensors pass between processes without a copy."""

    crops: Tensor
    hints: Tensor
    boxes: Tensor
    truth: Tensor
    """(B, S, S) coverage, out of 255"""


def _rough(logits: np.ndarray, truth: np.ndarray, others: np.ndarray) -> np.ndarray:
    """An object's share of the logits. What the network wrongly joins to it stays, as it would in use."""
    owners = resize_labels(np.where(truth, 1, 2 * others).astype(np.uint8), logits.shape)
    _, blobs = cv2.connectedComponents(((logits > 0) & (owners != 2)).view(np.uint8))
    joined = np.isin(blobs, blobs[owners == 1]) & (blobs > 0)
    # What it misses altogether still gets a track, from other frames.
    owners = np.where(joined if joined.any() else owners == 1, 1, 2 * ((owners == 2) & (logits > 0)))
    claimed = resize_labels(spread(owners[::2, ::2].astype(np.uint8), REACH), logits.shape) == 1
    return np.where(claimed, logits, np.float32(ABSENT))


def _perturbed(rough: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The motion network has seen these examples; on new footage its outlines wander and it drops parts."""

    def noise(cells: int, channels: int = 1) -> np.ndarray:
        coarse = random.standard_normal((cells, cells, channels), np.float32)
        return cv2.resize(coarse, rough.shape, interpolation=cv2.INTER_CUBIC)

    severity = random.random()
    blurred = cv2.GaussianBlur(rough, (0, 0), 0.2 + 1.5 * severity)
    moved = pull(blurred, noise(10, 2) * 1.5 * severity)
    return moved * (1 - 0.4 * severity) + severity * (1.5 * noise(5) + noise(12)) * (moved > ABSENT + 1)


def _choose_object(
    example: Example, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, bool] | None:
    """Its mask, the mask of all objects like it, and whether it moves. A rider may come with the mount."""
    instances, movers = example.instances(), example.movers()
    visible = np.flatnonzero(np.bincount(instances[::2, ::2].ravel())[1:] > _SMALLEST) + 1
    if not len(visible):
        return None
    label = random.choice(moving if len(moving := visible[movers[visible] > 0]) else visible)
    if not movers[label]:
        return instances == label, instances > 0, False
    groups = movers.take(instances)
    return groups == movers[label] if random.random() < 0.4 else instances == label, groups > 0, True


def _occluded(
    image: np.ndarray, truth: np.ndarray, rough: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Now and then behind something too fine for the rough mask to do more than fade."""
    if random.random() > _OCCLUDED_SHARE:
        return image, truth, rough
    front = (occluders.foliage if random.random() < 0.55 else occluders.bars)(image, truth, random)
    faded = rough - cv2.blur(front.alpha, (21, 21)) * random.uniform(0.5, 1.5) * (rough + 2).clip(0)
    image = blend(image, front.image, front.alpha)
    return image, truth & (front.alpha < 0.5), faded


def _closer(window: Box, truth: np.ndarray, random: np.random.Generator) -> Box:
    """A part of ``window`` on the object, which at ``SIDE`` is magnified as the whole is in use."""
    sides = (np.array(window.shape[::-1]) / random.uniform(1.4, 2)).astype(int)
    centre = random.choice(np.argwhere(truth))[::-1]
    corner = (centre - sides // 2).clip(window[:2], window[2:] - sides)
    return Box(*corner.tolist(), *(corner + sides).tolist())


def sample(example: Example, logits: np.ndarray, random: np.random.Generator) -> list[np.ndarray] | None:
    if not (chosen := _choose_object(example, random)):
        return None
    truth, others, moves = chosen
    rough = resize(_rough(logits[0 if moves else 1] * np.float32(LOGIT_STEP), truth, others), truth.shape)
    box = Box.around(truth if random.random() < 0.3 or rough.max() <= 0 else rough > 0)
    # Sometimes the window is far too large, as it is when objects share it.
    slack = (
        random.uniform(-0.03, 0.7 if random.random() < 0.25 else 0.08, 4) * max(box.shape) * (-1, -1, 1, 1)
    )
    window = Box(*(box + slack).astype(int).tolist()).with_margin(truth.shape)
    if example.source == "davis" and random.random() < 0.6:  # The photographs are enlarged already.
        window = _closer(window, truth, random)
    image, truth, rough = _occluded(example.image(), truth, rough, random)
    mirror = np.s_[:, :: random.choice([-1, 1])]
    crop, rough, cover = (each[window.slices][mirror] for each in (image, rough, truth * np.uint8(255)))
    crop = cv2.convertScaleAbs(square(crop, SIDE), alpha=random.uniform(0.75, 1.15))
    return [crop, *prompt(_perturbed(square(rough, SIDE // 4), random), SIDE), square(cover, SIDE)]


def stacked(samples: Sequence[Sequence[np.ndarray]]) -> Batch:
    return Batch(*(torch.from_numpy(np.stack(parts)) for parts in zip(*samples, strict=True)))
