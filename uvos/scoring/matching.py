"""Per-object scores over a sequence, with predicted ids matched to true ones as DAVIS 2017 does it.

These faults of the 2017 kit are not copied: decay is wrong beyond 256 frames; rows can be given to the wrong
object; 0/255 masks read as void or as 255 proposals; errors exit with status 0; an old CSV is reprinted
without rescoring.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from uvos.scoring.measures import FOUND_ABOVE, Comparison, compare

MOST_PROPOSALS = 20
"""DAVIS 2017's cap."""


@dataclass(frozen=True)
class Matching:
    objects: np.ndarray
    """(G,) true ids."""
    matched: np.ndarray
    """(G,) the predicted id of each, or 0 if none overlaps it."""
    j: np.ndarray
    """(G, T) in 0..1."""
    f: np.ndarray
    switches: np.ndarray
    """(G,) how often the id that covers the object (J > 0.5) differs from the last id that did."""
    proposals: int
    """Predicted ids in the scored frames."""

    @property
    def spurious(self) -> int:
        """Predicted ids that are no true object's match."""
        return self.proposals - int(np.count_nonzero(self.matched))


def score_objects(frames: Iterable[tuple[np.ndarray, np.ndarray]], davis2017: bool = False) -> Matching:
    """Match once for the whole sequence, so as to maximise J&F. ``frames`` are (true, predicted) ids, (H, W).

    With ``davis2017``, objects are numbered up to the first frame's highest id, and only the 20 lowest
    predicted ids compete.
    """
    tables = [compare(truth, predicted) for truth, predicted in frames]
    objects = np.unique(np.concatenate([table.true_ids for table in tables]))[1:]
    predicted = np.unique(np.concatenate([table.predicted_ids for table in tables]))[1:]
    candidates = predicted
    if davis2017:
        objects = objects[objects <= tables[0].true_ids[-1]]
        highest = predicted.max(initial=0)
        # Below the cap, the official kit takes an id that was skipped for an empty proposal.
        candidates = np.arange(1, highest + 1) if highest <= MOST_PROPOSALS else predicted[:MOST_PROPOSALS]
    candidates = np.pad(candidates, (0, max(0, len(objects) - len(candidates))))

    gain = sum(_look_up(table, objects[:, None], candidates).sum(0) for table in tables)
    chosen = candidates[linear_sum_assignment(gain, maximize=True)[1]]
    j, f = np.stack([_look_up(table, objects, chosen) for table in tables], axis=-1)
    present = np.stack([np.isin(objects, table.true_ids) for table in tables], axis=-1)
    matched = np.where((present & (j > 0)).any(1), chosen, 0)
    switches = np.array([_count_switches(tables, label) for label in objects], int)
    return Matching(objects, matched, j, f, switches, len(predicted))


def _position(present: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Where ``ids`` stand in ``present``; 0, the empty mask, for those that are absent."""
    at = np.searchsorted(present, ids) % len(present)
    return np.where(present[at] == ids, at, 0)


def _look_up(table: Comparison, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(2, ...) J and F of the pairs of ids that ``true`` and ``predicted`` broadcast to."""
    pairs = _position(table.true_ids, true), _position(table.predicted_ids, predicted)
    return np.stack([table.j[pairs], table.f[pairs]])


def _count_switches(tables: list[Comparison], label: np.ndarray) -> int:
    covering = [
        table.predicted_ids[table.j[row] > FOUND_ABOVE]
        for table in tables
        if (row := _position(table.true_ids, label))
    ]
    return int(np.count_nonzero(np.diff(np.concatenate(covering))))
