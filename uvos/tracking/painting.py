"""From a frame's detections, and the objects that ``link`` found in them, to a picture of ids."""

from collections import defaultdict

import numpy as np

from uvos.stage import Job, Reader
from uvos.tracking.calibration import LIKELY
from uvos.tracking.groups import squared_distances

MEMBERS = np.dtype(
    [(name, np.float32) for name in ("id", "label", "area")]
    + [("centre", np.float32, 2), ("covariance", np.float32, (2, 2))]
)
"""An object in the detection of that ``label``, which it may share, as an ellipse."""
_LEAST_SHOWN = 0.6
"""The share of its members' areas that a group must have. With less, the smallest have left or are hidden."""


def _divided(cells: np.ndarray, members: np.ndarray, unit: float) -> np.ndarray:
    """For each of a group's (N, 2) cells, the id of the member whose ellipse is nearest."""
    members = members[np.argsort(-members["area"], kind="stable")]
    present = _LEAST_SHOWN * members["area"].cumsum() <= len(cells) / unit**2
    members = members[: max(1, present.sum())]
    points = (cells[:, ::-1] + 0.5) / unit
    return members["id"][squared_distances(points, members["centre"], members["covariance"]).argmin(1)]


def owners(detected: Reader, linked: Reader, frame: int, likely: bool = True) -> np.ndarray:
    """The ids of the objects that are likely, or else of those that are not, on the detections' grid."""
    labels, members = detected.get("detections", frame), linked.get("members", frame).view(MEMBERS)
    confidence = linked.get("confidence", frame)
    chosen = np.isin(members["id"], confidence[confidence[:, 1] >= LIKELY, 0])
    members = members[chosen if likely else ~np.isin(members["label"], members["label"][chosen])]
    picture = np.zeros(labels.shape, np.uint16)
    by_ids = defaultdict(list)  # The parts of one group are divided together.
    for label in np.unique(members["label"]):
        by_ids[tuple(members["id"][members["label"] == label])].append(label)
    for own in by_ids.values():
        cells = np.argwhere(np.isin(labels, own))
        picture[*cells.T] = _divided(cells, members[members["label"] == own[0]], labels.size**0.5)
    return picture


def write_objects(job: Job, frame: int, labels: np.ndarray) -> None:
    """What a method's last stage owes: ``labels``, and what ``link`` knows of the objects that they show."""
    confidence, kinds = (job.inputs["link"].get(field, frame) for field in ("confidence", "kinds"))
    shown = [(labels == int(id)).any() for id in confidence[:, 0]]
    job.out.put("labels", frame, labels)
    job.out.put("confidence", frame, confidence[shown])
    job.out.put("kinds", frame, kinds[shown])
