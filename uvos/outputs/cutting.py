"""Cutting a stretch out of a video without decoding it."""

from bisect import bisect_right
from pathlib import Path

import av

from uvos.io.container import open_video
from uvos.io.footage import VideoIndex
from uvos.outputs.encoding import create

_VIDEO_CODECS, _SOUND_CODECS = {"h264", "hevc", "av1", "vp9"}, {"aac", "mp3", "opus"}
"""Those that MP4 holds and players know."""
_SEEK_EARLY_SECONDS = 2
"""In a transport stream a seek may land late."""


def copy_stretch(file: Path, video: Path, index: VideoIndex, first: int, last: int) -> bool:
    """From one position to another, with the sound. False if this video's packets cannot be copied.

    It holds the frames from the keyframe before, which players do not show.
    """
    key = bisect_right(index.keyframes, first) - 1
    stamps = index.stamps[index.keyframes[key]] if key >= 0 else None, index.stamps[first], index.stamps[last]
    if not index.seekable or stamps[0] is None or stamps[1] is None or stamps[2] is None:
        return False
    lead_in, start, end = stamps[0], stamps[1], stamps[2]
    with open_video(video) as (container, stream):
        if stream.cctx.codec.canonical_name not in _VIDEO_CODECS or not (tick := stream.time_base):
            return False
        sounds = [
            each
            for each in container.streams.audio[:1]
            if each.cctx and each.cctx.codec.canonical_name in _SOUND_CODECS
        ]
        try:
            if (target := lead_in - int(_SEEK_EARLY_SECONDS / tick)) > (stream.start_time or 0):
                container.seek(target, stream=stream)
            with create(file) as out:
                copies = {
                    each.index: out.add_stream_from_template(each, opaque=True) for each in (stream, *sounds)
                }
                begun = False
                for packet in container.demux(stream, *sounds):
                    if packet.pts is None or packet.stream is None or not packet.size:
                        continue
                    if packet.stream is stream:
                        begun = begun or packet.pts == lead_in
                        if packet.dts is not None and packet.dts > end:
                            break
                        wanted = begun and packet.pts >= lead_in
                    else:
                        wanted = start * tick <= packet.pts * packet.time_base <= end * tick
                    if wanted:
                        shift = round(start * tick / packet.time_base)
                        packet.pts -= shift
                        packet.dts = None if packet.dts is None else packet.dts - shift
                        packet.stream = copies[packet.stream.index]
                        out.mux(packet)
        except av.FFmpegError:  # Such as timestamps that run backwards, which a decoder would forgive.
            return False
    return begun
