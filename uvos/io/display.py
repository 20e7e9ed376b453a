"""From decoded frames to the pictures that a player shows: progressive, upright, and in sRGB's range.

Only video that is marked as interlaced is deinterlaced. HLG and PQ are tone-mapped to BT.709, with highlights
up to 1,000 nits compressed. The colour matrices of BT.601, 709 and 2020 and YCgCo are exact; others, such as
ICtCp, get the nearest of these. Alpha is ignored.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from uvos.io import hdr
from uvos.io.footage import Levels, Orientation
from uvos.io.frames import resize
from uvos.io.levels import to_rgb
from uvos.io.playback import Picture

_SCALING = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_DEEP_RGB = "gbrp16le"  # With these flags, the scaler garbles the colours of packed rgb48.
# Colour matrices, by their numbers in ITU-T H.273
_SCALER_KNOWS = {0, 1, 2, 4, 5, 6, 7, 9}
_YCGCO = 8
_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)


class Display:
    """Turns frames into (*shape, 3) uint8 RGB."""

    def __init__(
        self,
        shape: tuple[int, int],
        orientation: Orientation,
        levels: Levels | None,
        threads: int = 1,
        rough: bool = False,
    ) -> None:
        self._shape = shape[::-1] if orientation.transpose else shape
        self._orientation, self._levels, self._threads = orientation, levels, threads
        self._scaler, self._scaling = VideoReformatter(), Interpolation.AREA if rough else _SCALING

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if self._levels:
            rgb = resize(to_rgb(raw_values(frame), self._levels), self._shape)
        elif is_hdr(frame):
            rgb = _tone_mapped(hdr.linear_light(self._rgb(frame, np.uint16), frame))
        else:
            rgb = self._rgb(frame, np.uint8)
        transpose, flip_rows, flip_columns = self._orientation
        rgb = rgb.swapaxes(0, 1) if transpose else rgb
        return np.ascontiguousarray(rgb[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1])

    def _rgb(self, frame: av.VideoFrame, dtype: type[np.uint8 | np.uint16]) -> np.ndarray:
        if frame.colorspace != _YCGCO or frame.format.is_rgb:
            return self._scaled(frame, "rgb24" if dtype is np.uint8 else _DEEP_RGB)
        planes = self._scaled(frame, "yuv444p16le").astype(np.float32) / 256 - np.float32([0, 128, 128])
        full = frame.color_range == ColorRange.JPEG
        unit = planes / 255 if full else (planes - np.float32([16, 0, 0])) / np.float32([219, 224, 224])
        return np.rint(cv2.transform(unit, _YCGCO_TO_RGB).clip(0, 1) * np.iinfo(dtype).max).astype(dtype)

    def _scaled(self, frame: av.VideoFrame, pixels: str) -> np.ndarray:
        height, width = self._shape
        matrix = _nearest_matrix(frame)
        return self._scaler.reformat(
            frame, width, height, pixels, matrix, matrix, self._scaling, threads=self._threads
        ).to_ndarray(channel_last=True)


def orientation_of(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
    return Orientation(True, b < 0, c < 0) if abs(b) > abs(a) else Orientation(False, d < 0, a < 0)


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def has_exact_colours(frame: av.VideoFrame) -> bool:
    return frame.colorspace in {*_SCALER_KNOWS, _YCGCO} or frame.format.is_rgb or _is_grey(frame)


def raw_white(frame: av.VideoFrame) -> int | None:
    """The greatest value of a format that measuring cameras use, and seldom fill. None for other formats."""
    bits = frame.format.components[0].bits
    return 2**bits - 1 if bits > (8 if _is_grey(frame) else 15) and not is_hdr(frame) else None


def raw_values(frame: av.VideoFrame) -> np.ndarray:
    """(H, W) grey as it is stored, or (H, W, 3) uint16 RGB."""
    if _is_grey(frame):
        return frame.to_ndarray()
    return frame.to_ndarray(format=_DEEP_RGB, src_colorspace=_nearest_matrix(frame), interpolation=_SCALING)


def deinterlaced(pictures: Iterable[Picture]) -> Iterator[Picture]:
    """One picture for each, at the time of its first field. Each depends on the ones before and after it."""
    for _, alike in groupby(
        pictures, lambda each: (each.frame.width, each.frame.height, each.frame.format.name)
    ):
        waiting, graph = deque[Picture](), None
        for picture in chain(alike, [None]):
            if picture:
                graph = graph or _graph(picture.frame, "bwdif", "mode=send_frame:deint=interlaced")
                picture.frame.pts = picture.position
                waiting.append(picture)
            assert graph
            graph.vpush(picture.frame if picture else None)
            with suppress(av.BlockingIOError, av.EOFError):
                while frame := graph.vpull():
                    yield waiting.popleft()._replace(frame=frame)


def _tone_mapped(light: np.ndarray) -> np.ndarray:
    """Linear RGB with white at 1, as uint8: shadows and mid-tones as they are, highlights compressed."""
    frame = av.VideoFrame.from_ndarray(light, "gbrpf32le")
    frame.color_trc = ColorTrc.LINEAR
    graph = _graph(frame, "tonemap", f"mobius:param={hdr.KNEE}:peak={hdr.PEAK}:desat=0")
    graph.vpush(frame)
    return cv2.convertScaleAbs(cv2.pow(graph.vpull().to_ndarray().clip(0), 1 / hdr.SDR_GAMMA), alpha=255)


def _graph(like: av.VideoFrame, name: str, arguments: str) -> Graph:
    graph = Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{like.width}x{like.height}",
        pix_fmt=like.format.name,
        time_base="1/1",
        colorspace=str(like.colorspace),
        range=str(like.color_range),
    )
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    return graph


def _nearest_matrix(frame: av.VideoFrame) -> Colorspace | None:
    """What to tell the scaler in place of a matrix that it refuses."""
    if frame.colorspace in _SCALER_KNOWS:
        return None
    wide = frame.color_primaries == ColorPrimaries.BT2020
    return Colorspace.BT2020 if wide else Colorspace.ITU709


def _is_grey(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith("gray")
