"""What is known of a clip before it is decoded, and which of it to use. It imports nothing heavy."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from uvos.errors import UserError
from uvos.io.areas import Area, left_out
from uvos.io.timecode import Seconds
from uvos.stage import Section, Stage

if TYPE_CHECKING:
    import numpy as np

MIN_SIDE = 16
MAX_SIDE = 16384
MAX_PIXELS = 80_000_000
MAX_FRAMES = 2_600_000
"""24 hours at 30 frames a second."""
_MILDEST_SHRINKING = 0.9  # of each side; less would cost sharpness and save little time
_NAMED_RUNS = 5  # A note lists no more runs of frames.


class FrameSettings(Section):
    """Which frames are used, and at what size."""

    resolution: int = Field(default=480, ge=64, le=4320)
    """Larger frames are shrunk to the area of a 16:9 picture of this height. Masks keep the input's size."""
    start: Seconds = Field(default=0, ge=0)
    """The time to start at: seconds, or as a player shows it, such as 1:30 or 00:01:30."""
    end: Seconds | None = Field(default=None, gt=0)
    """The time to stop at, likewise; null runs to the end."""
    stride: int = Field(default=1, ge=1)
    """Use every nth frame. Only those get masks."""
    rate: float = Field(default=24, ge=1e-6, le=1e6)
    """Frames a second in folders of frames, TIFF stacks and raw streams that give none."""
    ignore: tuple[Area, ...] = ()
    """Areas to leave out. Each is a box [left, top, right, bottom] or a polygon [[x, y], ...], in fractions
    of the frame, or a picture with the area in white: [[0, 0.9, 1, 1], trees.png]."""
    watch: tuple[Area, ...] = ()
    """If there are any, all but these areas is left out."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("end must be after start")
        return self


class Orientation(NamedTuple):
    """The quarter turns and mirrorings that set a stored picture upright."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False


class Levels(NamedTuple):
    """The values that are shown as black and as white, in frames of more than eight bits."""

    black: float
    white: float


class VideoIndex(BaseModel):
    """How to find and show a video's frames, by their positions among all of them."""

    stamps: list[int | None]
    """What each frame's packet is known by: its timestamp if ``seekable``, else its number. None if lost."""
    seekable: bool
    keyframes: list[int]
    """The positions at which decoding can start."""
    interlaced: bool
    orientation: Orientation


class Footage(BaseModel):
    """The frames of a clip that a run uses. The lists have one item for each."""

    size: tuple[int, int]
    """Height and width as a player shows them: upright, with square pixels."""
    names: list[str]
    """What each frame's mask is called, without a suffix."""
    times: list[float]
    """Seconds since the clip's first frame."""
    positions: list[int]
    """Each frame's number among all the clip's frames."""
    index: VideoIndex | None = None
    levels: Levels | None = None
    """None if the frames are shown as their format has it."""
    ignore: tuple[Area, ...] = ()
    watch: tuple[Area, ...] = ()
    notes: list[str] = []
    """What the user should know of how the clip was read, such as frames that were lost."""

    def __len__(self) -> int:
        return len(self.names)

    def blank(self, picture: np.ndarray, value: int) -> np.ndarray:
        """Sets what is left out to ``value``, in place, in a picture of any size."""
        if self.watch or self.ignore:
            picture[left_out(self.watch, self.ignore, *picture.shape[:2])] = value
        return picture


def frames_stage(settings: FrameSettings) -> Stage:
    return Stage("frames", "uvos.io.decode:run", settings, retention="until_link")


def working_shape(size: tuple[int, int], resolution: int) -> tuple[int, int]:
    """(height, width). A frame that is only a little too large keeps its size."""
    scale = resolution * math.sqrt(16 / 9 / (size[0] * size[1]))
    if scale > _MILDEST_SHRINKING:
        return size
    height, width = (max(MIN_SIDE, 2 * round(side * scale / 2)) for side in size)
    return height, width


def select(path: Path, times: Sequence[float], settings: FrameSettings) -> range:
    """The positions of the frames in the time range, at the stride."""
    slack = 1e-6  # 3 / 30 s may round to either side of 0.1
    stop = len(times) if settings.end is None else bisect_left(times, settings.end - slack)
    chosen = range(bisect_left(times, settings.start - slack), stop, settings.stride)
    if not chosen:
        raise UserError(
            f"{path}: no frame between frames.start and frames.end; the last is at {times[-1]:.2f} s"
        )
    if len(chosen) > MAX_FRAMES:
        raise UserError(
            f"{path}: {len(chosen):,} frames, over the limit of {MAX_FRAMES:,}; set frames.stride or .end"
        )
    return chosen


def name_frames(positions: Sequence[int]) -> str:
    """Such as "frame 00007" or "4 frames (00007-00009, 00031)", for a note."""
    if len(positions) == 1:
        return f"frame {positions[0]:05d}"
    runs = [[p for _, p in run] for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0]:05d}" + (f"-{run[-1]:05d}" if run[1:] else "") for run in runs[:_NAMED_RUNS]]
    return f"{len(positions)} frames ({', '.join(spans)}{' and later' if runs[_NAMED_RUNS:] else ''})"


def check_size(path: Path, height: int, width: int) -> None:
    if min(height, width) < MIN_SIDE or max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise UserError(
            f"{path}: {width}x{height} is outside the limits of {MIN_SIDE} to {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels"
        )
