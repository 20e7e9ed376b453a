"""Decoding any span of a video's frames, to the same pictures wherever the span starts.

What a decoder makes of damage depends on its threads and on all that it has seen. So once damage shows, that
group of pictures is decoded anew, with one thread, from a keyframe that depends on the file alone.

Raw streams, ``.mpg``, ``.dav``, joined recordings and files with missing or repeated timestamps cannot be
sought in. There each span reads the file from its start, and decodes from the keyframe before it.
"""

from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain, dropwhile
from pathlib import Path
from typing import NamedTuple

import av
from av.video.frame import PictureType

from uvos.errors import UserError
from uvos.io.container import decode, demux, open_video
from uvos.io.footage import VideoIndex
from uvos.io.timeline import MAX_REORDER

_MOST_THREADS = 8  # Each holds frames of its own, at full size.
_SEEK_EARLY_SECONDS = (0, 2, 20)


class Picture(NamedTuple):
    position: int
    frame: av.VideoFrame
    damaged: bool


class _DamageError(Exception):
    pass


def play(path: Path, index: VideoIndex, span: range, threads: int = 1) -> Generator[Picture]:
    """Every position of ``span`` that the index does not list as lost."""
    player, position = _Player(path, index), span.start
    while position < span.stop:
        with suppress(_DamageError):
            for picture in player.intact(range(position, span.stop), min(threads, _MOST_THREADS)):
                position = picture.position + 1
                yield picture
        if position < span.stop:
            later = index.keyframes[bisect_right(index.keyframes, position) :]
            group = range(position, min([span.stop, *later[:1]]))
            yield from player.salvaged(group)
            position = group.stop


class _Player:
    def __init__(self, path: Path, index: VideoIndex) -> None:
        self.path, self.index = path, index
        self.positions = {stamp: position for position, stamp in enumerate(index.stamps) if stamp is not None}

    def intact(self, span: range, threads: int) -> Iterator[Picture]:
        """As far as all is well."""
        held: list[Picture] = []  # B-frames come out before a frame that they are predicted from.
        due = None
        with closing(self._reaching(span.start, threads, strict=True)) as pictures:
            for picture in pictures:
                position = picture.position
                if picture.damaged or (position > span.start if due is None else position != due):
                    return
                due = position + 1
                if position in span:
                    held.append(picture)
                if picture.frame.pict_type != PictureType.B or len(held) > MAX_REORDER:
                    yield from held
                    held.clear()
                    if due >= span.stop:
                        return
        yield from held

    def salvaged(self, span: range) -> Iterator[Picture]:
        """As a player shows them: patched up by the decoder, or else the picture before once more."""
        with closing(self._reaching(span.start, threads=1, strict=False)) as pictures:
            shown = coming = next(pictures, None)
            for position in span:
                if self.index.stamps[position] is None:
                    continue
                if shown is None:
                    raise UserError(f"{self.path}: damaged; frame {position:05d} cannot be decoded")
                while coming and coming.position <= position:
                    shown, coming = coming, next(pictures, None)
                yield Picture(position, shown.frame, shown.damaged or shown.position != position)

    def _reaching(self, position: int, threads: int, strict: bool) -> Generator[Picture]:
        """From the keyframe before ``position``, or from ever earlier ones if that is no good start."""
        keyframes = self.index.keyframes
        at, step = bisect_right(keyframes, position) - 1, 1
        while at >= 0:
            with closing(self._decoded(keyframes[at], threads, strict)) as pictures:
                first = next(pictures, None)
                if first and first.position <= position and not first.damaged:
                    yield from chain([first], pictures)
                    return
            at, step = at - step, 2 * step
        yield from self._decoded(None, threads, strict)

    def _decoded(self, keyframe: int | None, threads: int, strict: bool) -> Generator[Picture]:
        """From that position, or from the start of the file."""
        refused = set()
        with closing(self._packets(keyframe, threads)) as packets:
            for stream, packet in packets:
                if (frames := decode(stream, packet)) is None:
                    if strict:
                        raise _DamageError
                    refused.add(packet.pts if packet else None)
                for frame in frames or []:
                    position = None if frame.pts is None else self.positions.get(frame.pts)
                    if position is not None and position >= (keyframe or 0):
                        yield Picture(position, frame, frame.is_corrupt or frame.pts in refused)

    def _packets(
        self, keyframe: int | None, threads: int
    ) -> Generator[tuple[av.VideoStream, av.Packet | None]]:
        """With the index's stamps as ``pts``, and then None to drain the decoder.

        A seek may land late, so further tries aim earlier, and the last does not seek.
        """
        stamp = None if keyframe is None else self.index.stamps[keyframe]
        seeks = _SEEK_EARLY_SECONDS if self.index.seekable and stamp is not None else ()
        for seconds_early in (*seeks, None):
            with open_video(self.path) as (container, stream):
                stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", threads
                packets = demux(container, stream)
                if not self.index.seekable:
                    packets = _numbered(packets)
                if stamp is not None and seconds_early is not None:
                    target = stamp - int(seconds_early / (stream.time_base or 1))
                    if target > (stream.start_time or 0):
                        with suppress(av.FFmpegError):
                            container.seek(target, stream=stream)
                    packets = _unless_overshot(packets, stamp)
                packets = dropwhile(lambda packet: stamp not in (None, packet.pts), packets)
                if (first := next(packets, None)) is not None:
                    yield from ((stream, packet) for packet in chain([first], packets, [None]))
                    return


def _numbered(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    for number, packet in enumerate(packets):
        packet.pts = number
        yield packet


def _unless_overshot(packets: Iterator[av.Packet], stamp: int) -> Iterator[av.Packet]:
    """Ends early if more later packets come before ``stamp`` than reordering can explain."""
    later = 0
    for packet in packets:
        yield packet
        if packet.pts == stamp:
            yield from packets
        later += packet.pts is not None and packet.pts > stamp
        if later > MAX_REORDER:
            return
