import os
import time
from pathlib import Path

import numpy as np

from uvos.io.frames import read_frame, resize


def run(job, settings):
    for frame in job.progress():
        speed = resize(job.inputs["speed"].get("speed", frame), read_frame(job, frame).shape)
        job.state["speed"] = (job.state.get("speed", 0 * speed) + speed) / 2
        labels = (job.state["speed"] > settings.threshold).astype(np.uint16)
        if settings.doubt and labels.any():
            job.out.put("doubtful", frame, np.float32([[7, settings.doubt - frame / 100], [9, 0.5]]))
            labels[:] = 0
        job.out.put("labels", frame, labels)
        job.out.put("confidence", frame, np.ones((labels.max(), 2), np.float32))
    if settings.wait_for and job.frames.start:
        Path(f"{settings.wait_for}.waiting").write_text(os.environ.get("SLURM_JOB_ID", ""))
        while not Path(settings.wait_for).exists():
            time.sleep(0.05)
