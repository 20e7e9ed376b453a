"""The ``tracks`` stage: the likely objects under their ids, at the working resolution."""

import numpy as np

from uvos.cues.canvas import to_labels
from uvos.io.frames import read_frame, resize
from uvos.stage import Job
from uvos.tmnet.evidence import read_logits
from uvos.tracking.painting import owners, write_objects
from uvos.tracking.settings import ObjectSettings


def paint(ids: np.ndarray, margin: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    masks = {id: (ids == id).astype(np.float32) for id in np.unique(ids[ids > 0]).tolist()}
    return to_labels(masks, shape) * (resize(margin, shape) > 0)


def run(job: Job, settings: ObjectSettings) -> None:
    found, shape = job.inputs["multicut"], read_frame(job, job.frames.start).shape
    for frame in job.progress():
        ids = owners(found, job.inputs["link"], frame)
        if settings.proposals:
            ids += owners(found, job.inputs["link"], frame, likely=False)
        write_objects(job, frame, paint(ids, read_logits(found, "margin", frame), shape))
