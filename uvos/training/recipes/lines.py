"""Recipe for ``lines.safetensors``, which finds the thin parts that SAM leaves out."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.fusion.line_network import LineNetwork
from uvos.nn import devices
from uvos.nn.losses import soft_jaccard
from uvos.scoring.measures import jaccard
from uvos.training.data.datasets.davis import train_sequences
from uvos.training.data.datasets.stills import Still, find_stills
from uvos.training.data.held_back import HELD_BACK
from uvos.training.data.samples.lines import sample
from uvos.training.data.samples.triplets import FilmedSequence, animated
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.muon import Muon
from uvos.training.workers import prepared

STEPS = 18000
BATCH = 8
_SCORED_SAMPLES = 96
_ANIMATED_SHARE = 0.6
"""Of the triplets. Photographs have far more backdrops than DAVIS has."""
_SMOOTHING = 100
"""Pixels of the batch, about one short line, added to intersection and union."""


def _draw(
    filmed: Sequence[FilmedSequence], stills: Sequence[Still], size: int, random: np.random.Generator
) -> list[Tensor]:
    """Each triplet gives two samples, as reading it costs as much as drawing on it."""
    samples: list[list[np.ndarray]] = []
    while len(samples) < size:
        if stills and random.random() < _ANIMATED_SHARE:
            triplet = animated(stills[int(random.integers(len(stills)))], random)
        else:
            triplet = filmed[int(random.integers(len(filmed)))].triplet(random)
        samples += filter(None, [sample(triplet, random), sample(triplet, random)])
    return [torch.from_numpy(np.stack(parts)) for parts in zip(*samples[:size], strict=True)]


def _loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy, plus the soft Jaccard of the whole batch, since many crops have no line."""
    counted, truth = (target >= 0).float(), (target > 0).float()
    found = logits.sigmoid() * counted
    overlap = soft_jaccard(found.flatten(0, 1)[None], truth.flatten(0, 1)[None], _SMOOTHING / truth.numel())
    entropy = F.binary_cross_entropy_with_logits(logits, truth, counted)
    return 20 * entropy + 1 - overlap[0]


def train(setup: TrainingSetup) -> None:
    sequences, size = train_sequences(setup.datasets["davis2016"]), setup.batch or BATCH
    filmed = dict(zip(sequences, prepared(FilmedSequence.measure, list(sequences.values())), strict=True))
    held_back = [filmed.pop(name) for name in HELD_BACK if name in filmed]
    stills = [each for each in find_stills(setup.datasets) if not each.held_back]
    network = setup.network(LineNetwork)

    def loss_of(batch: list[Tensor]) -> Tensor:
        detail, context, target = (part.to(devices.device()) for part in batch)
        return _loss(network(detail, context), target)

    draw = partial(_draw, list(filmed.values()), stills, size)
    optimiser = Muon(network.parameters(), 2e-3 if setup.start_from else 3e-3)
    steps = fit(setup, network, loss_of, draw=draw, steps=STEPS, optimiser=optimiser)
    score = {}
    if held_back:
        *inputs, target = _draw(held_back, [], _SCORED_SAMPLES, np.random.default_rng(0))
        with devices.inference():
            found = network(*(part.to(devices.device()) for part in inputs)).cpu() > 0
        overlap = jaccard((target > 0).numpy(), (found & (target >= 0)).numpy())
        score["J of thin parts, real and drawn, in held-back frames"] = round(100 * overlap, 1)
    setup.save(
        network,
        data=["davis", *sorted({each.source for each in stills})],
        recipe=f"{__name__}: {steps} steps of {size} from {len(filmed)} clips, {len(stills)} stills",
        score=score,
        licence=RESEARCH_ONLY,
        cues={"flow": "dis"},
    )
