"""Small videos whose frames say which frame they are."""

from fractions import Fraction

import av
import numpy as np

from uvos.io.decode import probe, read_frames
from uvos.io.footage import FrameSettings

COLOURS = np.array([(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40)], np.uint8)
_OPTIONS = {
    "libx264": {"x264-params": "keyint=7:bframes=2:b-adapt=0:scenecut=0:open-gop=1:qp=12"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=7:qp=12:pools=none"},
    "libsvtav1": {"preset": "12", "g": "7", "svtav1-params": "lp=1"},
    "mpeg4": {"bf": "2"},
    "libvpx-vp9": {"g": "7", "cpu-used": "8", "crf": "8"},
}


def numbered(number, size=(48, 64)):
    """The number as eight stripes in the upper half; four colours in the lower half."""
    height, width = size
    rgb = np.empty((height, width, 3), np.uint8)
    rgb[: height // 2] = (255 * (number >> (np.arange(width) * 8 // width) & 1))[:, None]
    rgb[height // 2 :] = COLOURS[np.arange(width) * 4 // width]
    return rgb


def number_of(rgb):
    height, width = rgb.shape[:2]
    return sum(int(rgb[height // 4, (2 * bit + 1) * width // 16, 1] > 127) << bit for bit in range(8))


def colours_of(rgb):
    height, width = rgb.shape[:2]
    return rgb[3 * height // 4, (2 * np.arange(4) + 1) * width // 8].astype(int)


def encode(path, pictures, codec="libx264", pixels="yuv420p", times=None, audio=0, prepare=None, muxing=None):
    """``times`` are in milliseconds, 25 frames a second by default; ``audio`` is in seconds."""
    with av.open(path, "w", container_options=muxing) as container:
        stream = container.add_stream(codec, 25, _OPTIONS.get(codec, {}), bit_rate=2_000_000)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *pictures[0].shape[:2], pixels
        stream.cctx.thread_count = 1
        if times is not None:
            stream.cctx.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        if audio:
            sound = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, int(audio * 8000)), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for index, rgb in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
            frame.pts = index if times is None else int(times[index])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def counting(path, length=20, size=(48, 64), **options):
    return encode(path, [numbered(number, size) for number in range(length)], **options)


def read_all(path, **settings):
    footage = probe(path, FrameSettings(**settings))
    return footage, list(read_frames(path, footage, range(len(footage)), footage.size))


def read_in_any_range(path, footage, pictures):
    """Checks that each range, with any number of threads, gives what reading the whole gave."""
    for start in range(len(footage)):
        frames = range(len(footage))[start : start + 3]
        part = read_frames(path, footage, frames, footage.size, threads=1 + start % 3)
        assert np.array_equal(list(part), pictures[start : start + 3]), start


def packets_of(path):
    with av.open(path) as container:
        return [packet for packet in container.demux(video=0) if packet.size]
