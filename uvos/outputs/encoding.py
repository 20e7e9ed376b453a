"""Writing videos that keep the input's timing."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

GROUP = 50
"""Pictures from one H.264 keyframe to the next, always, so that a group can be replaced by itself."""
LONGEST_GAP = 3600
"""Seconds between two pictures. MP4 cannot hold the day between time-lapse frames."""
_TICKS = 120_000
"""In a second. A frame at any of the usual rates, NTSC's included, lasts a whole number."""
_BT709, _BT601 = 1, 6  # As FFmpeg numbers colour matrices. OpenCV converts by the latter.


@dataclass(frozen=True)
class Codec:
    container: str
    name: str
    options: Mapping[str, str]
    matrix: int
    convert: Callable[[np.ndarray], av.VideoFrame]


def _yuv420(rgb: np.ndarray) -> av.VideoFrame:
    if rgb.shape[0] % 2 or rgb.shape[1] % 2:
        rgb = cv2.copyMakeBorder(rgb, 0, rgb.shape[0] % 2, 0, rgb.shape[1] % 2, cv2.BORDER_REPLICATE)
    return av.VideoFrame.from_ndarray(
        np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p"
    )


def _yuv444(picture: np.ndarray) -> av.VideoFrame:
    source, target = ("rgba", "yuva444p10le") if picture.shape[2] == 4 else ("rgb24", "yuv444p10le")
    frame = av.VideoFrame.from_ndarray(picture, source)
    return frame.reformat(format=target, dst_colorspace=_BT709, dst_color_range="MPEG", threads=1)


_X264 = {"crf": "26", "bf": "0", "x264-params": f"keyint={GROUP}:scenecut=0:force-cfr=1"}
H264 = Codec("mp4", "libx264", _X264 | {"preset": "superfast"}, _BT601, _yuv420)
"""What browsers play."""
QUICK_H264 = replace(H264, options=_X264 | {"preset": "ultrafast"})
# A fixed quantiser spares the encoder its search. FFmpeg counts it in steps of 118.
PRORES = Codec(
    "mov", "prores_ks", {"profile": "4444", "flags": "+qscale", "global_quality": "472"}, _BT709, _yuv444
)
"""ProRes 4444, which editors take, with alpha if the pictures have it."""


def create(file: Path, container: str = "mp4") -> OutputContainer:
    return av.open(f"file:{file}", "w", container, container_options={"movflags": "+faststart"})


def write_video(
    file: Path,
    pictures: Iterable[np.ndarray],
    times: Sequence[float],
    codec: Codec = H264,
    threads: int = 1,
    shown: Sequence[int] | None = None,
) -> None:
    """``times`` are the frames', in seconds. If only some are ``shown``, each stays until the next."""
    rate, starts, durations = _timing(times, shown)
    with create(file, codec.container) as container:
        stream = container.add_stream(codec.name, rate, dict(codec.options))
        assert isinstance(stream, av.VideoStream)
        encoder = stream.cctx
        stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        encoder.thread_count, encoder.colorspace = threads, codec.matrix

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = int(durations[starts.searchsorted(packet.pts or 0)])
                container.mux(packet)

        for start, frame in zip(starts.tolist(), map(codec.convert, pictures), strict=True):
            frame.pts = start
            if not start:
                encoder.height, encoder.width, encoder.pix_fmt = frame.height, frame.width, frame.format.name
            encode(frame)
        encode(None)


def _timing(times: Sequence[float], shown: Sequence[int] | None) -> tuple[Fraction, np.ndarray, np.ndarray]:
    """The usual rate, and each picture's start and duration in ticks."""
    ticks = np.rint((np.array(times) - times[0]) * _TICKS).astype(np.int64)
    gaps = np.diff(ticks).clip(1, LONGEST_GAP * _TICKS)
    durations = np.append(gaps, gaps[-1] if len(gaps) else _TICKS // 24)
    rate = Fraction(_TICKS, int(np.median(durations)))
    if shown is not None:
        durations = np.add.reduceat(durations, shown).clip(max=LONGEST_GAP * _TICKS)
    return rate, durations.cumsum() - durations, durations


def concatenate(file: Path, pieces: Iterable[bytes], times: Sequence[float], shown: Sequence[int]) -> None:
    """What ``write_video`` makes of all that is ``shown``, from what it made of whole groups of them."""
    _, starts, durations = _timing(times, shown)
    timing = zip(starts.tolist(), durations.tolist(), strict=True)
    with create(file) as out:
        for content in pieces:
            with av.open(io.BytesIO(content), "r") as piece:
                if not out.streams:
                    out.add_stream_from_template(piece.streams.video[0])
                for packet in (each for each in piece.demux() if each.size):
                    packet.pts, packet.duration = next(timing)
                    packet.dts, packet.stream = packet.pts, out.streams[0]
                    out.mux(packet)


def splice(file: Path, old: Path, patch: Path, groups: set[int]) -> bool:
    """``old``, with these groups of pictures taken in turn from ``patch``. False if the two do not fit."""
    with av.open(f"file:{old}") as before, av.open(f"file:{patch}") as patches:
        (stream,), (patched,) = before.streams.video, patches.streams.video
        if stream.cctx.extradata != patched.cctx.extradata:
            return False
        replacements = patches.demux()
        with create(file) as out:
            copy = out.add_stream_from_template(stream)
            for index, packet in enumerate(each for each in before.demux() if each.size):
                if packet.is_keyframe != (index % GROUP == 0):
                    return False
                chosen = next(replacements) if index // GROUP in groups else packet
                chosen.pts, chosen.dts, chosen.duration = packet.pts, packet.dts, packet.duration
                chosen.stream = copy
                out.mux(chosen)
    return True
