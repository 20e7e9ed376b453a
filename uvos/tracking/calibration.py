"""The probability that a track is a moving object, from the evidence of its whole life."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from uvos.cues.instances import sigmoid
from uvos.tracking.tracklets import Shot
from uvos.tracking.tracks import Track
from uvos.weights import linear_layer

LIKELY = 0.5
"""A track this probable is followed through its pauses and finely outlined."""
CONCEIVABLE = 0.1
"""A track less probable than this is forgotten, whatever the sensitivity."""
_LONGEST_LIFE, _LONGEST_SHOT = 40, 12
"""Frames at the usual rate, beyond which more of them say nothing new."""
_FARTHEST = 2
"""Sizes of its own that an object must travel over the scene to be no onlooker, nor a leaf."""
_LONG_FOOTAGE = 800
"""Frames at the usual rate, beyond which movers get no rarer."""


class Evidence(NamedTuple):
    strength: float
    """The logit of motion, averaged over the frames in which the track moves, by its area there."""
    duration: float
    """The log of the number of those frames, at the usual rate."""
    size: float
    """The log of the mean share of the frame that it covers in them."""
    upstaged: float
    """Its mean ``lag``, fading as it travels: high for an onlooker who sways beside something fast."""
    opportunity: float
    """The log of the length of its shot, at the usual rate. In a very short one, nothing can last."""
    rarity: float
    """The logit that it loses for coming and going without getting anywhere. The verdict learns from short
    clips in which something moves; in long footage, such a track is far more often a leaf or a glint."""

    @classmethod
    def of(cls, track: Track, shot: Shot) -> Self:
        moving = track.path[track.path["logit"] >= 0]
        steps = np.diff(moving["centre"], axis=0) - moving["pan"][1:] * np.diff(moving["frame"])[:, None]
        reach = np.hypot(*np.ptp(np.cumulative_sum(steps, axis=0, include_initial=True), axis=0))
        travel = reach / moving["area"].max() ** 0.5
        stationary = max(0, 1 - travel / _FARTHEST)
        absent = 1 - len(track.path) / (len(shot.frames) - sum(map(len, shot.idle)))
        length = len(shot.frames) * shot.worth
        return cls(
            strength=np.average(moving["logit"], weights=moving["area"]),
            duration=np.log(np.clip(len(moving) * shot.worth, 1, _LONGEST_LIFE)),
            size=np.log(moving["area"].mean()),
            upstaged=np.average(moving["lag"], weights=moving["area"]) * stationary,
            opportunity=np.log(np.clip(length, 1, _LONGEST_SHOT)),
            rarity=stationary
            * absent
            * np.log(np.clip(length, _LONGEST_LIFE, _LONG_FOOTAGE) / _LONGEST_LIFE),
        )


LEARNT = Evidence._fields.index("rarity")
"""How many of the fields have a learnt weight."""


def probability(evidence: np.ndarray, layer: Path) -> np.ndarray:
    """(N,) from rows of ``Evidence``, by logistic regression."""
    weight, bias = linear_layer(layer, LEARNT, 1)
    return sigmoid(evidence[:, :LEARNT] @ weight[:, 0] + bias - evidence[:, LEARNT])
