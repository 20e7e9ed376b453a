"""Videos and folders of frames behind one interface, and the ``frames`` stage that decodes them once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uvos.io import pictures, video
from uvos.io.clips import TIFF_SUFFIXES
from uvos.io.footage import Footage, FrameSettings, working_shape
from uvos.io.frames import write_damage, write_frame, write_time
from uvos.stage import Job


def probe(path: Path, settings: FrameSettings) -> Footage:
    """The size, names and times of the frames that ``settings`` choose."""
    is_pictures = path.is_dir() or path.suffix.lower() in TIFF_SUFFIXES
    return pictures.probe(path, settings) if is_pictures else video.probe(path, settings)


def read_frames(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int = 1
) -> Iterator[np.ndarray]:
    """``frames`` of the footage as (*shape, 3) uint8 RGB, the same and as fast wherever they start."""
    return (rgb for rgb, _ in _read(path, footage, frames, shape, threads))


def run(job: Job, settings: FrameSettings, path: Path, footage: Footage, threads: int = 1) -> None:
    shape = working_shape(footage.size, settings.resolution)
    read = _read(path, footage, job.frames, shape, threads)
    for frame, (rgb, damaged) in zip(job.progress(), read, strict=True):
        for box in footage.ignored(shape):
            rgb[box] = 128
        write_frame(job.out, frame, rgb)
        write_time(job.out, frame, footage.times[frame])
        write_damage(job.out, frame, damaged)


def _read(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int
) -> Iterator[tuple[np.ndarray, list[int]]]:
    if footage.index:
        return video.read(path, footage, frames, shape, threads)
    return ((rgb, []) for rgb in pictures.read(path, footage, frames, shape))
