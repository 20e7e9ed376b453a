"""All that publishing must know of a span of frames before it can give objects their ids.

It takes one pass over the caches, and holds no pixels. So a long clip's spans are measured apart, and joined.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from uvos.activity.stretches import State, skipping_notes
from uvos.io.footage import Footage
from uvos.io.frames import damage_notes
from uvos.outputs.enlarge import enlarge
from uvos.outputs.objects import read_labels, regions
from uvos.stage import Reader

EMPTY = -1


class Measures(NamedTuple):
    """Ids are the method's own."""

    origins: np.ndarray
    """For each frame, the one whose objects it repeats, as idle frames do. ``EMPTY`` if it has none."""
    pictured: np.ndarray
    """For each frame, whether a picture of it was kept. Most idle frames have none."""
    objects: np.ndarray
    """In the origins, at the input's size: frame, id, left, top, width, height, x, y, area, confidence."""
    kinds: np.ndarray
    """Rows of id and index into ``KINDS``."""
    doubtful: np.ndarray
    """Of the tracks that the method saw but did not believe: id, the likeliest frame, and how likely."""
    damaged: np.ndarray
    """Positions among the input's frames."""
    unexplained: np.ndarray
    """The first frames of the seconds that were skipped though something changed."""
    camera: np.ndarray = np.empty((0, 10))
    """The camera's steps, once ``with_camera`` has added them: the time and the homography."""

    @classmethod
    def join(cls, spans: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*spans, strict=True)))

    def notes(self) -> list[str]:
        return [*damage_notes(self.damaged.tolist()), *skipping_notes(len(self.unexplained))]

    def likeliest_doubts(self) -> Iterable[tuple[int, float]]:
        """A frame and a probability for each doubtful track."""
        best: dict[int, tuple[int, float]] = {}
        for track, frame, probability in self.doubtful.tolist():
            _keep_likeliest(best, track, frame, probability)
        return best.values()


def measure(tracks: Reader, frames: Reader, footage: Footage, span: range) -> Measures:
    """``tracks`` reads the method's last stage, and ``frames`` the first."""
    origins, pictured = np.full(len(span), EMPTY, np.int32), np.zeros(len(span), bool)
    objects, damaged, unexplained = [np.empty((0, 10))], [], []
    kinds, doubts = dict[int, int](), dict[int, tuple[int, float]]()
    has_labels = False
    for index, frame in enumerate(span):
        stored, found = frames.fields(frame), tracks.fields(frame)
        pictured[index] = "image" in stored
        if "damaged" in stored:
            damaged += frames.get("damaged", frame).tolist()
        if "second" in stored and frames.get("second", frame)[1] == State.CHANGED:
            unexplained.append(frame)
        if "doubtful" in found:
            for track, probability in tracks.get("doubtful", frame).tolist():
                _keep_likeliest(doubts, track, frame, probability)
        had_labels, has_labels = has_labels, "labels" in found
        if not has_labels:
            continue
        if had_labels and _is_repeat(tracks, frame, *pictured[index - 1 : index + 1]):
            origins[index] = origins[index - 1]
        elif confidence := dict(tracks.get("confidence", frame).tolist()):
            if own := regions(enlarge(read_labels(tracks, footage, frame), footage.size)):
                rows = [(frame, r.id, *r.box, *r.centroid, r.area, confidence[r.id]) for r in own]
                objects.append(np.array(rows))
                origins[index] = frame
            kinds |= tracks.get("kinds", frame).astype(int).tolist() if "kinds" in found else []
    return Measures(
        origins,
        pictured,
        np.concatenate(objects),
        np.array([*kinds.items()], int).reshape(-1, 2),
        np.array([(track, *best) for track, best in doubts.items()], float).reshape(-1, 3),
        np.array(damaged, int),
        np.array(unexplained, int),
    )


def _is_repeat(tracks: Reader, frame: int, *pictured: bool) -> bool:
    """Whether ``frame`` has the objects of the frame before, given whether each of the two has a picture.

    Two without are idle, and so alike. Where only one has, it may be idle or active, so they are compared.
    """
    if any(pictured) == all(pictured):
        return not any(pictured)
    return all(
        np.array_equal(tracks.get(f, frame - 1), tracks.get(f, frame)) for f in ("labels", "confidence")
    )


def _keep_likeliest(
    best: dict[int, tuple[int, float]], track: float, frame: float, probability: float
) -> None:
    if probability > best.get(int(track), (0, -1))[1]:
        best[int(track)] = int(frame), probability
