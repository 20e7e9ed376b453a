"""TMNet's training samples: prepared once, kept on the device, and drawn from there in augmented batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from uvos.cues.edges import EdgeDetector, edge_pictures
from uvos.io.frames import resize, resize_labels
from uvos.nn import devices
from uvos.tmnet.inputs import Inputs, prepare
from uvos.tmnet.stages import NetworkSettings
from uvos.training.data.examples import Example
from uvos.training.data.samples.bank import Augmentation, load_bank, per_sample

_FROZEN_SHARE = 0.03
"""Of the samples, whose motion and labels are zeroed: without motion, nothing is foreground."""
_THIN = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Samples:
    """One row for each example."""

    inputs: Inputs[Tensor]
    labels: Tensor
    """(N, 8h, 8w): one number for each moving object, and 0 for all that stands still."""
    trust: Tensor
    """(N,): how far to believe that what shares a label is one object."""


def coarse_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """``labels`` on the network's grid. Lines are widened first, or sampling would turn them into dots."""
    solid = cv2.morphologyEx(labels.clip(max=1), cv2.MORPH_OPEN, _THIN)
    return resize_labels(np.where(labels > 0, labels, cv2.dilate(labels * (solid == 0), _THIN)), shape)


def _arrays(example: Example, settings: NetworkSettings) -> tuple[np.ndarray, ...]:
    """A row of ``Samples``, but with RCF's pictures in place of the edges."""
    image, instances, motion = example.image(), example.instances(), example.motion()
    features = example.features() if settings.backbone == "dinov2" else None
    inputs = prepare(image, features, motion.before, motion.after, None)
    movers = motion.movers[instances]
    labels = coarse_labels(instances * (movers > 0) if example.separate else movers, inputs.edges.shape)
    if settings.refinement:
        inputs = inputs._replace(edges=edge_pictures(image, motion.before[0]))
    # A salient object is seldom several; a DAVIS label that is not ``separate`` is known to be.
    trust = 1 if example.separate else 0 if example.sequence else 0.3
    return *inputs, labels, np.array(trust, np.float32)


def _edges(pictures: Tensor, shape: Sequence[int], detect: EdgeDetector) -> Tensor:
    """(B, 2, H, W, 3) to (B, *shape, 2), as ``prepare`` has them. Resizing is linear, so matrices do it."""
    down, across = (
        devices.tensor(resize(np.eye(side, dtype=np.float32), (new_side, side)))
        for side, new_side in zip(pictures.shape[2:4], shape, strict=True)
    )
    edges = down @ detect.strengths(pictures.flatten(0, 1)) @ across.T
    return (255 * edges).round().byte().unflatten(0, (-1, 2)).permute(0, 2, 3, 1)


def load_samples(examples: Sequence[Example], settings: NetworkSettings, detect: EdgeDetector) -> Samples:
    """They take 1.3 MB each."""

    def finish(*parts: Tensor) -> tuple[Tensor, ...]:
        *inputs, edges, labels, trust = parts
        return (
            *inputs,
            _edges(edges, labels.shape[1:], detect) if settings.refinement else edges,
            labels,
            trust,
        )

    columns = load_bank(lambda example: _arrays(example, settings), examples, finish)
    return Samples(Inputs(*columns[:4]), *columns[4:])


def augmented(samples: Samples, chosen: Tensor, share: float) -> tuple[Inputs[Tensor], Tensor]:
    """Crop to ``share`` of each side, mirror, play backwards, recolour, and now and then freeze the scene."""
    image, features, motion, edges = samples.inputs
    grid = features.shape[1:3]
    augment = Augmentation(chosen, grid, [round(side * share) for side in grid])
    moving = augment.uniform(1) >= _FROZEN_SHARE
    features, edges, labels = map(augment.crop, (features, edges, samples.labels))
    motion = augment.motion(motion.movedim(1, 3)).movedim(3, 1)
    edges[..., 1:] *= per_sample(moving, edges)
    motion = (motion * per_sample(moving, motion)).contiguous()
    return Inputs(augment.picture(image), features, motion, edges), labels * per_sample(moving, labels)
