"""Trains the bilateral network's four filters (equation 6).

Half of the frames are DAVIS 2016 train. The rest are animated photographs, since in DAVIS nearly every large
object moves, and filters that see nothing else learn to find objects rather than motion.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from uvos import weights
from uvos.bnn import bilateral
from uvos.bnn.background import bilateral_space
from uvos.bnn.evidence import LEAST_BACKGROUND
from uvos.bnn.stages import BackgroundSettings
from uvos.cues.embeddings import EmbeddingHead
from uvos.io.frames import resize_labels
from uvos.nn import devices
from uvos.training.data.examples import Example, read_examples, sampling_probabilities
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.recipes.embeddings import predict

STEPS = 300
BATCH = 8
EXAMPLES = 450
_MOST_BACKGROUND = 0.99
"""A probability. Below 1, so that the logarithm for a moving pixel is finite."""
_SMALL_GROUP = 100
"""Cells, added to each group's area, so that a few cells do not count as much as a whole object."""


@dataclass(frozen=True)
class Frame:
    """Flat arrays over the embedding grid."""

    vertices: np.ndarray
    votes: np.ndarray
    moving: np.ndarray
    objectness: np.ndarray


def prepare(head: EmbeddingHead, example: Example) -> Frame:
    objectness = devices.array(predict(head, example)[1])
    farthest = BackgroundSettings().reach - 1
    motion = example.motion()
    vertices, votes = bilateral_space(motion.before[farthest], motion.after[farthest], objectness)
    moving = resize_labels(motion.movers[example.instances()], objectness.shape) > 0
    return Frame(vertices, votes, moving.ravel(), objectness.ravel())


def frame_loss(filters: nn.ParameterDict, frame: Frame) -> Tensor:
    """Equation 6. The moving object, still objects and stuff count about alike, whatever their areas."""
    vertices, votes = devices.tensor(frame.vertices[None]), devices.tensor(frame.votes[None])
    probability = bilateral.background_probability(vertices, votes, dict(filters))[0]
    background = LEAST_BACKGROUND + (_MOST_BACKGROUND - LEAST_BACKGROUND) * probability
    groups = [frame.moving, ~frame.moving * frame.objectness, ~frame.moving]
    weight = sum(devices.tensor(group / (group.sum() + _SMALL_GROUP)).float() for group in groups)
    likelihood = torch.where(devices.tensor(frame.moving), 1 - background, background)
    return -(weight * likelihood.log()).sum()


def train(setup: TrainingSetup) -> None:
    head = weights.load(EmbeddingHead(), setup.weights["embeddings"])
    examples = read_examples(setup.examples)
    seen = [example for example in examples if not example.held_back]
    probabilities = sampling_probabilities([example.sequence for example in seen], filmed_share=0.5)
    chosen = np.random.default_rng(setup.seed).choice(
        len(seen), min(EXAMPLES, len(seen)), replace=False, p=probabilities
    )
    frames = [prepare(head, seen[index]) for index in chosen]
    filters = setup.network(
        lambda: nn.ParameterDict(
            {axis: torch.from_numpy(taps) for axis, taps in bilateral.initial_filters().items()}
        )
    )

    def loss_of(random: np.random.Generator) -> Tensor:
        return torch.stack(
            [frame_loss(filters, frames[i]) for i in random.integers(len(frames), size=BATCH)]
        ).mean()

    steps = fit(setup, filters, loss_of, steps=STEPS, optimiser=torch.optim.Adam(filters.parameters(), 5e-3))
    held_back = [prepare(head, example) for example in examples if example.held_back]
    losses = [frame_loss(filters, frame).item() for frame in held_back]
    setup.save(
        filters,
        data=Counter(seen[index].source for index in chosen),
        recipe=f"{__name__}: {steps} steps of {BATCH}",
        score={"held-back loss": round(float(np.mean(losses)), 3) if losses else None},
        licence=RESEARCH_ONLY,
        cues={"flow": setup.flow},
    )
