"""Recipe for ``lines.safetensors``, which finds the thin parts that SAM leaves out."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.fusion.line_network import LineNetwork
from uvos.nn import devices
from uvos.scoring.measures import jaccard
from uvos.training.davis import train_sequences
from uvos.training.held_back import HELD_BACK
from uvos.training.line_samples import sample
from uvos.training.loop import RESEARCH_ONLY, Run, fit
from uvos.training.muon import Muon
from uvos.training.stills import Still, find_stills
from uvos.training.takes import Film, animated
from uvos.training.workers import prepared

STEPS = 18000
BATCH = 8
_SCORED_SAMPLES = 96


def _draw(
    films: Sequence[Film], stills: Sequence[Still], size: int, random: np.random.Generator
) -> list[Tensor]:
    """Each take gives two samples, as reading it costs as much as drawing on it."""
    samples: list[list[np.ndarray]] = []
    while len(samples) < size:
        if stills and random.random() < 0.6:
            take = animated(stills[int(random.integers(len(stills)))], random)
        else:
            take = films[int(random.integers(len(films)))].take(random)
        samples += filter(None, [sample(take, random), sample(take, random)])
    return [torch.from_numpy(np.stack(parts)) for parts in zip(*samples[:size], strict=True)]


def _loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy, plus the soft Jaccard of the whole batch, as many a square has no line."""
    counted, truth = (target >= 0).float(), (target > 0).float()
    found = logits.sigmoid() * counted
    shared = (found * truth).sum()
    entropy = F.binary_cross_entropy_with_logits(logits, truth, counted)
    return 20 * entropy + 1 - (shared + 100) / (found.sum() + truth.sum() - shared + 100)


def train(run: Run) -> None:
    sequences, size = train_sequences(run.datasets["davis2016"]), run.batch or BATCH
    films = dict(zip(sequences, prepared(Film.measure, list(sequences.values())), strict=True))
    held_back = [films.pop(name) for name in HELD_BACK if name in films]
    stills = [each for each in find_stills(run.datasets) if not each.held_back]
    network = run.network(LineNetwork)

    def loss_of(batch: list[Tensor]) -> Tensor:
        detail, context, target = (part.to(devices.device()) for part in batch)
        return _loss(network(detail, context), target)

    draw = partial(_draw, list(films.values()), stills, size)
    optimiser = Muon(network.parameters(), 2e-3 if run.start_from else 3e-3)
    steps = fit(run, network, loss_of, draw=draw, steps=STEPS, optimiser=optimiser)
    score = {}
    if held_back:
        *inputs, target = _draw(held_back, [], _SCORED_SAMPLES, np.random.default_rng(0))
        with devices.inference():
            found = network(*(part.to(devices.device()) for part in inputs)).cpu() > 0
        overlap = jaccard((target > 0).numpy(), (found & (target >= 0)).numpy())
        score["J of thin parts, real and drawn, in held-back frames"] = round(100 * overlap, 1)
    run.save(
        network,
        data=["davis", *sorted({each.source for each in stills})],
        recipe=f"uvos.training.lines: {steps} steps of {size} from {len(films)} clips, {len(stills)} stills",
        score=score,
        licence=RESEARCH_ONLY,
        cues={"flow": "dis"},
    )
