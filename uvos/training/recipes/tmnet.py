"""Recipe for TMNet in each of its forms: with heads or without, ablated, or on the paper's ResNets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from uvos.cues.edges import EdgeDetector
from uvos.cues.settings import EdgeSettings
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.nn.losses import mask_loss
from uvos.tmnet.affinities import load_network
from uvos.tmnet.inputs import Inputs
from uvos.tmnet.loss import (
    affinity_loss,
    geometry_weights,
    identity_loss,
    outline_loss,
    segment_loss,
    true_affinities,
)
from uvos.tmnet.network import TMNet, neighbours
from uvos.tmnet.stages import NetworkSettings
from uvos.training.data.examples import Example, read_examples, sampling_probabilities
from uvos.training.data.held_back import held_back_scores
from uvos.training.data.samples.tmnet import Samples, augmented, load_samples
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.muon import Muon


@dataclass(frozen=True)
class Schedule:
    optimiser: type[Muon | torch.optim.Adam]
    rate: float
    fine_tuning_rate: float
    weight_decay: float
    batch: int
    steps: int


SCHEDULES = {
    "dinov2": Schedule(Muon, 3e-3, 1.5e-3, weight_decay=0.1, batch=8, steps=10_000),
    # The paper's, but for the steps.
    "resnet": Schedule(torch.optim.Adam, 1e-4, 1e-5, weight_decay=0, batch=2, steps=40_000),
}
_STEPS_WITHOUT_HEADS = 1500
"""On frozen features. Few, so that the paper's form and both its ablations train on a CPU."""
_WHOLE_FRAMES = 0.35
"""The share of steps that see whole frames. Crops are cheap and varied, but attention must know both."""
_CROP_SHARE = 0.72
"""Of each side: half the area."""


def _neighbour_loss(logits: Tensor, labels: Tensor, weights: Tensor, trust: Tensor) -> Tensor:
    truth, moving = true_affinities(labels), (labels[:, None] > 0).float()
    compared = logits.sigmoid(), truth, weights
    within = moving * torch.cat(neighbours(moving), 1)
    counted = 1 - within * truth * (1 - trust.view(-1, 1, 1, 1))
    # Few boundaries lie between two moving objects, so those are balanced on their own as well.
    return affinity_loss(*compared, counted) + 0.4 * affinity_loss(*compared, counted * within)


def batch_loss(network: TMNet, inputs: Inputs[Tensor], labels: Tensor, trust: Tensor) -> Tensor:
    affinities, embedding, foreground, identity = network(inputs)
    loss = _neighbour_loss(affinities, labels, geometry_weights(inputs.image, labels.shape[1:]), trust)
    if foreground is None:
        return loss + segment_loss(network.decoder, embedding, labels, trust)
    moving = (labels > 0).float()
    return (
        loss
        + mask_loss(foreground, moving).mean()
        + 0.5 * outline_loss(foreground, moving)
        + 0.25 * identity_loss(identity, labels, trust[:, None])
    )


def _starting_network(setup: TrainingSetup, settings: NetworkSettings) -> TMNet:
    """Fine-tuning may drop or add attention or refinement; the rest is taken over."""
    if not setup.start_from:
        return setup.network(lambda: TMNet(settings, pretrained=True))
    trained = load_network(setup.start_from, settings, may_differ={"attention", "refinement"})
    network = replace(setup, start_from=None).network(lambda: TMNet(settings))
    network.load_state_dict(trained.state_dict(), strict=False)
    return network


def _probabilities(examples: Sequence[Example]) -> np.ndarray:
    """Objects that move as one, like a rider and a mount, are rare and hard to part: they count threefold."""
    sequences = [example.sequence if example.filmed else "" for example in examples]
    together = [
        example.separate and np.bincount(example.movers())[1:].max(initial=0) > 1 for example in examples
    ]
    probabilities = sampling_probabilities(sequences) * np.where(np.array(together), 3, 1)
    return probabilities / probabilities.sum()


def _scores(network: TMNet, examples: Sequence[Example], samples: Samples) -> dict[str, float]:
    def foreground(rows: list[int]) -> np.ndarray:
        with devices.inference():
            _, logits, _ = network.evidence(Inputs(*(part[rows] for part in samples.inputs)))
        return devices.array(logits)

    held_back = {row: example for row, example in enumerate(examples) if example.held_back}
    masks = (
        resize(logits, held_back[row].instances().shape) > 0
        for row, logits in devices.batched(foreground, held_back)
    )
    return held_back_scores(list(held_back.values()), masks)


def train(setup: TrainingSetup, settings: NetworkSettings, edges: EdgeSettings) -> None:
    network, schedule = _starting_network(setup, settings), SCHEDULES[settings.backbone]
    examples = read_examples(setup.examples)
    samples = load_samples(examples, settings, EdgeDetector(edges, setup.weights))
    used = np.flatnonzero([not example.held_back for example in examples])
    batch, probabilities = (
        setup.batch or schedule.batch,
        _probabilities([examples[row] for row in used.tolist()]),
    )

    def loss_of(random: np.random.Generator) -> Tensor:
        share, count = (1, batch * 2 // 3 + 1) if random.random() < _WHOLE_FRAMES else (_CROP_SHARE, batch)
        chosen = devices.tensor(random.choice(used, count, p=probabilities))
        return batch_loss(network, *augmented(samples, chosen, share), samples.trust[chosen])

    rate = schedule.fine_tuning_rate if setup.start_from else schedule.rate
    optimiser = schedule.optimiser(network.parameters(), rate, weight_decay=schedule.weight_decay)
    steps = _STEPS_WITHOUT_HEADS if settings.backbone == "dinov2" and not settings.heads else schedule.steps
    steps = fit(setup, network, loss_of, steps=steps, optimiser=optimiser)
    setup.save(
        network,
        settings=settings.model_dump(),
        data=sorted({example.source for example in examples}),
        recipe=f"{__name__}: {steps} steps of {batch} at {rate} on {len(used)} samples",
        score=_scores(network, examples, samples),
        licence=RESEARCH_ONLY,
        cues={"flow": setup.flow, "edges": edges.model},
    )
