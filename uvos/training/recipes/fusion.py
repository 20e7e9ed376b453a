"""Recipe for ``fusion.safetensors``, the motion network."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.fusion.network import Inputs, MotionNetwork, Outputs, prepare
from uvos.io.frames import resize, resize_labels
from uvos.nn import devices
from uvos.nn.losses import mask_loss
from uvos.training.data.examples import Example, read_examples, sampling_probabilities
from uvos.training.data.held_back import held_back_scores
from uvos.training.data.samples.bank import Augmentation, load_bank
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.muon import Muon

STEPS = 7000
BATCH = 6
_CROP = (20, 32)
"""In patches."""
_LABELS = 32
"""More than any example has."""
_SHARES = {"filmed": 0.28, "animated": 0.25, "degraded": 0.09, "generated": 0.38}
"""Of the samples, for each kind of example."""
_SMALL = 150
"""Cells of the logits. A mover under this size would be lost in the sum over its frame."""
_SMALL_WEIGHT = 5
_LEAST_CONTACT = 60
"""Cells of the logits in which movers touch, for an example to count as one in which they meet."""


def inputs_of(example: Example) -> Inputs:
    motion = example.motion()
    return prepare(example.image(), example.features(), example.change(), motion.before, motion.after)


def _arrays(example: Example) -> tuple[np.ndarray, ...]:
    """The inputs; on the grid of the logits, three targets and the small movers; and whether movers meet."""
    inputs = inputs_of(example)
    instances = resize_labels(example.instances(), inputs.image.shape)
    movers = example.movers()[instances]
    # What moves as one is one object. Taught otherwise, the network parts a walker's legs at a carried board.
    objects = np.where(movers > 0, movers, instances)
    small = (np.bincount(movers.ravel()) < _SMALL)[movers] & (movers > 0)
    around = cv2.dilate(small.view(np.uint8), np.ones((5, 5), np.uint8))
    return (
        *inputs,
        objects,
        movers > 0,
        _contact(objects),
        around,
        np.array(_contact(movers).sum() > _LEAST_CONTACT),
    )


def _contact(labels: np.ndarray) -> np.ndarray:
    """Where two objects are within reach."""
    reach = np.ones((7, 7), np.uint8)
    return cv2.dilate(labels, reach) > cv2.erode(np.where(labels > 0, labels, np.uint8(255)), reach)


def _grouping_loss(embedding: Tensor, labels: Tensor) -> Tensor:
    """Each object's cells lie within 1 of its mean, and other objects' beyond. (B, C, h, w) and (B, h, w)."""
    points = embedding.flatten(2).mT
    inside = (labels.flatten(1)[:, None] == torch.arange(1, _LABELS, device=labels.device)[:, None]).float()
    areas = inside.sum(2, keepdim=True)
    weights, present = inside / areas.clamp(min=1), areas > 0
    with devices.full_precision():
        means = weights @ points
        squares = means.square().sum(2)[..., None] - 2 * means @ points.mT + points.square().sum(2)[:, None]
    errors = F.binary_cross_entropy_with_logits(
        6 * (1 - squares.clamp(min=1e-3).sqrt()), inside, reduction="none"
    )
    return (errors * present * weights.sum(1, keepdim=True)).sum((1, 2)) / present.sum((1, 2)).clamp(
        min=1
    ) ** 1.5


def _loss(
    outputs: Outputs, objects: Tensor, moving: Tensor, contact: Tensor, small: Tensor, complete: Tensor
) -> Tensor:
    """``complete`` says for each example whether its still objects are labelled."""
    errors = F.binary_cross_entropy_with_logits(outputs.moving, moving.float(), reduction="none")
    return (
        mask_loss(outputs.moving, moving.float())
        + 3 * _SMALL_WEIGHT * (errors * small).mean((1, 2))
        + torch.where(complete, 0.5, 0.2) * mask_loss(outputs.objectness, (objects > 0).float())
        + 0.6 * mask_loss(outputs.contact, contact.float())
        + 0.3 * _grouping_loss(outputs.embedding, objects[:, 2::4, 2::4])
    ).mean()


def _probabilities(examples: Sequence[Example], meeting: np.ndarray) -> np.ndarray:
    probabilities = sampling_probabilities([each.sequence if each.filmed else "" for each in examples])
    probabilities *= [not each.held_back for each in examples]
    # Objects seldom meet, and telling them apart there is the hardest thing to learn.
    probabilities *= np.where(meeting, 4, 1)
    kinds = np.array([each.kind for each in examples])
    for kind, share in _SHARES.items():
        probabilities[kinds == kind] *= share / (probabilities[kinds == kind].sum() or 1)
    return probabilities / probabilities.sum()


def train(setup: TrainingSetup) -> None:
    examples = read_examples(setup.examples)
    features, motion, image, change, *targets, meeting = load_bank(_arrays, examples)
    complete = devices.tensor(np.array([not (each.filmed or each.crowded) for each in examples]))
    probabilities = _probabilities(examples, devices.array(meeting))
    network, size = setup.network(MotionNetwork), setup.batch or BATCH

    def loss_of(random: np.random.Generator) -> Tensor:
        rows = devices.tensor(random.choice(len(examples), size, p=probabilities))
        augment = Augmentation(rows, features.shape[1:3], _CROP)
        outputs = network.on_tensors(
            augment.crop(features), augment.motion(motion), augment.picture(image), augment.change(change)
        )
        objects, moving, contact, small = map(augment.crop, targets)
        return _loss(outputs, objects, moving, contact, small, complete[rows])

    def mask(example: Example) -> np.ndarray:
        with devices.inference():
            return (
                resize(devices.array(network([inputs_of(example)]).moving[0]), example.instances().shape) > 0
            )

    optimiser = Muon(network.parameters(), 1.5e-3 if setup.start_from else 3e-3)
    steps = fit(setup, network, loss_of, steps=STEPS, optimiser=optimiser)
    held_back = [each for each in examples if each.held_back]
    setup.save(
        network,
        data=sorted({each.source for each in examples}),
        recipe=f"{__name__}: {steps} steps of {size} from {np.count_nonzero(probabilities)} examples",
        score=held_back_scores(held_back, map(mask, held_back)),
        licence=RESEARCH_ONLY,
        cues={"flow": setup.flow},
    )
