"""A clip and a picture of each event."""

from bisect import bisect_left, bisect_right
from pathlib import Path

from PIL import Image

from uvos.outputs.answers import Event
from uvos.outputs.cutting import copy_stretch
from uvos.outputs.encoding import QUICK_H264, write_video
from uvos.outputs.overlay import draw_outlines
from uvos.outputs.published import Published
from uvos.outputs.table import TIME_SLACK


def frames_of(clip: Published, start: float, end: float) -> range:
    times = clip.footage.times
    return range(bisect_left(times, start - TIME_SLACK), bisect_right(times, end + TIME_SLACK))


def write_picture(file: Path, clip: Published, event: Event) -> None:
    frame = frames_of(clip, event.telling_time, event.telling_time).start
    [rgb], labels = clip.source.working([frame]), clip.working_labels(frame)
    Image.fromarray(rgb if labels is None else draw_outlines(rgb, labels, clip.kinds)).save(file, quality=88)


def copy_clip(file: Path, clip: Published, frames: range) -> bool:
    """The source's own packets, if they can be copied."""
    index, positions = clip.source.footage.index, clip.footage.positions
    if index and copy_stretch(file, clip.source.path, index, positions[frames[0]], positions[frames[-1]]):
        return True
    file.unlink(missing_ok=True)
    return False


def encode_clip(file: Path, clip: Published, frames: range) -> None:
    """At the working resolution, and like the overlay with few pictures where it is idle."""
    pictured = clip.source.pictured
    shown = sorted(
        {frames.start, *pictured[bisect_left(pictured, frames.start) : bisect_left(pictured, frames.stop)]}
    )
    times, within = clip.footage.times[frames.start : frames.stop], [frame - frames.start for frame in shown]
    write_video(file, clip.source.working(shown), times, QUICK_H264, clip.source.threads, within)
