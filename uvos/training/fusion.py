"""Recipe for ``fusion.safetensors``, the motion network."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos import devices
from uvos.fusion.network import MotionNetwork, Outputs, load_network
from uvos.io.frames import resize
from uvos.training.bank import LABELS, Batch, Judge, load_bank, varied
from uvos.training.examples import Example, read_examples, sampling_odds
from uvos.training.held_back import held_back_scores
from uvos.training.loop import RESEARCH_ONLY, Run, fit
from uvos.training.losses import mask_loss
from uvos.training.muon import Muon
from uvos.training.scenes import SHAPE

STEPS = 7000
BATCH = 48


def _looked_up(table: Tensor, labels: Tensor) -> Tensor:
    return table.gather(1, labels.flatten(1).long()).view_as(labels)


def _contact(labels: Tensor) -> Tensor:
    """Where two objects are within reach."""
    highest, lowest = (
        F.max_pool2d(each.float(), 7, 1, 3)
        for each in (labels, -torch.where(labels > 0, labels, LABELS).float())
    )
    return highest > -lowest


def _grouping_loss(embedding: Tensor, labels: Tensor) -> Tensor:
    """Each object's cells lie within 1 of its mean, and other objects' beyond. (B, C, h, w) and (B, h, w)."""
    points = embedding.flatten(2).mT
    inside = (labels.flatten(1)[:, None] == torch.arange(1, LABELS, device=labels.device)[:, None]).float()
    areas = inside.sum(2, keepdim=True)
    weights, present = inside / areas.clamp(min=1), areas > 0
    with devices.full_precision():
        means = weights @ points
        squares = means.square().sum(2)[..., None] - 2 * means @ points.mT + points.square().sum(2)[:, None]
    errors = F.binary_cross_entropy_with_logits(
        6 * (1 - squares.clamp(min=1e-3).sqrt()), inside, reduction="none"
    )
    return (errors * present * weights.sum(1, keepdim=True)).sum((1, 2)) / present.sum((1, 2)).clamp(
        min=1
    ) ** 1.5


def _loss(outputs: Outputs, batch: Batch, separate: Tensor, complete: Tensor) -> Tensor:
    """``separate`` and ``complete`` say for each example how far its labels can be trusted."""
    labels, movers = batch.instances, _looked_up(batch.movers, batch.instances)
    contact = _contact(labels)
    # Within a label that may cover a rider and a mount, any answer is right.
    known = separate.view(-1, 1, 1) | contact | (labels == 0)
    groups = torch.where(movers > 0, movers, labels)[:, 2::4, 2::4]
    return (
        mask_loss(outputs.moving, (movers > 0).float())
        + torch.where(complete, 0.5, 0.2) * mask_loss(outputs.objectness, (labels > 0).float())
        + 0.6 * mask_loss(outputs.contact.masked_fill(~known, -20), contact.float())
        + 0.3 * _grouping_loss(outputs.embedding, groups)
    ).mean()


def judged(judge: Judge, bank: Batch, rows: Sequence[int]) -> Iterator[np.ndarray]:
    """For each of ``rows``, the (2, 8h, 8w) logits of moving and of objectness."""

    def compute(some: list[int]) -> np.ndarray:
        with devices.inference():
            outputs = judge(bank[devices.tensor(np.array(some))])
        return devices.array(torch.stack([outputs.moving, outputs.objectness], 1))

    return (logits for _, logits in devices.batched(compute, rows))


def _odds(examples: Sequence[Example], bank: Batch) -> Tensor:
    odds = sampling_odds([example.sequence if example.filmed else "" for example in examples], 0.35)
    odds *= [not example.held_back for example in examples]
    # Objects seldom meet, and telling them apart there is hard to learn: hardest where they move as one.
    meetings = []
    for start in range(0, len(examples), 64):
        some = bank[start : start + 64]
        labels = some.instances[:, ::2, ::2]
        movers = _looked_up(some.movers, labels)
        apart, met = (_contact(each).sum((1, 2)) for each in (movers, labels * (movers > 0)))
        meetings.append(torch.where(met - apart > 60, 4, torch.where(apart > 60, 3, 1)))
    return devices.tensor(odds) * torch.cat(meetings)


def train(run: Run) -> None:
    examples = read_examples(run.examples)
    bank, size = load_bank(examples), run.batch or BATCH
    odds = _odds(examples, bank)
    # DAVIS labels no still objects, and neither are they labelled behind a crowd.
    trusted = devices.tensor(
        np.array([(each.separate, not (each.filmed or each.crowded)) for each in examples])
    )
    network = run.network(lambda: load_network(run.start_from) if run.start_from else MotionNetwork())
    judge = Judge(network)

    def loss_of(_: np.random.Generator) -> Tensor:
        rows = torch.multinomial(odds, size, replacement=True)
        batch = varied(bank[rows])
        return _loss(judge(batch), batch, *trusted[rows].T)

    optimiser = Muon(network.parameters(), 1.5e-3 if run.start_from else 4e-3)
    steps = fit(run, network, loss_of, steps=STEPS, optimiser=optimiser)
    held_back = {row: example for row, example in enumerate(examples) if example.held_back}
    masks = (resize(logits[0], SHAPE) > 0 for logits in judged(judge, bank, list(held_back)))
    run.save(
        network,
        data=sorted({example.source for example in examples}),
        recipe=f"uvos.training.fusion: {steps} steps of {size} from {int(odds.count_nonzero())} examples",
        score=held_back_scores(list(held_back.values()), masks),
        width=network.width,
        licence=RESEARCH_ONLY,
        cues={"flow": run.flow},
    )
