"""HOTA (Luiten et al. 2021), IDF1 (Ristani et al. 2016) and MOTA (Bernardin and Stiefelhagen 2008).

They equal TrackEval's, and take any similarity in 0..1: of boxes, masks or points.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

MATCH_SIMILARITY = 0.5
"""The least at which IDF1 and MOTA take two detections for the same."""
HOTA_SIMILARITIES = np.arange(0.05, 0.99, 0.05)
"""The paper's alphas, over which HOTA is averaged."""
_CONTINUITY_BONUS = 1000  # Outweighs any similarity.
_EPSILON = np.finfo(float).eps


class Frame(NamedTuple):
    true_ids: np.ndarray
    """(G,) distinct integers."""
    predicted_ids: np.ndarray
    """(P,) likewise."""
    similarity: np.ndarray
    """(G, P) in 0..1."""


class Detections(NamedTuple):
    """MOTA's counts in one frame."""

    tp: int
    fp: int
    fn: int
    id_switches: int


@dataclass(frozen=True)
class TrackCounts:
    """What the measures are made of. Those of several sequences add up."""

    frames: list[Detections]
    idtp: int
    """Matches under the best assignment of predicted ids to true ones."""
    hota_tp: list[int]
    """Matches, by alpha."""
    association: list[float]
    """Their association accuracies, summed, by alpha."""

    @classmethod
    def pool(cls, sequences: Iterable[Self]) -> Self:
        sequences = list(sequences)
        return cls(
            [frame for each in sequences for frame in each.frames],
            sum(each.idtp for each in sequences),
            np.sum([each.hota_tp for each in sequences], axis=0).tolist(),
            np.sum([each.association for each in sequences], axis=0).tolist(),
        )

    @property
    def total(self) -> Detections:
        return Detections(*np.array(self.frames, int).reshape(-1, 4).sum(0).tolist())

    def measures(self) -> dict[str, float]:
        """At most 1, and 0 where there is nothing to measure. Only MOTA can be negative."""
        tp, fp, fn, switches = self.total
        true, predicted, matches = tp + fn, tp + fp, np.array(self.hota_tp)
        detection = matches / np.maximum(1, true + predicted - matches)
        association = self.association / np.maximum(1, matches)
        return {
            "hota": float(np.sqrt(detection * association).mean()),
            "deta": float(detection.mean()),
            "assa": float(association.mean()),
            "idf1": 2 * self.idtp / max(1, true + predicted),
            "idp": self.idtp / max(1, predicted),
            "idr": self.idtp / max(1, true),
            "mota": (tp - fp - switches) / true if true else 0.0,
        }


def score_tracks(frames: Iterable[Frame]) -> TrackCounts:
    """Of one sequence, from all its frames in order. Plain tuples will do."""
    frames = list(frames)
    rows, true_lengths = _renumber([true for true, _, _ in frames])
    columns, predicted_lengths = _renumber([predicted for _, predicted, _ in frames])
    numbered = [
        Frame(true, predicted, np.asarray(similarity, float))
        for true, predicted, (_, _, similarity) in zip(rows, columns, frames, strict=True)
    ]
    for index, (true, predicted, similarity) in enumerate(numbered):
        if similarity.shape != (expected := (len(true), len(predicted))):
            raise ValueError(
                f"frame {index}: expected similarities of shape {expected}, not {similarity.shape}"
            )
    lengths = true_lengths[:, None] + predicted_lengths
    return TrackCounts(
        _clear(numbered, len(lengths)), _identity(numbered, lengths.shape), *_hota(numbered, lengths)
    )


def match(similarity: np.ndarray, bonus: np.ndarray | float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the best one-to-one pairs among those that are similar enough."""
    gain = np.where(similarity >= MATCH_SIMILARITY - _EPSILON, similarity + bonus, 0)
    rows, columns = linear_sum_assignment(-gain)
    kept = gain[rows, columns] > 0
    return rows[kept], columns[kept]


def _renumber(ids: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each frame's ids as 0, 1, 2 ..., and in how many frames each is."""
    distinct, lengths = np.unique(np.concatenate([np.empty(0, int), *ids]), return_counts=True)
    return [distinct.searchsorted(own) for own in ids], lengths


def _clear(frames: list[Frame], objects: int) -> list[Detections]:
    """A match of the frame before is kept if it can be, but a switch counts after a gap of any length."""
    latest, before, counts = np.full(objects, -1), np.full(objects, -1), []
    for true, predicted, similarity in frames:
        rows, columns = match(similarity, _CONTINUITY_BONUS * (before[true, None] == predicted))
        found, ids = true[rows], predicted[columns]
        switches = int(np.count_nonzero((latest[found] >= 0) & (latest[found] != ids)))
        if similarity.size:  # TrackEval carries matches across a frame in which either side is empty.
            before[:] = -1
        latest[found] = before[found] = ids
        counts.append(Detections(len(ids), len(predicted) - len(ids), len(true) - len(ids), switches))
    return counts


def _identity(frames: list[Frame], shape: tuple[int, ...]) -> int:
    together = np.zeros(shape, int)
    for true, predicted, similarity in frames:
        together[np.ix_(true, predicted)] += similarity >= MATCH_SIMILARITY
    return int(together[linear_sum_assignment(together, maximize=True)].sum())


def _hota(frames: list[Frame], lengths: np.ndarray) -> tuple[list[int], list[float]]:
    """``lengths`` is (true ids, predicted ids): the frames of the one plus those of the other."""
    together = np.zeros(lengths.shape)
    for true, predicted, similarity in frames:
        rivals = similarity.sum(0) + similarity.sum(1, keepdims=True) - similarity
        together[np.ix_(true, predicted)] += similarity / np.maximum(rivals, _EPSILON)
    alignment = together / (lengths - together)

    pairs, similarities = [np.empty(0, int)], [np.empty(0)]
    for true, predicted, similarity in frames:
        rows, columns = linear_sum_assignment(-alignment[np.ix_(true, predicted)] * similarity)
        pairs.append(true[rows] * lengths.shape[1] + predicted[columns])
        similarities.append(similarity[rows, columns])
    matched, closeness = np.concatenate(pairs), np.concatenate(similarities)

    matches, association = [], []
    for alpha in HOTA_SIMILARITIES:
        pair, count = np.unique(matched[closeness >= alpha - _EPSILON], return_counts=True)
        matches.append(int(count.sum()))
        association.append(float((count**2 / (lengths.flat[pair] - count)).sum()))
    return matches, association
