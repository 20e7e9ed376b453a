"""The one training loop: seeded, resumable, with a progress bar and a loss log."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from uvos.io.atomic import atomic
from uvos.nn import devices
from uvos.training.cost import CostMeter
from uvos.training.workers import prepared
from uvos.weights import load, record, save

RESEARCH_ONLY = "Research and non-commercial use only, as the training data is."
_CHECKPOINT_EVERY = 100
"""Steps."""
_GRADIENT_LIMIT = 5.0
"""The norm that gradients are clipped to, so that one odd batch cannot swamp the momentum."""


@dataclass(frozen=True)
class TrainingSetup:
    """What a recipe is given: where to read and write, and the user's settings."""

    output: Path
    """The safetensors file to write."""
    folder: Path
    """For the checkpoint and the loss log. Training resumes from a checkpoint that it finds here."""
    examples: Sequence[Path] = ()
    """Shards written by ``shards.build_shard``."""
    datasets: Mapping[str, Path] = field(default_factory=dict)
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Other networks that the recipe builds on, by name."""
    start_from: Path | None = None
    """Weights to fine-tune, in place of a random start."""
    steps: int | None = None
    batch: int | None = None
    """Both in place of the recipe's own numbers."""
    seed: int = 0
    flow: str = "dis"
    """The model that made the examples' flow."""
    cost: CostMeter = field(default_factory=CostMeter)

    def network[Network: nn.Module](self, build: Callable[[], Network]) -> Network:
        """The network to train, on the device: seeded at random, or as ``start_from`` has it."""
        torch.manual_seed(self.seed)
        return load(build(), self.start_from) if self.start_from else build().to(devices.device())

    def save(self, network: nn.Module, **made_by: Any) -> None:
        """``made_by`` states the ``data``, ``recipe``, ``score``, ``licence`` and ``cues``."""
        if self.start_from:
            made_by["started_from"] = record(self.start_from)
        save(network, self.output, {**made_by, "seed": self.seed, "cost": self.cost.read()})


def warm_cosine(progress: float) -> float:
    """A linear warm-up over the first 4% of the steps, times a cosine from 1 to 0.01."""
    return min(1.0, 0.02 + progress / 0.04) * (0.505 + 0.495 * math.cos(math.pi * progress))


def fit(
    setup: TrainingSetup,
    network: nn.Module,
    loss_of: Callable[[Any], Tensor],
    *,
    draw: Callable[[np.random.Generator], Any] | None = None,
    steps: int,
    optimiser: torch.optim.Optimizer,
) -> int:
    """Minimise ``loss_of``, which draws its batch from the generator and runs in mixed precision.

    With ``draw``, other processes make the batches from the generator, and ``loss_of`` is given those.
    Each step's randomness depends only on the seed and the step, so resuming gives the same weights.
    Returns the number of steps.
    """
    steps = setup.steps or steps
    rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint = setup.folder / "checkpoint.pt"
    losses: list[float] = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=devices.device(), weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        losses = saved["losses"]
        setup.cost.resume(saved["cost"])

    network.train()
    recent: list[Tensor] = []  # Reading a loss waits for the GPU, so they are read in bulk.
    remaining = range(len(losses), steps)
    generators = [np.random.default_rng([setup.seed, step]) for step in remaining]
    seeds = [int(generator.integers(2**31)) for generator in generators]
    batches = prepared(draw, generators) if draw else generators
    bar = tqdm(remaining, setup.output.stem, steps, initial=len(losses), mininterval=5)
    for step, seed, batch in zip(bar, seeds, batches, strict=True):
        torch.manual_seed(seed)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * warm_cosine(step / steps)
        with devices.mixed_precision():
            loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), _GRADIENT_LIMIT)
        optimiser.step()
        recent.append(loss.detach())
        if (step + 1) % _CHECKPOINT_EVERY == 0 or step + 1 == steps:
            losses += torch.stack(recent).tolist()
            bar.set_postfix(loss=f"{np.mean(losses[-len(recent) :]):.4f}", refresh=False)
            recent.clear()
            with atomic(checkpoint) as partial:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                torch.save({**state, "losses": losses, "cost": setup.cost.read()}, partial)
            rows = (f"{index},{value:.5f}\n" for index, value in enumerate(losses, 1))
            (setup.folder / "loss.csv").write_text("step,loss\n" + "".join(rows))
    network.eval()
    return steps
