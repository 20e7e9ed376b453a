"""The ``multicut`` stage: from affinities to tracked objects."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.special import expit

from uvos.cues.fields import chain, continues, pull, read_flow, resize_flow, shot_neighbours
from uvos.cues.patches import FEATURE_CHANNELS, read_features
from uvos.io.frames import read_frame, resize
from uvos.stage import Job
from uvos.tmnet.evidence import Evidence, read_evidence
from uvos.tmnet.pieces import find_objects
from uvos.tmnet.stages import STEADYING, MulticutSettings
from uvos.tmnet.tracking import Tracker

MISMATCH = 10
"""The difference in grey levels at which a neighbouring frame's weight falls to 1 / e."""
LEAST_MARGIN = 0.25
COLOUR_LEVELS = 4
LOOK_CHANNELS = FEATURE_CHANNELS + COLOUR_LEVELS**3


class Steadier:
    """Reads evidence, its foreground averaged along the flow with nearby frames where they look the same."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.read = lru_cache(2 * STEADYING + 1)(self._read)

    def _read(self, frame: int) -> tuple[Evidence, np.ndarray]:
        """The evidence, and the frame at its size."""
        evidence = read_evidence(self.job, frame)
        return evidence, resize(read_frame(self.job, frame), evidence.foreground.shape)

    def __call__(self, frame: int) -> tuple[Evidence, np.ndarray]:
        evidence, picture = self.read(frame)
        total, weights = evidence.foreground.copy(), np.ones_like(evidence.foreground)
        for step in (-1, 1):
            others = shot_neighbours(self.job, frame, step, STEADYING)
            flows = (resize_flow(read_flow(self.job, other - step, step), total.shape) for other in others)
            for (theirs, their_picture), flow in zip(map(self.read, others), chain(flows), strict=True):
                difference = cv2.cvtColor(cv2.absdiff(pull(their_picture, flow), picture), cv2.COLOR_RGB2GRAY)
                weight = np.exp(cv2.blur(difference.astype(np.float32), (3, 3)) / -MISMATCH)
                total += weight * pull(theirs.foreground, flow)
                weights += weight
        return evidence._replace(foreground=total / weights), picture


def look(mask: np.ndarray, picture: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Two unit vectors end to end: the mask's mean DINOv2 features, and colours to tell look-alikes apart."""
    mean = np.tensordot(resize(mask.astype(np.float32), features.shape), features)
    counts = cv2.calcHist([picture], [0, 1, 2], mask.astype(np.uint8), [COLOUR_LEVELS] * 3, [0, 256] * 3)
    return np.concatenate([mean / np.linalg.norm(mean), np.sqrt(counts.ravel() / counts.sum())])


def paint(
    masks: list[np.ndarray], ids: np.ndarray, foreground: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """The masks as one (H, W) map of ids.

    Each cell stays on the side that the multicut chose; ``foreground`` places the outline between cells.
    """
    labels, strongest = np.zeros(shape[:2], np.uint16), np.zeros(shape[:2], np.float32)
    for mask, identifier in zip(masks, ids, strict=True):
        share = resize(mask.astype(np.float32), shape)
        labels[share > strongest] = identifier
        strongest = np.maximum(strongest, share)
    margin = np.where(np.any(masks, 0), foreground.clip(LEAST_MARGIN), foreground.clip(max=-LEAST_MARGIN))
    return labels * (resize(margin, shape) > 0)


def run(job: Job, settings: MulticutSettings) -> None:
    tracker, steadied = Tracker(job.state), Steadier(job)
    for frame in job.progress():
        (evidence, picture), features = steadied(frame), read_features(job, frame)
        grid = evidence.foreground.shape
        if not continues(job, frame, -1):
            tracker.start_shot(grid, LOOK_CHANNELS)
        carried = pull(job.state["labels"], resize_flow(read_flow(job, frame, -1), grid), nearest=True)
        objects = find_objects(evidence, carried, settings)
        masks = [objects == number for number in range(1, objects.max() + 1)]
        looks = np.array([look(mask, picture, features) for mask in masks], np.float32).reshape(
            -1, LOOK_CHANNELS
        )
        tracker.identify(objects, looks, carried)
        job.out.put("rejoined", frame, tracker.rejoin(looks))
        ids = tracker.in_view()
        beliefs = [expit(evidence.foreground[mask]) for mask in masks]
        confidence = [belief.mean() for belief in beliefs]
        # The upper quartile leaves out the rim, which is doubtful on any object and is most of a small one.
        certainty = np.array([np.quantile(belief, 0.75) for belief in beliefs])
        job.out.put("labels", frame, paint(masks, ids, evidence.foreground, read_frame(job, frame).shape))
        job.out.put("confidence", frame, np.stack([ids, confidence], 1).astype(np.float32))
        job.out.put("strength", frame, tracker.weigh(np.bincount(objects.ravel())[1:], certainty))
