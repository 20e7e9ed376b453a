"""The ``foreground`` stage: the method's masks, or those of its two baselines (section 4.4)."""

import numpy as np

from uvos.bnn.evidence import read_evidence
from uvos.bnn.propagation import propagate
from uvos.bnn.refinement import refine
from uvos.bnn.regions import read_seeds
from uvos.bnn.stages import MaskSettings
from uvos.cues.fields import continues
from uvos.cues.instances import read_embeddings
from uvos.io.frames import read_frame, resize
from uvos.stage import Job

SEED_STEPS = {"current": (), "previous": (-1,), "following": (-1, 1)}


def foreground_probability(job: Job, frame: int, settings: MaskSettings) -> np.ndarray:
    """(h, w) on the embedding grid. Foreground is where it exceeds a half."""
    if settings.source != "cut":
        background, objectness = read_evidence(job, frame)
        return 1 - background if settings.source == "background" else objectness / (objectness + background)
    others = [frame + step for step in SEED_STEPS[settings.seed_frames] if continues(job, frame, step)]
    labelled = [
        (read_seeds(job, other), job.inputs["cut"].get("foreground", other)) for other in (frame, *others)
    ]
    return propagate(read_embeddings(job, frame), labelled)


def run(job: Job, settings: MaskSettings) -> None:
    for frame in job.progress():
        image = read_frame(job, frame)
        probability = resize(foreground_probability(job, frame, settings), image.shape)
        probability = refine(image, probability, settings.refinement)
        mask = probability > 0.5
        confidence = [(1, probability[mask].mean(dtype=float))] if mask.any() else []
        job.out.put("labels", frame, mask.astype(np.uint16))
        job.out.put("confidence", frame, np.array(confidence, np.float32).reshape(-1, 2))
