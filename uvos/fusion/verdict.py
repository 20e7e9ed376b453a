"""The ``verdict`` stage: keeps the tracks that are probable enough. Only it depends on ``sensitivity``.

Those that fall short are listed as ``doubtful``, so that a clip that has them is not called empty.
"""

import numpy as np

from uvos.cues.canvas import to_labels
from uvos.fusion.outlines import rough_logits
from uvos.fusion.stages import VerdictSettings
from uvos.stage import Job
from uvos.tracking.calibration import LIKELY
from uvos.tracking.painting import write_objects


def run(job: Job, settings: VerdictSettings) -> None:
    outlined, linked = job.inputs.get("lines") or job.inputs["outlines"], job.inputs["link"]
    least = np.float32(settings.least_confidence)
    for frame in job.progress():
        labels, tracks = outlined.get("labels", frame), linked.get("confidence", frame)
        kept = tracks[:, 1] >= least
        if (tracks[kept, 1] < LIKELY).any():
            rough = to_labels(rough_logits(job, frame, likely=False), labels.shape)
            labels = np.where(labels > 0, labels, rough)
        if not kept.all():
            labels = labels * ~np.isin(labels, tracks[~kept, 0].astype(labels.dtype))
        write_objects(job, frame, labels)
        job.out.put("doubtful", frame, tracks[~kept])
