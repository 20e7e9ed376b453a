"""Videos and folders of frames behind one interface, and the ``frames`` stage that decodes them once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from uvos.io import pictures, video
from uvos.io.clips import TIFF_SUFFIXES
from uvos.io.footage import Footage, FrameSettings, working_shape
from uvos.io.frames import Decoded, resize, write_damage, write_frame, write_time
from uvos.stage import Job

_FRAMES_AHEAD = 3


def probe(path: Path, settings: FrameSettings) -> Footage:
    """The size, names and times of the frames that ``settings`` choose."""
    is_pictures = path.is_dir() or path.suffix.lower() in TIFF_SUFFIXES
    return pictures.probe(path, settings) if is_pictures else video.probe(path, settings)


def read_frames(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int = 1
) -> Iterator[np.ndarray]:
    """``frames`` of the footage as (*shape, 3) uint8 RGB, the same and as fast wherever they start."""
    return (rgb for rgb, _ in _decoded_ahead(decoded(path, footage, frames, shape, threads)))


def decoded(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int = 1
) -> Iterator[Decoded]:
    if footage.index:
        return video.read(path, footage, frames, shape, threads)
    return (
        Decoded(rgb.copy, partial(resize, rgb), []) for rgb in pictures.read(path, footage, frames, shape)
    )


def _decoded_ahead(frames: Iterator[Decoded]) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Each one's picture and damage. Another thread decodes the next few while the caller works."""
    pictures = ((frame.picture(), frame.damaged) for frame in frames)
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.map(next, repeat(pictures), repeat(None), buffersize=_FRAMES_AHEAD)
        yield from iter(partial(next, ahead), None)


def censored(rgb: np.ndarray, footage: Footage) -> np.ndarray:
    """Paints what ``frames.ignore`` and ``frames.watch`` leave out grey, in place."""
    return footage.blank(rgb, 128)


def run(job: Job, settings: FrameSettings, path: Path, footage: Footage, threads: int = 1) -> None:
    shape = working_shape(footage.size, settings.resolution)
    pictures = _decoded_ahead(decoded(path, footage, job.frames, shape, threads))
    for frame, (rgb, damaged) in zip(job.progress(), pictures, strict=True):
        write_frame(job.out, frame, censored(rgb, footage))
        write_time(job.out, frame, footage.times[frame])
        write_damage(job.out, frame, damaged)
