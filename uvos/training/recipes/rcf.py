"""Train the compact RCF from scratch on the train and val images of BSDS500."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.rcf import COMPACT, RCF
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.training.data.datasets.bsds import Photograph, photographs
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit

STEPS = 9000
BATCH = 6
CROP = 112
RATE = 2e-3
SCALES = (1.0, 0.8, 0.6)
AGREEMENT = 0.3
"""The paper's eta: a pixel that fewer annotators than this drew, but some did, counts neither way."""


def rescaled(photo: Photograph, scale: float) -> np.ndarray:
    """(h, w, 4) uint8: RGB, then the share of annotators who drew each pixel. Their lines stay thin."""
    shape = np.rint(np.array(photo.image.shape[:2]) * scale).astype(int)
    annotator, *position = photo.boundaries.nonzero()
    y, x = ((np.stack(position, 1) + 0.5) * shape / photo.image.shape[:2]).astype(int).T
    drawn = np.zeros((len(photo.boundaries), *shape), bool)
    drawn[annotator, y, x] = True
    return np.dstack([resize(photo.image, tuple(shape)), np.rint(255 * drawn.mean(0)).astype(np.uint8)])


def random_crop(picture: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """(CROP, CROP, 4) float32, turned and recoloured. Hue must not matter: flow has them all."""
    top, left = generator.integers(np.array(picture.shape[:2]) - CROP + 1)
    crop = np.rot90(picture[top : top + CROP, left : left + CROP], int(generator.integers(4)))
    crop = crop[:, :: generator.choice([-1, 1]), [*generator.permutation(3), 3]].astype(np.float32)
    contrast, brightness = generator.uniform(0.7, 1.3), generator.uniform(-30, 30)
    crop[..., :3] = ((crop[..., :3] - 128) * contrast + 128 + brightness).clip(0, 255)
    return crop


def edge_loss(logits: Tensor, votes: Tensor) -> Tensor:
    """Equations 1 to 3 of Liu et al. 2017, for (B, 6, H, W) logits and (B, 1, H, W) votes in 0..1.

    The five side outputs together weigh as much as their fusion: this network has no capacity to spare.
    """
    edge, blank = (votes > AGREEMENT).float(), (votes == 0).float()
    edges, blanks = edge.sum(), blank.sum()
    balance = (edge * blanks + 1.1 * blank * edges) / (edges * blanks + 1)
    losses = (balance * F.softplus(logits * (1 - 2 * edge))).sum((0, 2, 3))
    return losses[:-1].mean() + losses[-1]


def train(setup: TrainingSetup) -> None:
    root = setup.datasets["bsds500"]
    photos = [*photographs(root, "train"), *photographs(root, "val")]
    pictures = [rescaled(photo, scale) for photo in photos for scale in SCALES]
    network = setup.network(lambda: RCF(COMPACT))

    def loss_of(generator: np.random.Generator) -> Tensor:
        chosen = generator.integers(len(pictures), size=BATCH)
        crops = devices.tensor(np.stack([random_crop(pictures[index], generator) for index in chosen]))
        return edge_loss(network(crops[..., :3].contiguous()), crops[:, None, ..., 3] / 255)

    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    steps = fit(setup, network, loss_of, steps=STEPS, optimiser=optimiser)
    setup.save(
        network,
        data=f"BSDS500 train and val, {len(photos)} images (Arbelaez et al. 2011)",
        recipe=f"{__name__}: {steps} steps of {BATCH} crops of {CROP} px, AdamW at {RATE}",
        score="not measured in training; benchmarks/edges.py gives it",
        licence=RESEARCH_ONLY,
    )
