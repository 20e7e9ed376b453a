"""What no network is trained on, and how each scores there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from uvos.scoring.measures import jaccard
from uvos.training.data.examples import Example

HELD_BACK = ("bus", "elephant", "kite-walk", "motorbike", "soccerball", "train")
"""Every fifth sequence of DAVIS 2016 train. Every choice is made on them."""


def held_back_scores(examples: Sequence[Example], masks: Iterable[np.ndarray]) -> dict[str, float]:
    """The mean J of ``masks`` against what moves, for each kind of example."""
    scores = defaultdict(list)
    for example, mask in zip(examples, masks, strict=True):
        kind = example.kind + " with a crowd" * example.crowded
        scores[kind].append(jaccard(example.movers()[example.instances()] > 0, mask))
    return {
        f"J of held-back frames, {kind}": round(100 * float(np.mean(js)), 1) for kind, js in scores.items()
    }
