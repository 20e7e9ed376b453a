"""Objects drawn over the frames, as a video that browsers play."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from uvos.io.masks import colours
from uvos.outputs.objects import regions

_TICKS = 90_000
_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts by
_WHITE = (255, 255, 255)


def draw_objects(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The picture dimmed, with each object tinted in its mask's colour, outlined and numbered."""
    drawn = cv2.convertScaleAbs(rgb, alpha=0.72)
    for region in regions(labels):
        window = region.window(2)
        patch, inside = drawn[window], (labels[window] == region.id).view(np.uint8)
        tint = np.sqrt(colours(region.id) * 290.0)  # DAVIS's palette is dark
        cv2.copyTo(cv2.transform(rgb[window], np.column_stack([0.7 * np.eye(3), 0.5 * tint])), inside, patch)
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(patch, outlines, -1, _WHITE, 1, cv2.LINE_AA)
        summit = int((labels[region.top] == region.id).argmax()), max(14, region.top - 4)
        cv2.putText(drawn, str(region.id), summit, cv2.FONT_HERSHEY_SIMPLEX, 0.55, _WHITE, 2, cv2.LINE_AA)
    return drawn


def write_video(file: Path, pictures: Iterator[np.ndarray], times: Sequence[float], threads: int = 1) -> None:
    """H.264 in MP4, with each RGB picture shown at its time in seconds."""
    ticks = np.rint((np.array(times) - times[0]) * _TICKS).astype(np.int64)
    gaps = np.diff(ticks).clip(1, 3600 * _TICKS)  # MP4 cannot hold the day between time-lapse frames.
    durations = np.append(gaps, gaps[-1] if len(gaps) else _TICKS // 24)
    starts = durations.cumsum() - durations
    with av.open(f"file:{file}", "w", "mp4", container_options={"movflags": "+faststart"}) as container:
        rate = Fraction(_TICKS, int(np.median(durations)))
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "26", "bf": "0"})
        stream.time_base = stream.codec_context.time_base = Fraction(1, _TICKS)
        stream.codec_context.thread_count, stream.codec_context.colorspace = threads, _BT601

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = int(durations[starts.searchsorted(packet.pts or 0)])
                container.mux(packet)

        for start, rgb in zip(starts.tolist(), pictures, strict=True):
            even = cv2.copyMakeBorder(rgb, 0, rgb.shape[0] % 2, 0, rgb.shape[1] % 2, cv2.BORDER_REPLICATE)
            planes = np.asarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts = start
            if not start:
                stream.codec_context.height, stream.codec_context.width = even.shape[:2]
            encode(frame)
        encode(None)
