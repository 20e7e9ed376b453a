"""Carrying ids from frame to frame, which the paper times but does not describe.

An object takes the id that the flow brings to it. Failing that, that of a lost object that looked the same.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from uvos.errors import UserError

REMEMBERED = 64
"""Lost objects beyond this many are forgotten, the longest lost first."""
LEAST_OVERLAP = 0.1
LEAST_LIKENESS = 0.78
"""The cosine between two looks above which they may be one object's."""
FADING = 0.8
"""The share of a track's remembered look that outlasts each new sighting."""
YOUNG = 10
"""For this many frames a new track may turn out to be a lost one: a sliver seldom looks like the whole."""
LAST_ID = np.iinfo(np.uint16).max
_COLUMNS = ("ids", "looks", "parents", "born", "seen", "support")


class Tracker:
    """All that it knows is in ``state``, so that another job can go on from there.

    Each of ``_COLUMNS`` has a row for every track that it remembers, those in view first. ``born`` and
    ``seen`` are the ``clock`` at its first and last frames; ``support`` holds the sums of ``weigh``.
    """

    def __init__(self, state: dict[str, np.ndarray]) -> None:
        self.state = state

    def start_shot(self, shape: tuple[int, ...], channels: int) -> None:
        """Forget every object. Their ids are not used again."""
        self.state.setdefault("issued", np.zeros((), np.int64))
        self.state.setdefault("clock", np.zeros((), np.int64))
        self.state.update(
            labels=np.zeros(shape, np.uint16),
            ids=np.zeros(0, np.uint16),
            looks=np.zeros((0, channels), np.float32),
            parents=np.zeros(0, np.uint16),
            born=np.zeros(0, np.int64),
            seen=np.zeros(0, np.int64),
            support=np.zeros((0, 2)),
        )

    def identify(self, objects: np.ndarray, looks: np.ndarray, carried: np.ndarray) -> np.ndarray:
        """The ids of (H, W) ``objects`` 1 to n, given their (n, C) looks and the ids carried by the flow."""
        state = self.state
        overlap, likeness = self._overlap(objects, len(looks), carried), _likeness(looks, state["looks"])
        allowed = (overlap > LEAST_OVERLAP) | (likeness > LEAST_LIKENESS)
        rows = np.full(len(looks), -1)
        found, tracks = _match(overlap + likeness.clip(0), allowed)
        rows[found] = tracks
        sources = np.pad(overlap, [(0, 0), (1, 0)], constant_values=LEAST_OVERLAP).argmax(1)
        rows[rows < 0] = self._begin(looks[rows < 0], np.insert(state["ids"], 0, 0)[sources[rows < 0]])

        state["looks"][rows] += (1 - FADING) * (looks - state["looks"][rows])
        state["seen"][rows] = state["clock"]
        state["clock"] = np.array(state["clock"] + 1)
        self._keep(np.append(rows, np.setdiff1d(np.arange(len(state["ids"])), rows)[:REMEMBERED]))
        state["labels"] = np.array([0, *self.in_view()], np.uint16)[objects]
        return self.in_view()

    def in_view(self) -> np.ndarray:
        """The ids of the last frame's objects."""
        return self.state["ids"][self.state["seen"] == self.state["clock"] - 1]

    def rejoin(self, looks: np.ndarray) -> np.ndarray:
        """Young tracks in view become the lost ones that they now look like. (k, 2): id before and after.

        If the two were ever seen at once, the young one must have split from the other, as at an occluder.
        """
        state = self.state
        born = state["born"][: len(looks), None]
        likeness = _likeness(looks, state["looks"])
        split = (state["parents"][: len(looks), None] == state["ids"]) & (state["seen"] < state["clock"] - 1)
        allowed = (
            (state["clock"] - born <= YOUNG) & ((state["seen"] < born) | split) & (likeness > LEAST_LIKENESS)
        )
        young, lost = _match(likeness, allowed)
        renamed = state["ids"][np.stack([young, lost], 1)]
        for before, after in renamed:
            state["labels"][state["labels"] == before] = after
        for name in ("ids", "looks", "parents", "born"):
            state[name][young] = state[name][lost]
        state["support"][young] += state["support"][lost]
        self._keep(np.setdiff1d(np.arange(len(state["ids"])), lost))
        return renamed

    def weigh(self, areas: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """The strength of each track in view: its mean ``certainty`` of motion so far, weighted by area."""
        support = self.state["support"][: len(areas)]
        support += np.stack([areas * certainty, areas], 1)
        return support[:, 0] / support[:, 1]

    def _keep(self, rows: np.ndarray) -> None:
        self.state.update({name: self.state[name][rows] for name in _COLUMNS})

    def _begin(self, looks: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """The rows of a new track for each look. ``parents`` are the ids that they split from, or 0."""
        count, first = len(looks), len(self.state["ids"])
        now = np.full(count, self.state["clock"])
        for name, new in zip(
            _COLUMNS, (self._issue(count), looks, parents, now, now, np.zeros((count, 2))), strict=True
        ):
            self.state[name] = np.concatenate([self.state[name], new])
        return np.arange(first, first + count)

    def _overlap(self, objects: np.ndarray, count: int, carried: np.ndarray) -> np.ndarray:
        """(count, known) intersections over unions."""
        known = self.state["ids"]
        column = np.zeros(self.state["issued"] + 1, np.intp)
        column[known] = 1 + np.arange(len(known))
        shape = count + 1, len(known) + 1
        shared = np.bincount(
            (objects * shape[1] + column[carried]).ravel(), minlength=np.prod(shape)
        ).reshape(shape)
        union = shared.sum(0) + shared.sum(1, keepdims=True) - shared
        return (shared / union.clip(1))[1:, 1:]

    def _issue(self, count: int) -> np.ndarray:
        first = int(self.state["issued"]) + 1
        if first + count - 1 > LAST_ID:
            raise UserError(
                f"more than {LAST_ID} objects in one clip; split it with frames.start and frames.end"
            )
        self.state["issued"] = np.array(first + count - 1)
        return np.arange(first, first + count).astype(np.uint16)


def _likeness(looks: np.ndarray, remembered: np.ndarray) -> np.ndarray:
    first, second = (
        each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-6) for each in (looks, remembered)
    )
    return first @ second.T


def _match(scores: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the best one-to-one matching among the ``allowed`` pairs."""
    rows, columns = linear_sum_assignment(allowed * scores, maximize=True)
    return rows[allowed[rows, columns]], columns[allowed[rows, columns]]
