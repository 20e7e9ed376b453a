"""Whether a recording broke off, and which of its frames are whole. Such a file usually still opens."""

from itertools import pairwise
from pathlib import Path

import av
import numpy as np

from uvos.io import headers, timeline
from uvos.io.container import decode
from uvos.io.packets import PacketList
from uvos.io.timeline import Slot

_SHORTFALL_SECONDS, _SHORTFALL_FRAMES = 0.25, 2  # How much sooner than its header says a whole file may end
_PADDING = b"\xff" * 64


def stops_short(path: Path, packets: PacketList, shown: list[Slot]) -> bool:
    """Whether the file ends within a frame, or before its header says."""
    if packets.last_is_corrupt:
        return True
    if packets.format == "avi":  # Its header counts dropped frames too, of which there are no packets.
        return not headers.avi_is_whole(path)
    if packets.format == "mpegts" and not headers.transport_stream_is_whole(path):
        return True
    if packets.joinable:  # No header says how long these are.
        tail = [slot for slot in shown if slot.recording == shown[-1].recording]
        return packets.slots[-1].suspect or timeline.ends_in_gap(tail, packets.stream.video_delay)
    promised = (packets.container.duration or 0) / av.time_base
    frame_seconds = packets.reached / len(shown)
    return packets.reached < promised - max(_SHORTFALL_SECONDS, _SHORTFALL_FRAMES * frame_seconds)


def whole_frames(packets: PacketList, shown: list[Slot]) -> list[Slot]:
    """Without the frame that was cut, or those whose numbers depend on frames that never came."""
    last = packets.slots[-1]
    if last.suspect:
        shown = [slot for slot in shown if slot is not last]
    last.suspect, last.lost = True, False
    tail = [slot for slot in shown if slot.recording == last.recording]
    reordered = any(before.number > after.number for before, after in pairwise(tail))
    if not reordered or (packets.format != "avi" and timeline.steady_interval(tail)):
        return shown
    return shown[: max(1, len(shown) - packets.stream.video_delay)]


def last_hevc_frame_is_cut(stream: av.VideoStream, packets: list[av.Packet], frame: av.VideoFrame) -> bool:
    """HEVC's decoder reads on past the end of a cut frame unawares, so bytes added there change it.

    ``packets`` run from a keyframe to the end of the file, and ``frame`` is what the last of them gave.
    """
    *earlier, last = packets
    padded = av.Packet(bytes(last) + _PADDING)
    padded.pts = last.pts
    frames = (each for packet in (*earlier, padded, None) for each in decode(stream, packet) or [])
    again = next((each for each in frames if each.pts == last.pts), None)
    if again is None or frame.pts != last.pts:
        return False
    return not np.array_equal(again.to_ndarray(format="rgb24"), frame.to_ndarray(format="rgb24"))
