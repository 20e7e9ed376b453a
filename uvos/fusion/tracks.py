"""What the tracker remembers of an object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uvos.fusion.calibration import Evidence
from uvos.fusion.crops import Box
from uvos.fusion.evidence import Look

_SURE = 3.0
"""A frame counts as proof of motion when a quarter of the object has this logit."""
USUAL_RATE = 25
"""Frames a second. Frames that come faster repeat each other's evidence."""
_LONGEST_LIFE, _LONGEST_SHOT = 40, 12
"""Frames, beyond which more of them say nothing new."""


class Sighting(NamedTuple):
    """An object, or a piece of one, in one frame."""

    mask: np.ndarray
    look: Look
    velocity: np.ndarray
    """x and y, in cells a frame."""
    pace: float
    """Its speed against the scene."""
    ridden: bool

    @property
    def corners(self) -> np.ndarray:
        """(2, 2): x and y of its box's first and last corner."""
        return np.reshape(Box.around(self.mask), (2, 2)).astype(float)

    def keeps_pace_with(self, other: Sighting) -> bool:
        return bool(np.hypot(*(self.velocity - other.velocity)) < 0.15 + 0.35 * max(self.pace, other.pace))


@dataclass
class Track:
    id: int
    look: Look
    extent: np.ndarray
    """(2, 2) corners of the whole object. It moves on with the object, so it covers hidden parts too."""
    velocity: np.ndarray
    area: float = 0
    hidden: int = 0
    """Frames since it was last seen."""
    moving: int = 0
    """Frames in which it was seen to move."""
    proofs: int = 0
    strength: float = 0
    """The sum of the network's logit over the ``moving`` frames."""
    peak: float = 0
    cover: float = 0
    """The sum over them of its share of the frame."""
    ridden: int = 0
    """How many of them showed a person on a mount."""

    def see(self, sighting: Sighting, logit: float | None) -> None:
        """The ``logit`` that it moves, or None where it stands still."""
        area, corners = float(sighting.mask.sum()), sighting.corners
        self.area = max(area, 0.95 * self.area)
        # A sliver at the frame's edge or behind a tree says little about the whole.
        trust = (area / self.area) ** 2
        share = 0.02 if logit is None else max(0.15, 1 / (self.moving + 1))
        self.look = self.look.towards(sighting.look, share * trust)
        self.velocity = self.velocity + trust * (sighting.velocity - self.velocity)
        moved = self.extent + self.velocity
        moved = corners if self.hidden else moved + 0.1 * trust * (corners - moved)
        self.extent = np.array([np.minimum(moved[0], corners[0]), np.maximum(moved[1], corners[1])])
        self.hidden = 0
        if logit is not None:
            self.moving += 1
            self.proofs += logit > _SURE
            self.strength += logit
            self.peak = max(self.peak, logit)
            self.cover += area / sighting.mask.size
            self.ridden += sighting.ridden

    def miss(self) -> None:
        self.hidden += 1
        self.extent = self.extent + self.velocity

    def absorb(self, other: Track) -> None:
        """``other`` proved to be this object or a part, and doubts about a part do not taint the whole."""
        if other.proofs > 0.5 * other.moving or other.proofs > self.proofs:
            self.moving += other.moving
            self.proofs += other.proofs
            self.strength += other.strength
            self.peak = max(self.peak, other.peak)
            self.cover += other.cover
            self.ridden += other.ridden

    def distance_to(self, sighting: Sighting) -> float:
        """From where the object should be, in its own half sizes: under 1 is inside its extent."""
        offset = sighting.corners.mean(0) - self.extent.mean(0)
        return float(np.abs(offset / ((self.extent[1] - self.extent[0]) / 2 + 3 + self.hidden / 2)).max())

    def evidence(self, shot_length: float, rate: float) -> Evidence:
        """``rate`` is in frames a second, and at least the usual one."""
        worth = USUAL_RATE / rate
        return Evidence(
            strength=self.strength / self.moving,
            peak=self.peak,
            duration=np.log(np.clip(self.moving * worth, 1, _LONGEST_LIFE)),
            size=np.log(self.cover / self.moving),
            opportunity=np.log(np.clip(shot_length * worth, 1, _LONGEST_SHOT)),
        )

    @property
    def has_rider(self) -> bool:
        return self.ridden > 0.5 * self.moving


_NUMBERS = ("id", "area", "hidden", "moving", "proofs", "strength", "peak", "cover", "ridden")


def pack(tracks: list[Track]) -> dict[str, np.ndarray]:
    names = (*_NUMBERS, "extent", "velocity")
    return {name: np.array([getattr(track, name) for track in tracks]) for name in names} | pack_looks(
        [track.look for track in tracks]
    )


def unpack(state: dict[str, np.ndarray]) -> list[Track]:
    return [
        Track(
            look=look,
            extent=state["extent"][row],
            velocity=state["velocity"][row],
            **{name: state[name][row].item() for name in _NUMBERS},
        )
        for row, look in enumerate(unpack_looks(state))
    ]


def pack_looks(looks: list[Look]) -> dict[str, np.ndarray]:
    return {
        "features": np.array([look.features for look in looks]),
        "colours": np.array([look.colours for look in looks]),
    }


def unpack_looks(state: dict[str, np.ndarray]) -> list[Look]:
    return list(map(Look, state["features"], state["colours"], strict=False))
