"""Trains the head that gives instance embeddings and objectness (``cues.embeddings``).

The coarse answer is trained on whole frames. The decoder costs most and matters only near outlines, so it is
trained on a few crops of each frame, and pairs of pixels are drawn across those crops.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.embeddings import (
    CELLS_PER_PATCH,
    PIXELS_PER_PATCH,
    EmbeddingHead,
    fit_to_patches,
    split_output,
)
from uvos.cues.patches import FEATURE_STEP
from uvos.io.frames import resize, resize_labels
from uvos.nn import devices
from uvos.nn.losses import mask_loss
from uvos.scoring.measures import jaccard
from uvos.training.data.examples import Example, read_examples, sampling_probabilities
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.muon import Muon

STEPS = 2400
BATCH = 8
CROPS = 4
CROP_PATCHES = 8
POINTS = 96
"""Cells of each frame. Every pair is compared, so the cost grows with the square."""
FILMED_SHARE = 0.25


@dataclass(frozen=True)
class Sample:
    """An example at the head's resolutions. Its features stay in the shard, which reads fast."""

    example: Example
    picture: np.ndarray
    instances: np.ndarray
    cover: np.ndarray
    """The share of each cell that objects cover, out of 255."""


def prepare(example: Example) -> Sample:
    grid, instances = example.features().shape, example.instances()
    cells = (grid[0] * CELLS_PER_PATCH, grid[1] * CELLS_PER_PATCH)
    cover = resize((instances > 0) * np.uint8(255), cells)
    return Sample(example, fit_to_patches(example.image(), grid), resize_labels(instances, cells), cover)


def augment(sample: Sample, random: np.random.Generator) -> list[np.ndarray]:
    """Features, picture, instances and cover. Mirrored features pass well for a mirrored picture's."""
    picture = sample.picture[..., random.permutation(3)] if random.random() < 0.3 else sample.picture
    step = random.choice([-1, 1])
    return [part[:, ::step] for part in (sample.example.features(), picture, sample.instances, sample.cover)]


def choose_crops(cover: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(CROPS, 2) top left patches of crops, most of them on an outline of the (h, w) cover."""
    probabilities = (((cover > 0.05) & (cover < 0.95)) + 0.015).ravel()
    centres = np.unravel_index(
        random.choice(probabilities.size, CROPS, p=probabilities / probabilities.sum()), cover.shape
    )
    corners = np.transpose(centres) - random.integers(2, CROP_PATCHES - 2, (CROPS, 2))
    return corners.clip(0, np.subtract(cover.shape, CROP_PATCHES))


def crop(maps: Tensor, corners: np.ndarray, scale: int) -> Tensor:
    """(B, scale * h, scale * w, ...) and (B, CROPS, 2) to (B * CROPS, side, side, ...)."""
    span = devices.tensor(corners[..., None] * scale + np.arange(CROP_PATCHES * scale))
    batch = torch.arange(len(maps), device=maps.device)[:, None, None, None]
    return maps[batch, span[:, :, 0, :, None], span[:, :, 1, None, :]].flatten(0, 1)


def pair_loss(embeddings: Tensor, instances: Tensor) -> Tensor:
    """Cross-entropy between equation 7 and "same instance", over all pairs of (B, N, D) and (B, N) points."""
    squared = torch.cdist(embeddings, embeddings).square()
    log_same = math.log(2) + F.logsigmoid(-squared)
    log_different = torch.tanh(squared / 2 + 1e-3).log()
    return -torch.where(instances[:, :, None] == instances[:, None], log_same, log_different).mean()


def draw_points(instances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Indices into flat labels, as many from a small instance as from a large one. Stuff is one instance."""
    probabilities = 1 / (np.bincount(instances)[instances] + 0.005 * len(instances))
    return random.choice(len(instances), POINTS, p=probabilities / probabilities.sum())


def loss_on_cells(output: Tensor, instances: Tensor, cover: Tensor, random: np.random.Generator) -> Tensor:
    """``output`` is (B, N, D) for N cells of each frame, whose labels are (B, N)."""
    points = devices.tensor(np.stack([draw_points(labels, random) for labels in devices.array(instances)]))
    embeddings, _ = split_output(output.take_along_dim(points[..., None], 1))
    objectness = mask_loss(output[:, None, :, 0], cover[:, None]).mean()
    return objectness + 1.5 * pair_loss(embeddings, instances.gather(1, points))


def batch_loss(head: EmbeddingHead, batch: list[Sample], random: np.random.Generator) -> Tensor:
    parts = zip(*(augment(sample, random) for sample in batch), strict=True)
    features, pictures, instances, cover = (devices.tensor(np.stack(part)) for part in parts)
    cover = cover / 255
    channel_scale = F.dropout(cover.new_full((len(batch), 1, 1, features.shape[-1]), FEATURE_STEP), 0.1)
    context = head.context(features.to(devices.precision()).mul_(channel_scale.to(devices.precision())))

    patch_cover = F.avg_pool2d(cover, CELLS_PER_PATCH)
    centres = np.s_[CELLS_PER_PATCH // 2 :: CELLS_PER_PATCH]
    coarse = head.coarse(context).float().flatten(2).mT
    coarse_loss = loss_on_cells(
        coarse, instances[:, centres, centres].flatten(1), patch_cover.flatten(1), random
    )

    corners = np.stack([choose_crops(each, random) for each in devices.array(patch_cover)])
    context = crop(context.permute(0, 2, 3, 1), corners, 1).permute(0, 3, 1, 2)
    fine = head.decode(context, crop(pictures, corners, PIXELS_PER_PATCH)).permute(0, 2, 3, 1)
    instances, cover = (
        crop(part, corners, CELLS_PER_PATCH).reshape(len(batch), -1) for part in (instances, cover)
    )
    return coarse_loss + 2 * loss_on_cells(fine.reshape(*cover.shape, -1), instances, cover, random)


def predict(head: EmbeddingHead, example: Example) -> tuple[Tensor, Tensor]:
    """Embeddings (h, w, D) and objectness (h, w)."""
    features = example.features() * np.float32(FEATURE_STEP)
    picture = fit_to_patches(example.image(), features.shape)
    with devices.inference():
        embeddings, logits = head(devices.tensor(features[None]), devices.tensor(picture[None]))
    return embeddings[0], logits[0].sigmoid()


def evaluate(head: EmbeddingHead, examples: list[Example]) -> dict[str, float]:
    """For each source, the mean intersection over union of objectness with all labelled objects."""
    scores: dict[str, list[float]] = {}
    for example in examples:
        truth = example.instances() > 0
        found = resize(devices.array(predict(head, example)[1]), truth.shape) > 0.5
        scores.setdefault(example.source, []).append(jaccard(truth, found))
    return {source: round(100 * float(np.mean(values)), 1) for source, values in scores.items()}


def train(setup: TrainingSetup) -> None:
    examples = read_examples(setup.examples)
    samples = [prepare(example) for example in examples if not example.held_back]
    probabilities = sampling_probabilities([sample.example.sequence for sample in samples], FILMED_SHARE)
    head = setup.network(EmbeddingHead)

    def loss_of(random: np.random.Generator) -> Tensor:
        chosen = random.choice(len(samples), BATCH, p=probabilities)
        return batch_loss(head, [samples[index] for index in chosen], random)

    steps = fit(setup, head, loss_of, steps=STEPS, optimiser=Muon(head.parameters(), 3e-3))
    setup.save(
        head,
        data=Counter(sample.example.source for sample in samples),
        recipe=f"{__name__}: {steps} steps of {BATCH}",
        score={"held-back objectness J": evaluate(head, [each for each in examples if each.held_back])},
        licence=RESEARCH_ONLY,
        cues={},
    )
