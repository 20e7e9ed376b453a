"""The ``verdict`` stage: keeps the tracks that are probable enough. Only it depends on ``sensitivity``.

Those that fall short are listed as ``doubtful``, so that a clip that has them is not called empty.
"""

import numpy as np

from uvos.fusion.canvas import to_labels
from uvos.fusion.outlines import in_view, rough_logits
from uvos.fusion.stages import VerdictSettings
from uvos.stage import Job


def run(job: Job, settings: VerdictSettings) -> None:
    outlined, tracked = job.inputs.get("lines") or job.inputs["outlines"], job.inputs["hindsight"]
    least = np.float32(1 - settings.sensitivity)
    for frame in job.progress():
        labels, unlikely = outlined.get("labels", frame), tracked.get("unlikely", frame)
        if (unlikely[:, 1] >= least).any():
            rough = to_labels(rough_logits(job, frame, "unlikely_owners"), labels.shape)
            labels = np.where(labels > 0, labels, rough)
        tracks = np.concatenate([outlined.get("confidence", frame), unlikely])
        kept = tracks[:, 1] >= least
        if not kept.all():
            labels = labels * ~np.isin(labels, tracks[~kept, 0].astype(labels.dtype))
        job.out.put("labels", frame, labels)
        job.out.put("confidence", frame, in_view(tracks, labels))
        job.out.put("doubtful", frame, tracks[~kept])
