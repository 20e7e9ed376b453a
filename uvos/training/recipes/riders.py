"""Recipe for ``riders.safetensors``: a linear layer that tells people from vehicles and animals."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from uvos.cues.features import Backbone
from uvos.cues.patches import FEATURE_CHANNELS, FEATURE_STEP
from uvos.cues.settings import FeatureSettings
from uvos.fusion.riders import KINDS
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.training.data.datasets.stills import Still, find_mounts, find_people, read_rgb
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit

STEPS = 1500
BATCH = 2048
_PATCHES = 400
"""Fewer than in use, as things are smaller in footage than in photographs."""
_MOST_PHOTOGRAPHS = 1500


def _patches(pairs: list[tuple[Still, Still]], backbone: Backbone) -> tuple[Tensor, Tensor]:
    """(N, 768) features, and (N, 3) shares of each patch that are of each kind."""
    features, shares = [], []
    for pair in tqdm(pairs, "reading", mininterval=5):
        features.append(backbone([read_rgb(pair[0].path)])[0])
        person, mount = (
            resize((each.instances() > 0).astype(np.float32), features[-1].shape) for each in pair
        )
        mount = np.minimum(mount, 1 - person)  # COCO's polygons overlap.
        shares.append(np.dstack([1 - person - mount, person, mount]))
    rows = [np.concatenate([each.reshape(-1, each.shape[2]) for each in part]) for part in (features, shares)]
    return devices.tensor(rows[0]), devices.tensor(rows[1])


def train(setup: TrainingSetup) -> None:
    pairs = list(zip(find_people(setup.datasets), find_mounts(setup.datasets), strict=True))
    pairs = pairs[:: 1 + len(pairs) // _MOST_PHOTOGRAPHS]
    backbone = Backbone(FeatureSettings(patches=_PATCHES))
    features, shares = _patches([pair for pair in pairs if not pair[0].held_back], backbone)
    # The layer is asked only about objects, and matters most where a person meets a mount.
    cumulative = (
        devices.array(0.15 + shares[:, 1:].sum(1) + 20 * shares[:, 1:].amin(1)).astype(float).cumsum()
    )
    layer = setup.network(lambda: nn.Linear(FEATURE_CHANNELS, len(KINDS)))

    def loss_of(random: np.random.Generator) -> Tensor:
        rows = devices.tensor(cumulative.searchsorted(random.uniform(0, cumulative[-1], BATCH)))
        return F.cross_entropy(layer(features[rows] * FEATURE_STEP), shares[rows])

    steps = fit(setup, layer, loss_of, steps=STEPS, optimiser=torch.optim.AdamW(layer.parameters(), 3e-3))
    score = {}
    if held_back := [pair for pair in pairs if pair[0].held_back]:
        features, shares = _patches(held_back, backbone)
        right = layer(features * FEATURE_STEP)[:, 1:].argmax(1) == shares[:, 1:].argmax(1)
        score["held-back patches of people and mounts told apart, %"] = round(
            100 * right[shares[:, 0] < 0.5].float().mean().item(), 1
        )
    used = len(pairs) - len(held_back)
    setup.save(
        layer,
        data=sorted({still.source for still, _ in pairs}),
        recipe=f"{__name__}: {steps} steps of {BATCH} patches from {used} pictures",
        score=score,
        licence=RESEARCH_ONLY,
    )
