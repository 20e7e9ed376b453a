"""The ``multicut`` stage: from the network's evidence to each frame's detections."""

from functools import lru_cache, partial

import cv2
import numpy as np

from uvos.cues.fields import chain, pull, read_flow, resize_flow, shot_neighbours
from uvos.io.frames import read_frame, resize
from uvos.stage import Job
from uvos.tmnet.evidence import Evidence, margin, read_evidence, write_logits
from uvos.tmnet.pieces import CONTACT_WEIGHT, SEPARATION_BIAS, boundaries, find_objects
from uvos.tmnet.stages import STEADYING, MulticutSettings
from uvos.tracking.detections import Detections, write_detections

PHOTOMETRIC_SCALE = 10
"""The difference in grey levels at which a neighbouring frame's weight falls to 1 / e."""


class TemporalSmoother:
    """Reads evidence, its foreground averaged along the flow with nearby frames where they look the same."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.read = lru_cache(2 * STEADYING + 1)(self._read)

    def _read(self, frame: int) -> tuple[Evidence, np.ndarray]:
        """The evidence, and the frame at its size."""
        evidence = read_evidence(self.job, frame)
        return evidence, resize(read_frame(self.job, frame), evidence.foreground.shape)

    def __call__(self, frame: int) -> Evidence:
        evidence, picture = self.read(frame)
        total, weights = evidence.foreground.copy(), np.ones_like(evidence.foreground)
        for step in (-1, 1):
            others = shot_neighbours(self.job, frame, step, STEADYING)
            flows = (resize_flow(read_flow(self.job, other - step, step), total.shape) for other in others)
            for (theirs, their_picture), flow in zip(map(self.read, others), chain(flows), strict=True):
                difference = cv2.cvtColor(cv2.absdiff(pull(their_picture, flow), picture), cv2.COLOR_RGB2GRAY)
                weight = np.exp(cv2.blur(difference.astype(np.float32), (3, 3)) / -PHOTOMETRIC_SCALE)
                total += weight * pull(theirs.foreground, flow)
                weights += weight
        return evidence._replace(foreground=total / weights)


def _affinity(evidence: Evidence, first: np.ndarray, second: np.ndarray) -> float:
    """As the second multicut weighs two pieces: by their identities, and by any boundary that they share."""
    covers = (resize(mask.astype(np.float32), evidence.identity.shape) for mask in (first, second))
    identity = (
        evidence.alike(*(np.average(evidence.identity, (0, 1), cover) for cover in covers)) - SEPARATION_BIAS
    )
    pairs, _, affinity = boundaries(first + 2 * second, evidence.affinities)
    return float(identity + CONTACT_WEIGHT * affinity[pairs[:, 0] > 0].sum())


def run(job: Job, settings: MulticutSettings) -> None:
    smoothed = TemporalSmoother(job)

    def detect(frame: int) -> Detections:
        evidence = smoothed(frame)
        objects = find_objects(evidence, settings)
        if frame in job.frames:
            write_logits(job.out, "margin", frame, margin(objects, evidence.foreground))
        # The upper quartile leaves out the rim, which is doubtful on any object and is most of a small one.
        logits = [
            np.quantile(evidence.foreground[objects == label + 1], 0.75) for label in range(objects.max())
        ]
        return Detections(objects.astype(np.uint16), np.clip(logits, 0, None), partial(_affinity, evidence))

    write_detections(job, detect)
