"""Recipe for ``affinity.safetensors``, which says whether two masks are parts of one object.

It learns from the parts that ``grouping`` finds, as they are put together by their true labels.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from uvos import weights
from uvos.cues.instances import sigmoid
from uvos.cues.patches import FEATURE_STEP
from uvos.cues.regions import distance_to, grown
from uvos.errors import UserError
from uvos.fusion.affinity import CUES, HIDDEN, cues_of
from uvos.fusion.evidence import LOGIT_LIMIT, Maps
from uvos.fusion.grouping import find_pieces
from uvos.fusion.network import MotionNetwork
from uvos.io.frames import resize_labels
from uvos.nn import devices
from uvos.training.data.examples import Example, read_examples
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.recipes.fusion import inputs_of

STEPS = 4000
BATCH = 512
_PURE = 0.7
"""The share of a part that one object must cover, for it to count as that object's."""
_MOST_PARTS, _MOST_PAIRS = 16, 24
"""Of one example."""
_NOISE = 0.25
"""Added to the cues, in their standard deviations, so that none is trusted to its last digit."""

type _Part = tuple[int, np.ndarray]
"""A true label and a mask."""


def _maps(network: MotionNetwork, example: Example) -> Maps:
    motion = example.motion()
    with devices.inference():
        outputs = network([inputs_of(example)])
    logits = torch.cat([outputs.moving, outputs.objectness, outputs.contact]).clamp(-LOGIT_LIMIT, LOGIT_LIMIT)
    return Maps.of(
        devices.array(logits),
        devices.array(outputs.embedding[0].permute(1, 2, 0)),
        (motion.after[0] - motion.before[0]) / 2,
        example.image(),
        example.features() * np.float32(FEATURE_STEP),
    )


def _parts(maps: Maps, instances: np.ndarray) -> Iterator[_Part]:
    for part in find_pieces(np.maximum(sigmoid(maps.motion), maps.objectness), maps, lambda *_: -1)[
        :_MOST_PARTS
    ]:
        counts = np.bincount(instances[part], minlength=2)[1:]
        if counts.max() > _PURE * np.count_nonzero(part):
            yield int(counts.argmax()) + 1, part


def _pairs(parts: list[_Part], random: np.random.Generator) -> Iterator[tuple[_Part, _Part]]:
    """Those that are near each other, while the parts of each object are joined, nearest first."""

    def gap(first: _Part, second: _Part) -> float:
        return distance_to(first[1])[second[1]].min() / max(first[1].sum(), second[1].sum()) ** 0.5

    left = dict(enumerate(parts))
    gaps = {pair: gap(*map(left.__getitem__, pair)) for pair in combinations(left, 2)}
    yield from ((left[a], left[b]) for (a, b), value in gaps.items() if value < 1)
    while same := [(a, b) for a, b in gaps if left[a][0] == left[b][0]]:
        kept, gone = min(same, key=lambda pair: gaps[pair] + 0.1 * random.random())
        left[kept] = left[kept][0], left[kept][1] | left.pop(gone)[1]
        gaps = {
            (a, b): gap(left[a], left[b]) if kept in (a, b) else gaps[a, b] for a, b in combinations(left, 2)
        }
        yield from ((left[a], left[b]) for (a, b), value in gaps.items() if kept in (a, b) and value < 1)


def labelled_pairs(maps: Maps, example: Example, random: np.random.Generator) -> np.ndarray:
    """Rows of cues, then whether the two are one object, then a weight that is less for a scrap."""
    movers = example.movers()

    def is_asked(first: _Part, second: _Part) -> bool:
        if first[0] != second[0] and 0 < movers[first[0]] == movers[second[0]]:
            return False  # Two that move as one may be a rider and a mount, or neighbours.
        both_move = all(maps.motion[mask].mean() > 0 for _, mask in (first, second))
        return bool(both_move or (grown(first[1], 1) & second[1]).any())

    parts = list(_parts(maps, resize_labels(example.instances(), maps.motion.shape)))
    pairs = [pair for pair in _pairs(parts, random) if is_asked(*pair)]
    rows = []
    for index in random.permutation(len(pairs))[:_MOST_PAIRS]:
        (label, first), (other, second) = pairs[index]
        smaller, larger = sorted((first.sum(), second.sum()))
        rows.append([*cues_of(maps, first, second), label == other, (smaller / larger) ** 0.5])
    return np.array(rows, np.float32).reshape(-1, CUES + 2)


def _balanced(tables: Sequence[tuple[Example, np.ndarray]], held_back: bool) -> np.ndarray:
    """One table, in which each kind of example weighs the same."""
    kinds = np.concatenate([[each.kind] * len(rows) for each, rows in tables])
    chosen = np.concatenate([np.full(len(rows), each.held_back == held_back) for each, rows in tables])
    kinds, table = kinds[chosen], np.concatenate([rows for _, rows in tables])[chosen]
    for kind in np.unique(kinds):
        table[kinds == kind, -1] /= table[kinds == kind, -1].sum()
    return table


def _errors(network: nn.Module, table: np.ndarray) -> dict[str, float]:
    wrong = (devices.array(network(devices.tensor(table[:, :CUES])))[:, 0] > 0) != table[:, -2]
    return {
        f"held-back pairs of {name} that are misjudged, %": round(
            100 * float(np.average(wrong[rows], weights=table[rows, -1])), 1
        )
        for name, rows in (("one object", table[:, -2] == 1), ("two objects", table[:, -2] == 0))
        if rows.any()
    }


@torch.no_grad()
def _rescale(layer: nn.Linear, mean: Tensor, spread: Tensor) -> None:
    """Makes it do to x what it did to (x - mean) / spread."""
    layer.weight.div_(spread)
    layer.bias.sub_(layer.weight @ mean)


def train(setup: TrainingSetup) -> None:
    examples = [each for each in read_examples(setup.examples) if not each.crowded]
    random = np.random.default_rng(setup.seed)
    motion_network = weights.load(MotionNetwork(), setup.weights["fusion"])
    tables = [
        (each, labelled_pairs(_maps(motion_network, each), each, random))
        for each in tqdm(examples, "parts", mininterval=5)
    ]
    seen, held_back = _balanced(tables, held_back=False), _balanced(tables, held_back=True)
    if not len(seen):
        raise UserError(
            f"{setup.weights['fusion']}: found no two parts in any example, so there is nothing to learn"
        )
    cues, same, chances = devices.tensor(seen[:, :CUES]), devices.tensor(seen[:, -2]), seen[:, -1].cumsum()
    mean, spread = cues.mean(0), cues.std(0, correction=0) + 1e-3
    network = setup.network(lambda: nn.Sequential(nn.Linear(CUES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)))
    first = cast(nn.Linear, network[0])
    if setup.start_from:
        _rescale(first, -mean / spread, 1 / spread)

    def loss_of(random: np.random.Generator) -> Tensor:
        rows = devices.tensor(chances.searchsorted(random.uniform(0, chances[-1], BATCH)))
        standard = (cues[rows] - mean) / spread
        with devices.full_precision():
            logits = network(standard + _NOISE * torch.randn_like(standard))[:, 0]
        return F.binary_cross_entropy_with_logits(logits, same[rows])

    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.1)
    steps = fit(setup, network, loss_of, steps=STEPS, optimiser=optimiser)
    _rescale(first, mean, spread)
    setup.save(
        network,
        data=sorted({each.source for each in examples}),
        recipe=f"{__name__}: {steps} steps of {BATCH} from {len(seen)} pairs in {len(examples)} examples",
        score=_errors(network, held_back),
        licence=RESEARCH_ONLY,
        cues={"flow": setup.flow},
    )
