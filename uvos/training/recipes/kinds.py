"""Recipe for ``kinds.safetensors``: a linear layer from an object's mean features to its kind."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from uvos.cues.features import Backbone
from uvos.cues.patches import FEATURE_CHANNELS
from uvos.cues.settings import FeatureSettings
from uvos.nn import devices
from uvos.tracking.appearance import mean_features
from uvos.tracking.kinds import KINDS, most_probable
from uvos.training.data.datasets.stills import Still, find_kind, read_rgb
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit

STEPS = 1500
_MOST_PHOTOGRAPHS = 1500
_SMALLEST = 1e-3
"""The share of its photograph that an object must cover: about one patch."""
_WEIGHT_DECAY = 1e-5


def _objects(photographs: Sequence[tuple[Still, ...]], backbone: Backbone, grey: bool) -> tuple[Tensor, ...]:
    """(N, 768) mean features and (N,) kinds. A photograph is a ``Still`` for each of ``KINDS``."""
    features, kinds = [], []
    for stills in tqdm(photographs, "reading", mininterval=5):
        image = read_rgb(stills[0].path)
        patches = backbone([np.dstack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3) if grey else image])[0]
        for kind, labels in enumerate(still.instances() for still in stills):
            for label in np.flatnonzero(np.bincount(labels.ravel())[1:] > _SMALLEST * labels.size) + 1:
                features.append(mean_features(patches, labels == label))
                kinds.append(kind)
    rows = np.array(features, np.float32).reshape(-1, FEATURE_CHANNELS)
    return devices.tensor(rows), devices.tensor(np.array(kinds, np.int64))


def train(setup: TrainingSetup) -> None:
    photographs = list(zip(*(find_kind(setup.datasets, kind) for kind in KINDS), strict=True))
    photographs = photographs[:: 1 + len(photographs) // _MOST_PHOTOGRAPHS]
    used, held_back = ([each for each in photographs if each[0].held_back == held] for held in (False, True))
    backbone = Backbone(FeatureSettings())
    # Footage is often grey, and its objects are smaller than those of photographs.
    views = _objects(used, backbone, False), _objects(used, Backbone(FeatureSettings(patches=200)), True)
    features, kinds = map(torch.cat, zip(*views, strict=True))
    layer = setup.network(lambda: nn.Linear(FEATURE_CHANNELS, len(KINDS)))

    def loss_of(_: np.random.Generator) -> Tensor:
        with devices.full_precision():
            return F.cross_entropy(layer(features), kinds) + _WEIGHT_DECAY * layer.weight.square().sum()

    steps = fit(setup, layer, loss_of, steps=STEPS, optimiser=torch.optim.Adam(layer.parameters(), 0.1))
    tested, true = _objects(held_back, backbone, False)
    right = most_probable(devices.array(layer(tested))) == devices.array(true)
    setup.save(
        layer,
        data=sorted({stills[0].source for stills in photographs}),
        recipe=f"{__name__}: {steps} steps on {len(kinds)} views of objects in {len(used)} pictures",
        score={"held-back objects, and how many have the right kind": [len(right), int(right.sum())]},
        licence=RESEARCH_ONLY,
    )
