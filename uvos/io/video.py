"""Reading a video as a player shows it, through PyAV."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import Interpolation, VideoReformatter

from uvos.errors import UserError
from uvos.io.footage import Footage, FrameSettings, check_size, select

# Playlists and scripts (HLS, DASH, concat) name other files and URLs, so their demuxers are not listed.
_SELF_CONTAINED = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,gif,mpegts,mpeg,asf,flv,ogg,mxf",
}
_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mjpeg", "prores", "ffv1", "gif"}
_STAMPS_EVERY_PACKET = {"mov", "matroska", "gif"}
_MOST_THREADS = 8  # Each holds frames of its own, at full size.
_SCALING = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def probe(path: Path, settings: FrameSettings) -> Footage:
    with _open(path) as (container, stream):
        first = next(container.decode(stream), None)
        if first is None:
            raise UserError(f"{path}: truncated or damaged; no frame can be decoded")
        height, width = first.height, round(first.width * (stream.sample_aspect_ratio or 1))
        size = (width, height) if _Orientation.of(first).transpose else (height, width)
        check_size(path, *size)
        tick, rate = stream.time_base or Fraction(1), stream.guessed_rate or 25
        guesses_stamps = container.format.name == "mpeg"  # and guesses otherwise after a seek
    found = _stamps(path, first.pts or 0, settings.end or math.inf)
    stamps = [stamp for stamp in found if stamp is not None]
    sound = len(set(stamps)) == len(found) and not guesses_stamps
    if sound:
        ordered = sorted(stamps)  # AVI stamps its frames in the order of decoding
        times = [(stamp - ordered[0]) * tick.numerator / tick.denominator for stamp in ordered]
    else:
        times = [position / float(rate) for position in range(len(found))]
    chosen = select(path, times, settings)
    return Footage(
        size=size,
        names=[f"{position:05d}" for position in chosen],
        times=[times[position] for position in chosen],
        positions=list(chosen),
        stamps=[stamps[position] for position in chosen] if sound else None,
        ignore=settings.ignore,
    )


def read(
    path: Path, footage: Footage, frames: range, shape: tuple[int, int], threads: int = 1
) -> Iterator[np.ndarray]:
    # Without sound timestamps there is no seeking, and frames are counted from the start.
    keys = footage.stamps or footage.positions
    scaler, orientation = VideoReformatter(), None
    with closing(_decode(path, keys[frames.start] if footage.stamps else None, threads)) as decoded:
        keyed = ((picture.pts if footage.stamps else count, picture) for count, picture in enumerate(decoded))
        for frame in frames:
            picture = next((picture for key, picture in keyed if key == keys[frame]), None)
            if picture is None or picture.is_corrupt:
                raise UserError(
                    f"{path}: damaged at {footage.times[frame]:.2f} s (frame {footage.names[frame]})"
                )
            orientation = orientation or _Orientation.of(picture)
            height, width = shape[::-1] if orientation.transpose else shape
            rgb = scaler.reformat(picture, width, height, "rgb24", interpolation=_SCALING, threads=threads)
            yield orientation.apply(rgb.to_ndarray())


@dataclass(frozen=True)
class _Orientation:
    """A display matrix's quarter turns and mirrorings."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> _Orientation:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
        return cls(True, b < 0, c < 0) if abs(b) > abs(a) else cls(False, d < 0, a < 0)

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        rgb = rgb.swapaxes(0, 1) if self.transpose else rgb
        return np.ascontiguousarray(rgb[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1])


def _stamps(path: Path, first: int, end: float) -> Sequence[int | None]:
    """The timestamp of each frame that decoding gives, in that order, at least as far as ``end`` seconds.

    For usual files the packets tell, far faster than decoding them.
    """
    with _open(path) as (container, stream):
        origin = float(first * (stream.time_base or 0))
        packets_tell = (
            container.format.name.split(",")[0] in _STAMPS_EVERY_PACKET
            and stream.codec_context.codec.canonical_name in _ONE_FRAME_A_PACKET
        )
        stamps: list[Any] = []
        reached, cut_short = 0.0, False
        for packet in filter(lambda packet: packet.size, container.demux()):
            if packet.pts is not None:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream or (cut_short := packet.is_corrupt):
                continue
            if not packets_tell:
                stamps += [frame.pts for frame in stream.decode(packet)]
            elif packet.pts is not None and packet.pts >= first and not packet.is_discard:
                stamps.append(packet.pts)  # a trimmed file keeps earlier packets, which show nothing
            if packet.dts is not None and packet.dts * packet.time_base > origin + end + 1:
                break
        stamps = sorted(stamps) if packets_tell else stamps + [frame.pts for frame in stream.decode()]
        promised = (container.duration or 0) / av.time_base
    # A download that broke off still opens, but ends within a packet or well before its header says.
    ends_early = cut_short or reached < promised - max(0.25, 2 * reached / max(1, len(stamps)))
    if not stamps or (ends_early and reached - origin < end):
        raise UserError(
            f"{path}: truncated; it breaks off after {len(stamps)} frames, at {reached - origin:.2f} s"
        )
    return stamps


def _decode(path: Path, stamp: int | None, threads: int) -> Generator[av.VideoFrame]:
    """The frames from the one at ``stamp`` on, or from the first.

    Without an index a seek may land late, so further tries aim earlier, and the last does not seek.
    """
    for seconds_early in (0, 2, 20, 10**9):
        with _open(path) as (container, stream):
            stream.thread_type, stream.thread_count = "AUTO", min(threads, _MOST_THREADS)
            frames = container.decode(stream)
            if stamp is not None:
                target = stamp - int(seconds_early / (stream.time_base or 1))
                if target > (stream.start_time or 0):
                    container.seek(target, stream=stream)
                frames = _from_stamp(frames, stamp)
            if (first := next(frames, None)) is not None:
                yield from chain([first], frames)
                return


def _from_stamp(frames: Iterator[av.VideoFrame], stamp: int) -> Iterator[av.VideoFrame]:
    """Nothing, if more later frames come first than reordering can explain."""
    later = 0
    for frame in frames:
        if frame.pts == stamp:
            return chain([frame], frames)
        later += frame.pts is not None and frame.pts > stamp
        if later > 16:
            break
    return iter(())


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    cause = "not a video, or truncated"
    try:
        if not path.stat().st_size:
            raise UserError(f"{path}: the file is empty")
        with av.open(f"file:{path}", container_options=_SELF_CONTAINED) as container:
            streams = [
                each for each in container.streams.video if Disposition.attached_pic not in each.disposition
            ]
            if not streams or streams[0].codec_context is None:
                raise UserError(f"{path}: holds no video stream that can be decoded")
            cause = "damaged"
            yield container, streams[0]
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise UserError(f"{path}: {cause} ({error.strerror})") from error
