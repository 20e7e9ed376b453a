"""Segmenting one clip from Python: the workflow's own jobs, one after another, in a temporary folder."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from uvos import machine
from uvos.errors import UserError
from uvos.io import handover
from uvos.outputs.measures import measure
from uvos.outputs.result import Result
from uvos.overrides import merge
from uvos.pipeline.computing import make_labels, read_footage, readers
from uvos.pipeline.planning import make_plan
from uvos.pipeline.progress import progress_bar
from uvos.pipeline.schedule import MOST_THREADS
from uvos.settings import parse

_FOR_THE_WORKFLOW = {"input", "results", "methods", "device", "variants", "outputs", "cluster", "truth"}


type Video = str | Path | Iterable[np.ndarray]
"""A video file, a folder of frames, or (H, W, 3) uint8 RGB frames."""


class TrackedObject(NamedTuple):
    id: int
    box: tuple[int, int, int, int]
    """Left, top, width and height, in the input's pixels."""
    confidence: float
    kind: str


class TrackedFrame(NamedTuple):
    name: str
    """That of its mask in a results folder."""
    time: float
    """Seconds since the clip's first frame."""
    mask: np.ndarray
    """(H, W) ids, with 0 for the background. Read-only, since idle frames share one."""
    objects: list[TrackedObject]


def segment(video: Video, method: str = "fusion", **settings: Any) -> np.ndarray:
    """The moving objects, as (T, H, W) uint16: 0 is the background, and ids run from 1, the most confident.

    ``settings`` are those of ``config.yaml``, as in ``quality="fast", frames={"stride": 2}``.
    """
    with _computed(video, method, settings) as result:
        masks = np.zeros((len(result.footage), *result.footage.size), np.uint16)
        for mask in result:
            masks[mask.frame] = mask.labels
        return masks


def track(video: Video, method: str = "fusion", **settings: Any) -> Iterator[TrackedFrame]:
    """As ``segment``, but a frame at a time. Ids depend on the whole clip, so all work comes first."""
    with _computed(video, method, settings) as result:
        footage, kinds = result.footage, result.kinds
        for name, time, mask in zip(footage.names, footage.times, result, strict=True):
            mask.labels.flags.writeable = False
            objects = [
                TrackedObject(region.id, region.box, confidence, kinds.get(region.id, ""))
                for region, confidence in mask.objects
            ]
            yield TrackedFrame(name, time, mask.labels, objects)


@contextmanager
def _computed(video: Video, method: str, settings: Mapping[str, Any]) -> Iterator[Result]:
    if unused := sorted(_FOR_THE_WORKFLOW & merge(settings).keys()):
        raise UserError(f"{unused[0]}: a setting of the workflow, which this function does not take")
    machine.share_cores()
    with tempfile.TemporaryDirectory(prefix="uvos-") as scratch:
        results = Path(scratch, "results")
        source = video if isinstance(video, str | Path) else _store(video, Path(scratch, "frames"))
        plan = make_plan(parse(settings, {"input": source, "results": results, "methods": [method]}))
        if len(plan.videos) > 1:
            raise UserError(f"{source}: holds {len(plan.videos)} clips, and this function takes one")
        (clip,) = plan.videos.values()
        if clip.error:
            raise UserError(clip.error)
        with progress_bar(plan), handover.in_memory():
            make_labels(plan, method, clip, plan.results, min(machine.cores(), MOST_THREADS))
        stages = readers(plan, plan.publish_job(method, clip), plan.results)
        tracks, footage = stages[plan.last_stage(method).name], read_footage(plan, clip, results)
        yield Result(tracks, footage, measure(tracks, stages["frames"], footage, range(len(footage))))


def _store(frames: Iterable[np.ndarray], folder: Path) -> Path:
    """Without loss, so that an array gives the same masks as a folder of its frames."""
    folder.mkdir()
    for index, frame in enumerate(map(np.asarray, frames)):
        if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
            raise UserError(f"frame {index}: expected (H, W, 3) uint8 RGB, not {frame.shape} {frame.dtype}")
        Image.fromarray(frame).save(folder / f"{index:05d}.bmp")
    if not any(folder.iterdir()):
        raise UserError("the video has no frames")
    return folder
