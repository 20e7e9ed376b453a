import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from uvos import weights
from uvos.bnn.bilateral import load_filters
from uvos.training.data.examples import Motion
from uvos.training.loop import TrainingSetup
from uvos.training.recipes import bnn, embeddings
from uvos.training.recipes.embeddings import CROP_PATCHES, CROPS, choose_crops, crop, pair_loss


def test_the_pair_loss_is_the_cross_entropy_of_equation_7():
    points, instances = [(0.0, 0.0), (0.5, 0.2), (1.0, -1.0)], [1, 1, 2]
    losses = []
    for first, first_instance in zip(points, instances, strict=True):
        for second, second_instance in zip(points, instances, strict=True):
            same = 2 / (1 + math.exp(math.dist(first, second) ** 2))
            losses.append(-math.log(same if first_instance == second_instance else 1 - same))
    loss = pair_loss(torch.tensor([points]), torch.tensor([instances]))
    assert loss.item() == pytest.approx(np.mean(losses), abs=1e-3)


def test_crops_at_every_scale_show_the_same_patches():
    random = np.random.default_rng(0)
    patches = torch.arange(2 * 22 * 39).reshape(2, 22, 39)
    corners = np.stack([choose_crops(random.random((22, 39)), random) for _ in patches])
    (top, left), crops = corners[1, 0], crop(patches, corners, 1)
    assert crops[CROPS].equal(patches[1, top : top + CROP_PATCHES, left : left + CROP_PATCHES])
    cells = patches.repeat_interleave(6, 1).repeat_interleave(6, 2)
    assert crop(cells, corners, 6)[:, 5::6, ::6].equal(crops)


def moving_disc(centre, held_back=False):
    """Stands in for an ``Example``, with features that say plainly where the disc is."""
    disc = cv2.circle(np.zeros((96, 120), np.uint8), centre, 25, 1, -1)
    flow = 0.3 * np.repeat(disc[::2, ::2, None], 2, 2).astype(np.float32)
    return SimpleNamespace(
        source="davis",
        sequence="disc",
        held_back=held_back,
        image=lambda: np.dstack([disc * 200] * 3),
        instances=lambda: disc,
        features=lambda: np.repeat(40 * disc[6::12, 6::12, None].astype(np.int8) - 20, 768, 2),
        motion=lambda: Motion([-flow] * 3, [flow] * 3, np.array([0, 1], np.uint8)),
    )


def test_both_recipes_learn_and_write_weights_that_load(tmp_path, monkeypatch):
    examples = [moving_disc((40, 40)), moving_disc((80, 55)), moving_disc((60, 45), held_back=True)]
    for recipe in (embeddings, bnn):
        monkeypatch.setattr(recipe, "read_examples", lambda shards: examples)
        monkeypatch.setattr(recipe, "BATCH", 1)
    head, filters = tmp_path / "head.safetensors", tmp_path / "filters.safetensors"

    embeddings.train(TrainingSetup(head, tmp_path / "head", steps=40))
    assert weights.record(head)["score"]["held-back objectness J"]["davis"] > 70

    bnn.train(TrainingSetup(filters, tmp_path / "filters", weights={"embeddings": head}, steps=20))
    losses = np.loadtxt(tmp_path / "filters/loss.csv", delimiter=",", skiprows=1)[:, 1]
    assert 0 < losses[-5:].mean() < 0.8 * losses[0]
    assert sum(map(len, load_filters(filters).values())) == 116
