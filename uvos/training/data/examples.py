"""The examples that every head learns from, computed once and kept in HDF5 shards.

An example is one picture with its instances and frozen features, and the way in which it moves. DAVIS
frames move as filmed; photographs are animated (see ``animation``); the rest is generated ``footage``.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from uvos.cues.background import PLANES
from uvos.cues.fields import unpack_flow
from uvos.io.frames import unpack_image
from uvos.training.data.photographs.animation import REACH

_FILMED_SHARE = 0.36
"""Of the samples. DAVIS has the only real motion, but few objects."""
_JOINT_LABELS = {
    *("bmx-bumps", "horsejump-low", "motocross-bumps", "motorbike", "scooter-gray", "stroller", "train"),
    *("hockey", "kite-walk", "paragliding", "surf", "swing", "tennis"),
}
"""DAVIS 2016 train sequences whose one label covers several things, such as a rider and a horse."""


@dataclass(frozen=True)
class Motion:
    before: list[np.ndarray]
    """Flows to t-1, t-2 and t-3, as ``fields.flows_around`` gives them."""
    after: list[np.ndarray]
    movers: np.ndarray
    """For each instance label, the label of the moving object that it is part of, or 0 if it stands still."""


@dataclass(frozen=True)
class Example:
    """Reads from its shard on demand."""

    group: h5py.Group

    @property
    def source(self) -> str:
        """``davis``, ``duts``, ``voc``, ``coco``, ``generated`` or ``degraded`` (DAVIS again)."""
        return self.group.attrs["source"]

    @property
    def name(self) -> str:
        """``sequence/frame`` for DAVIS."""
        return self.group.attrs["name"]

    @property
    def sequence(self) -> str:
        """Empty for a photograph."""
        return self.name.rpartition("/")[0]

    @property
    def held_back(self) -> bool:
        return bool(self.group.attrs["held_back"])

    @property
    def filmed(self) -> bool:
        """Whether its motion is real."""
        return bool(self.group.attrs["filmed"])

    @property
    def kind(self) -> str:
        """``filmed`` or ``animated`` if it is sharp; else ``degraded`` or ``generated``."""
        if self.source in ("degraded", "generated"):
            return self.source
        return "filmed" if self.filmed else "animated"

    @property
    def crowded(self) -> bool:
        return bool(self.group.attrs["crowded"])

    @property
    def separate(self) -> bool:
        """Whether each label is surely one object."""
        return self.source != "duts" and self.sequence not in _JOINT_LABELS

    def image(self) -> np.ndarray:
        return unpack_image(self.group["image"][()])

    def instances(self) -> np.ndarray:
        """(H, W) uint8 labels of all objects. ``motion.movers[instances]`` keeps those that move."""
        return self.group["instances"][()]

    def features(self) -> np.ndarray:
        """(22, 39, 768) int8, in units of ``FEATURE_STEP``."""
        return self.group["features"][()]

    def change(self) -> np.ndarray:
        """The scan's change map: without support, if there were too few frames to make one."""
        return self.group["change"][()] if "change" in self.group else np.zeros((len(PLANES), 1, 1), np.uint8)

    def movers(self) -> np.ndarray:
        """As in ``motion``, without reading the flows."""
        return self.group["movers"][()]

    def motion(self) -> Motion:
        flows = [unpack_flow(packed) for packed in self.group["flows"][()]]
        return Motion(flows[:REACH], flows[REACH:], self.movers())


def read_examples(shards: Sequence[Path]) -> list[Example]:
    return [Example(group) for shard in shards for group in h5py.File(shard, locking=False).values()]


def sampling_probabilities(sequences: Sequence[str], filmed_share: float = _FILMED_SHARE) -> np.ndarray:
    """Filmed sequences share ``filmed_share`` equally, whatever their length. Others have no name."""
    counts = Counter(sequences)
    filmed = len(counts.keys() - {""})
    weights = np.array(
        [(filmed_share / filmed if name else 1 - filmed_share) / counts[name] for name in sequences]
    )
    return weights / weights.sum()
