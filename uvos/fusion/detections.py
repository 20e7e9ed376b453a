"""The ``detections`` stage: the objects in each frame, moving or at rest, and their matches in the last.

Beside the tracker's fields it writes ``ridden``: for each that moves, whether it shows a person on a mount,
and whether one with anything else.
"""

from functools import partial
from itertools import chain, islice

import cv2
import numpy as np

from uvos.cues.camera import magnitude, residual
from uvos.cues.fields import pull, resize_flow, strides
from uvos.cues.instances import sigmoid
from uvos.cues.patches import read_features
from uvos.cues.regions import components, grown
from uvos.fusion.affinity import affinity
from uvos.fusion.evidence import Maps
from uvos.fusion.grouping import Affinity, find_pieces
from uvos.fusion.riders import is_laden, is_ridden, kinds_of
from uvos.fusion.stages import MemorySettings
from uvos.io.frames import read_frame, resize
from uvos.stage import Job
from uvos.tracking.detections import Detections, write_detections

_FLOW_AT_REST, _CHANGE_AT_REST = 0.3, 16
"""Cells of flow, and grey levels, that errors and noise stay under."""
_LEAST_ASTIR = 0.1
"""The share of an object that must exceed either."""
_CLEAR = 3
"""The logit from which the motion alone outlines a mover."""
_MOST_RESTING = 32
"""In a frame; the largest are kept."""


def _stirring(job: Job, frame: int, moving: np.ndarray) -> np.ndarray:
    """The blobs of ``moving`` that differ from a frame nearby. The scan also shows objects at rest."""
    grey = resize(read_frame(job, frame, grey=True), moving.shape)
    astir = np.zeros(moving.shape, bool)
    for other, flow in chain(*(islice(strides(job, frame, step), 1) for step in (-1, 1))):
        own, theirs = residual(flow), resize(read_frame(job, other, grey=True), grey.shape)
        astir |= resize(magnitude(own), grey.shape) > _FLOW_AT_REST
        astir |= cv2.absdiff(grey, pull(theirs, resize_flow(flow - own, grey.shape))) > _CHANGE_AT_REST
    blobs = components(moving)
    return (np.bincount(blobs.ravel(), astir.ravel()) > _LEAST_ASTIR * np.bincount(blobs.ravel()))[blobs]


def _logit(maps: Maps, piece: np.ndarray) -> float:
    return float(np.quantile(maps.motion[piece], 0.75))


def _with_resting(movers: list[np.ndarray], maps: Maps, judge: Affinity) -> list[np.ndarray]:
    """Adds the objects at rest. One that is stopping moves in patches, and is taken whole among them."""
    clear = [piece for piece in movers if _logit(maps, piece) >= _CLEAR]
    taken = np.any([np.zeros(maps.motion.shape, bool), *clear], 0)
    others = find_pieces(np.maximum(maps.objectness, sigmoid(maps.motion)) * ~grown(taken, 1), maps, judge)
    faint, resting = ([piece for piece in others if (_logit(maps, piece) >= 0) == moves] for moves in (1, 0))
    return clear + faint + resting[:_MOST_RESTING]


def _detect(job: Job, settings: MemorySettings, frame: int) -> Detections:
    maps = Maps.read(job, frame)
    moving, judge = sigmoid(maps.motion), partial(affinity, job.weights["affinity"])
    if settings.pauses:
        pieces = _with_resting(find_pieces(moving, maps, judge), maps, judge)
    else:
        pieces = find_pieces(moving * _stirring(job, frame, moving > 0.5), maps, judge)
    logits = np.array([_logit(maps, piece) for piece in pieces])
    ridden = np.zeros((np.count_nonzero(logits >= 0), 2), bool)
    if settings.riders and len(ridden):
        kinds = kinds_of(read_features(job, frame), job.weights["riders"], moving.shape)
        ridden[:] = [(is_ridden(kinds[piece]), is_laden(kinds[piece])) for piece in pieces[: len(ridden)]]
    if frame in job.frames:
        job.out.put("ridden", frame, ridden)
    labels = np.zeros(moving.shape, np.uint16)
    for label, piece in enumerate(pieces, 1):
        labels[piece] = label
    return Detections(labels, logits, partial(judge, maps))


def run(job: Job, settings: MemorySettings) -> None:
    write_detections(job, partial(_detect, job, settings))
