"""fusion's ``link`` stage: the tracker, with a learnt confidence and a second id for each rider.

Among proposals, whoever carries something counts as its rider.
"""

from functools import partial

import numpy as np

from uvos.stage import Job, Reader
from uvos.tracking.calibration import LIKELY, probability
from uvos.tracking.kinds import KINDS
from uvos.tracking.link import Linked, check_count, kinds_of, link, write_links
from uvos.tracking.settings import ObjectSettings

_SAMPLED_FRAMES = 100
"""Of a track, in asking whether it has a rider."""


def _is_ridden(stored: Reader, linked: Linked, or_laden: bool) -> bool:
    rows = linked.track.rows[linked.track.rows["logit"] >= 0]
    rows = rows[:: 1 + len(rows) // _SAMPLED_FRAMES]
    ridden = [stored.get("ridden", frame)[label - 1] for frame, label in rows[["frame", "label"]].tolist()]
    return bool(np.average(ridden, 0, rows["area"])[: 1 + or_laden].max() > 0.5)


def run(job: Job, settings: ObjectSettings) -> None:
    stored = job.inputs["detections"]
    objects = link(job, stored, partial(probability, layer=job.weights["verdict"]), settings)
    mounts = [
        id
        for id, each in enumerate(objects, 1)
        if each.confidence >= LIKELY
        and not settings.count
        and _is_ridden(stored, each, bool(settings.proposals))
    ]
    riders = {mount: rider for rider, mount in enumerate(mounts, len(objects) + 1)}
    check_count(len(objects) + len(riders))
    kinds = kinds_of(job, objects, mounts) + [KINDS.index("person")] * len(riders)
    write_links(job, objects, kinds, riders)
