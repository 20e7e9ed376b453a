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
from uvos.training.embeddings import predict
from uvos.training.examples import Example, read_examples, sampling_odds
from uvos.training.loop import RESEARCH_ONLY, Run, fit

STEPS = 300
BATCH = 8
EXAMPLES = 450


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
    background = LEAST_BACKGROUND + (0.99 - LEAST_BACKGROUND) * probability
    groups = [frame.moving, ~frame.moving * frame.objectness, ~frame.moving]
    weight = sum(devices.tensor(group / (group.sum() + 100)).float() for group in groups)
    likelihood = torch.where(devices.tensor(frame.moving), 1 - background, background)
    return -(weight * likelihood.log()).sum()


def train(run: Run) -> None:
    head = weights.load(EmbeddingHead(), run.weights["embeddings"])
    examples = read_examples(run.examples)
    seen = [example for example in examples if not example.held_back]
    odds = sampling_odds([example.sequence for example in seen], filmed_share=0.5)
    chosen = np.random.default_rng(run.seed).choice(
        len(seen), min(EXAMPLES, len(seen)), replace=False, p=odds
    )
    frames = [prepare(head, seen[index]) for index in chosen]
    filters = run.network(
        lambda: nn.ParameterDict(
            {axis: torch.from_numpy(taps) for axis, taps in bilateral.initial_filters().items()}
        )
    )

    def loss_of(random: np.random.Generator) -> Tensor:
        return torch.stack(
            [frame_loss(filters, frames[i]) for i in random.integers(len(frames), size=BATCH)]
        ).mean()

    steps = fit(run, filters, loss_of, steps=STEPS, optimiser=torch.optim.Adam(filters.parameters(), 5e-3))
    held_back = [prepare(head, example) for example in examples if example.held_back]
    losses = [frame_loss(filters, frame).item() for frame in held_back]
    run.save(
        filters,
        data=Counter(seen[index].source for index in chosen),
        recipe=f"uvos.training.bnn, {steps} steps of {BATCH}",
        score={"held-back loss": round(float(np.mean(losses)), 3) if losses else None},
        licence=RESEARCH_ONLY,
        cues={"flow": run.flow},
    )
