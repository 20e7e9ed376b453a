"""The ``outlines`` stage: from tracked cells to masks, which SAM draws on the original frames."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import zip_longest

import numpy as np

from uvos.cues.canvas import to_labels
from uvos.cues.fields import flow_shape
from uvos.cues.patches import read_features
from uvos.cues.regions import spread
from uvos.fusion.crops import ABSENT, REACH, Logits
from uvos.fusion.evidence import read_logits
from uvos.fusion.riders import Rider, kinds_of, person_logits
from uvos.fusion.stages import OutlineSettings
from uvos.io.frames import read_frame, resize, resize_labels
from uvos.stage import Job
from uvos.tracking import painting

_COMPLETION = 2
"""Logits by which objectness may raise motion beside a mover, so that its stiller parts go with it."""


def rough_logits(job: Job, frame: int, likely: bool = True) -> Logits:
    """Each object's logits as the motion network has them, on that network's grid."""
    motion, objectness, _ = read_logits(job, frame)
    owners = painting.owners(job.inputs["detections"], job.inputs["link"], frame, likely)
    claimed = resize_labels(spread(owners, REACH), motion.shape)
    moving = objectness.clip(motion, motion + _COMPLETION)
    detected = resize_labels(owners, motion.shape) > 0
    logits = np.maximum(moving, np.where(detected, objectness, objectness.clip(max=0) - 1))
    return {
        id: np.where(claimed == id, logits, np.float32(ABSENT)) for id in np.unique(owners).tolist() if id
    }


def _riders(job: Job, frame: int, rough: Logits) -> dict[int, Rider]:
    """By the id of the mount."""
    pairs = [pair for pair in job.inputs["link"].get("riders", frame).tolist() if pair[0] in rough]
    if not pairs:
        return {}
    kinds = kinds_of(read_features(job, frame), job.weights["riders"], rough[pairs[0][0]].shape)
    return {mount: Rider(rider, person_logits(kinds, rough[mount] > 0)) for mount, rider in pairs}


def _rough_labels(job: Job, frame: int, shape: tuple[int, ...]) -> np.ndarray:
    rough = rough_logits(job, frame)
    labels = to_labels(rough, shape)
    for mount, rider in _riders(job, frame, rough).items():
        labels[(labels == mount) & (resize(rider.logits, shape) > 0)] = rider.id
    return labels


def _outlined(job: Job, settings: OutlineSettings) -> Iterator[tuple[int, np.ndarray]]:
    shape = read_frame(job, job.frames.start).shape
    if not settings.side:
        return ((frame, _rough_labels(job, frame, shape)) for frame in job.progress())
    from uvos.fusion.carrying import carry_masks
    from uvos.fusion.key_frames import Matcher, on_key_frames
    from uvos.fusion.sharpening import Sharpener

    sharpen, grid = Sharpener(settings, job.weights["outlines"]), flow_shape(shape)
    rough = lru_cache(16)(lambda frame: to_labels(rough_logits(job, frame), grid))

    def outline(batch: list[tuple[int, np.ndarray | None]]) -> list[np.ndarray]:
        tasks = []
        for frame, original in batch:
            picture, logits = (
                read_frame(job, frame) if original is None else original,
                rough_logits(job, frame),
            )
            tasks.append((picture, logits, _riders(job, frame, logits)))
        return sharpen(tasks)

    frames = zip_longest(job.around(settings.key_interval - 1), job.originals or ())
    carry = partial(carry_masks, Matcher(job, grid), rough, partial(job.inputs["link"].get, "riders"))
    return on_key_frames(job, settings.key_interval, frames, outline, carry)


def run(job: Job, settings: OutlineSettings) -> None:
    for frame, labels in _outlined(job, settings):
        job.out.put("labels", frame, labels)
