"""Segmenting one clip from Python: the workflow's own jobs, one after another, in a temporary folder."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from uvos import machine
from uvos.errors import UserError
from uvos.outputs.result import Result
from uvos.overrides import merge
from uvos.pipeline.computing import prepare, read_footage, readers
from uvos.pipeline.planning import make_plan
from uvos.settings import parse

_FOR_THE_WORKFLOW = {"input", "results", "methods", "device", "variants", "outputs", "cluster", "truth"}


def segment(video: str | Path | Iterable[np.ndarray], method: str = "fusion", **settings: Any) -> np.ndarray:
    """The moving objects in a video file, a folder of frames, or (H, W, 3) uint8 RGB frames.

    Returns (T, H, W) uint16: 0 is the background, and ids run from 1, the most confident.
    ``settings`` are those of ``config.yaml``, as in ``quality="fast", frames={"stride": 2}``.
    """
    if unused := sorted(_FOR_THE_WORKFLOW & merge(settings).keys()):
        raise UserError(f"{unused[0]}: a setting of the workflow, which segment does not take")
    machine.share_cores()
    with tempfile.TemporaryDirectory(prefix="uvos-") as scratch:
        results = Path(scratch, "results")
        source = video if isinstance(video, str | Path) else _store(video, Path(scratch, "frames"))
        plan = make_plan(parse(settings, {"input": source, "results": results, "methods": [method]}))
        if len(plan.videos) > 1:
            raise UserError(f"{source}: holds {len(plan.videos)} clips, and segment takes one")
        (clip,) = plan.videos.values()
        if clip.error:
            raise UserError(clip.error)
        publishing = plan.publish_job(method, clip)
        prepare(plan, publishing, plan.results, threads=1)
        tracks = readers(plan, publishing, plan.results)[plan.last_stage(method).name]
        masks = np.zeros((clip.length, *clip.size), np.uint16)
        for mask in Result(tracks, read_footage(plan, clip, results)):
            masks[mask.frame] = mask.labels
        return masks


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
