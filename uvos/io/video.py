"""Reading a video as a player shows it, through PyAV."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import av
import numpy as np

from uvos.errors import UserError
from uvos.io import display, levels
from uvos.io.footage import Footage, FrameSettings, Levels, VideoIndex, check_size, name_frames, select
from uvos.io.frames import Decoded
from uvos.io.playback import Picture, play
from uvos.io.survey import Survey, survey


def probe(path: Path, settings: FrameSettings) -> Footage:
    found = survey(path, settings.end or math.inf, settings.rate)
    index = _index(found)
    size = max(found.sizes, key=lambda size: (math.prod(size), size))
    size = size[::-1] if index.orientation.transpose else size
    check_size(path, *size)
    chosen = select(path, found.times, settings)
    span = range(chosen.start, chosen.stop)
    readable = [position for position in span if not found.frames[position].lost]
    positions = [position for position in readable if position in chosen] or readable[:1]
    if not positions:
        raise UserError(f"{path}: damaged; no frame between frames.start and frames.end can be decoded")
    footage = Footage(
        size=size,
        names=[f"{position:05d}" for position in positions],
        times=[found.times[position] for position in positions],
        positions=positions,
        index=index,
        levels=_levels(path, found, index, readable),
        ignore=settings.ignore,
        watch=settings.watch,
    )
    footage.notes = list(_notes(found, footage, span, settings))
    return footage


def read(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int = 1
) -> Iterator[Decoded]:
    index, wanted = footage.index, footage.positions[frames.start : frames.stop]
    assert index
    start = footage.positions[frames.start - 1] + 1 if frames.start else wanted[0]
    show = display.Display(shape, index.orientation, footage.levels, threads)
    rough = cache(lambda shape: display.Display(shape, index.orientation, footage.levels, rough=True))

    def thumbnail(frame: av.VideoFrame, shape: tuple[int, int]) -> np.ndarray:
        return rough(shape)(frame)

    with closing(play(path, index, _with_neighbours(index, range(start, wanted[-1] + 1)), threads)) as played:
        pictures: Iterator[Picture] = display.deinterlaced(played) if index.interlaced else played
        for position in wanted:
            damaged = []
            for picture in pictures:
                if picture.damaged and picture.position >= start:
                    damaged.append(picture.position)
                if picture.position == position:
                    yield Decoded(partial(show, picture.frame), partial(thumbnail, picture.frame), damaged)
                    break


def _index(found: Survey) -> VideoIndex:
    return VideoIndex(
        stamps=[None if slot.lost else slot.pts if found.seekable else slot.number for slot in found.frames],
        seekable=found.seekable,
        keyframes=[position for position, slot in enumerate(found.frames) if slot.key and not slot.lost],
        interlaced=found.interlaced,
        orientation=display.orientation_of(found.first),
    )


def _with_neighbours(index: VideoIndex, span: range) -> range:
    """Deinterlacing looks at the nearest frame on either side."""
    if not index.interlaced:
        return span
    before, after = (
        next((position for position in outwards if index.stamps[position] is not None), edge)
        for outwards, edge in (
            (range(span.start - 1, -1, -1), span.start),
            (range(span.stop, len(index.stamps)), span.stop - 1),
        )
    )
    return range(before, after + 1)


def _levels(path: Path, found: Survey, index: VideoIndex, positions: list[int]) -> Levels | None:
    def load(position: int) -> np.ndarray:
        [picture] = play(path, index, range(position, position + 1))
        return display.raw_values(picture.frame)

    if (white := display.raw_white(found.first)) is None:
        return None
    used = levels.find_levels(load, positions)
    return None if used == (0, white) else used


def _notes(found: Survey, footage: Footage, span: range, settings: FrameSettings) -> Iterator[str]:
    if seams := [position for position in found.seams if position in span]:
        yield f"made of joined recordings; another begins at {name_frames(seams)}"
    if lost := [position for position in span if found.frames[position].lost]:
        yield f"{name_frames(lost)} lost to damage, and left without a mask"
    if found.uncounted:
        yield f"damage hides {found.uncounted} of the frames, so those after it are numbered too low"
    if found.stops_short and span.stop == len(found.frames):
        yield f"the recording stops short, after frame {span[-1]:05d} at {found.times[-1]:.2f} s"
    if len(found.sizes) > 1:
        height, width = footage.size
        yield f"the frames change size; all were stretched to the largest, {width}x{height}"
    if not found.timed:
        yield f"the file gives no frame rate; times assume frames.rate, {settings.rate:g} a second"
    if footage.levels:
        yield levels.describe(footage.levels)
    if not display.has_exact_colours(found.first):
        yield f"colours are approximate: FFmpeg cannot convert from colour matrix {found.first.colorspace}"
