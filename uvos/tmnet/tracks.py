"""The ``tracks`` stage: goes back through the clip, knowing how each track ended.

It drops the tracks that never clearly moved, and renames those that turned out to be an earlier object.
"""

import numpy as np

from uvos.stage import Job, Section

CONVINCING = 0.85
"""The least strength of a track that is kept: see ``Tracker.weigh``."""


def run(job: Job, settings: Section) -> None:
    found = job.inputs["multicut"]
    final: dict[int, int] = dict(job.state["final"].tolist()) if job.state else {}
    for frame in job.progress(job.frames[::-1]):
        ids, confidence = found.get("confidence", frame).T
        table = np.zeros(int(ids.max(initial=0)) + 1, np.uint16)
        for track, strength in zip(map(int, ids), found.get("strength", frame), strict=True):
            # A track's last frame comes first, and its strength there sums up all the others.
            table[track] = final.setdefault(track, track if strength >= CONVINCING else 0)
        final.update({before: final[after] for before, after in found.get("rejoined", frame).tolist()})
        ids, first = np.unique(table[ids.astype(int)], return_index=True)
        job.out.put("labels", frame, table[found.get("labels", frame)])
        job.out.put("confidence", frame, np.stack([ids, confidence[first]], 1)[ids > 0])
    job.state["final"] = np.array(list(final.items()), int)
