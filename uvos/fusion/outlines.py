"""The ``outlines`` stage: from tracked cells to masks at the working resolution."""

from collections.abc import Iterator

import numpy as np

from uvos.cues.patches import read_features
from uvos.fusion.crops import ABSENT, REACH, Logits
from uvos.fusion.evidence import read_logits, spread
from uvos.fusion.riders import kinds_of, part_riders
from uvos.fusion.stages import OutlineSettings
from uvos.io.frames import read_frame, resize, resize_labels
from uvos.stage import Job


def rough_logits(job: Job, frame: int) -> Logits:
    """Each object's logits as the motion network has them, on that network's grid."""
    moving, objectness, _ = read_logits(job, frame)
    owners, still = (job.inputs["hindsight"].get(field, frame) for field in ("owners", "still"))
    claimed = resize_labels(spread(owners, REACH), moving.shape)
    standing = np.where(resize_labels(owners, moving.shape) > 0, objectness, objectness.clip(max=0) - 1).clip(
        moving
    )
    return {
        id: np.where(claimed == id, standing if id in still else moving, np.float32(ABSENT))
        for id in np.unique(owners).tolist()
        if id
    }


def to_labels(logits: Logits, shape: tuple[int, ...]) -> np.ndarray:
    labels, best = np.zeros(shape[:2], np.uint16), np.zeros(shape[:2], np.float32)
    for id, values in logits.items():
        enlarged = resize(values, shape)
        labels[enlarged > best] = id
        np.maximum(best, enlarged, out=best)
    return labels


def _outlined(job: Job, settings: OutlineSettings) -> Iterator[tuple[int, Logits]]:
    if not settings.side:
        return ((frame, rough_logits(job, frame)) for frame in job.progress())
    from uvos import devices
    from uvos.fusion.sharpening import Sharpener

    sharpen = Sharpener(settings, job.weights["outlines"])
    return devices.batched(
        lambda frames: sharpen([(read_frame(job, frame), rough_logits(job, frame)) for frame in frames]),
        job.progress(),
    )


def run(job: Job, settings: OutlineSettings) -> None:
    shape = read_frame(job, job.frames.start).shape
    for frame, logits in _outlined(job, settings):
        labels = to_labels(logits, shape)
        if len(riders := job.inputs["hindsight"].get("riders", frame)):
            part_riders(labels, riders, kinds_of(read_features(job, frame), job.weights["riders"], shape))
        confidence = job.inputs["hindsight"].get("confidence", frame)
        job.out.put("labels", frame, labels)
        job.out.put("confidence", frame, confidence[[(labels == int(id)).any() for id in confidence[:, 0]]])
