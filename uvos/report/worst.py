"""Where a method does worst: its lowest-scoring clips, and their worst frames beside the truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uvos.errors import UserError
from uvos.io.datasets import Protocol
from uvos.io.decode import read_frames
from uvos.io.frames import resize_labels
from uvos.io.masks import open_masks, read_mask
from uvos.outputs.manifest import reopen
from uvos.outputs.overlay import draw_objects
from uvos.report.run import Video
from uvos.report.strip import inline, thumbnail_shape
from uvos.scoring.mot_truth import MotTruth
from uvos.scoring.truth import read_truth

_WORST_FRAMES = 3


@dataclass(frozen=True)
class WorstFrame:
    name: str
    time: float
    j: float
    pictures: Mapping[str, str]
    """What was found and the truth, where they were drawn."""


def worst_frames(
    video: Video, j: Mapping[int, float], masks: Path | None, protocol: Protocol
) -> list[WorstFrame]:
    """The lowest J in each third of the clip, since the lowest three are mostly neighbours.

    They have pictures if ``masks`` is given.
    """
    footage = video.footage
    if not j or footage is None:
        return []
    thirds = np.array_split(list(j), min(len(j), _WORST_FRAMES))
    frames = [min(third.tolist(), key=j.__getitem__) for third in thirds]
    try:
        drawn = _compare(video, frames, masks, protocol) if masks else {}
    except UserError:  # A file has gone since it was scored. The rest of the report still stands.
        drawn = {}
    return [WorstFrame(footage.names[at], footage.times[at], j[at], drawn.get(at, {})) for at in frames]


def _compare(video: Video, frames: list[int], masks: Path, protocol: Protocol) -> dict[int, dict[str, str]]:
    footage = video.footage
    if video.truth is None or footage is None:
        return {}
    truth = MotTruth(video.truth) if protocol == "mot" else read_truth(video.truth, protocol)
    found, readable = open_masks(masks), reopen(video.clip.path, footage)
    shape, drawn = thumbnail_shape(footage.size), {}
    for frame in frames:
        name = footage.names[frame]
        [rgb] = read_frames(video.clip.path, readable, range(frame, frame + 1), shape)
        if isinstance(truth, MotTruth):
            true = truth.draw(footage.positions[frame] + 1, footage.size)
        else:
            true = truth.read(name)
        drawn[frame] = {
            title: inline(draw_objects(rgb, resize_labels(ids.astype(np.int32), shape)))
            for title, ids in (("found", read_mask(found / f"{name}.png")), ("truth", true))
        }
    return drawn
