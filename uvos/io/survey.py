"""One pass over a video, to learn which frames it holds. For usual files it decodes only the first."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags

from uvos.errors import UserError
from uvos.io import headers, timeline
from uvos.io.container import decode, demux, open_video
from uvos.io.timeline import Slot

_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mjpeg", "prores", "ffv1", "gif"}
_STAMPS_EVERY_PACKET = {"mov", "matroska", "gif"}
_OTHER_STAMPS_AFTER_SEEK = {"mpeg", "dhav"}
_FRAMES_TO_SHOW_ORDER = 6  # An encoder that reorders frames has done so by then.
_SEAM_SECONDS = 10  # The jump in the clock that FFmpeg itself takes for a new recording
_MATROSKA_OVERHEAD_BYTES = 256  # between one packet and the next, at most
_MARGIN_SECONDS = 1  # How far to look beyond the wanted end
_SHORTFALL_SECONDS = 0.25  # How much sooner than its header says a whole file may end


@dataclass
class Survey:
    frames: list[Slot]
    """In the order of display, the lost ones included."""
    times: list[float]
    seams: list[int]
    """The positions at which another recording begins."""
    first: av.VideoFrame
    sizes: set[tuple[int, int]]
    """Each height and width that occurs, with square pixels."""
    interlaced: bool
    seekable: bool
    timed: bool
    """Whether the file says how fast it plays."""
    stops_short: bool
    uncounted: int
    """How many frames are gone without a trace of where they were."""


def survey(path: Path, end: float, default_rate: float) -> Survey:
    """At least as far as ``end`` seconds."""
    with open_video(path) as (container, stream):
        walk = _Walk(path, container, stream, end, default_rate)
        if shown := walk.by_packets():
            return walk.conclude(shown)
    with open_video(path) as (container, stream):
        walk = _Walk(path, container, stream, end, default_rate)
        return walk.conclude(walk.by_decoding())


class _Walk:
    def __init__(
        self, path: Path, container: InputContainer, stream: av.VideoStream, end: float, default_rate: float
    ) -> None:
        self.path, self.container, self.stream, self.end = path, container, stream, end
        self.format = container.format.name.split(",")[0]
        self.codec = stream.cctx.codec.canonical_name
        bare = bool(container.format.flags & Flags.no_timestamps.value)
        self.joinable = bare or bool(container.format.flags & Flags.ts_discont.value)
        self.stamped = not bare and self.format != "mpeg"  # FFmpeg guesses most stamps of a program stream.
        self.timed = not bare or bool(stream.codec_rate)
        self.rate = float(stream.guessed_rate or default_rate) if self.timed else default_rate
        self.tick = Fraction(1) * (stream.time_base or 1)

        self.packets: list[Slot] = []
        self.decoded: dict[int, Slot] = {}  # by number, in the order of display
        self.refused: set[int] = set()
        self.first: av.VideoFrame | None = None
        self.latest: av.VideoFrame | None = None  # from the newest packet
        self.sizes: set[tuple[int, int]] = set()
        self.interlaced = False
        self.reached = 0.0  # seconds, by any stream
        self.last_is_flagged = self.at_end_of_file = False

    def by_packets(self) -> list[Slot] | None:
        """The frames in the order of display, or None if only decoding can tell."""
        if self.format not in _STAMPS_EVERY_PACKET or self.codec not in _ONE_FRAME_A_PACKET:
            return None
        size_headers, starting = set(), True
        for slot, packet in self._packets():
            header = headers.size_header(self.stream, packet) if slot.key else b""
            if starting:
                self._decode(packet)
                if not (starting := self._order_is_open()):
                    self._drain()
                    if self.interlaced:  # Each field may have a packet of its own.
                        return None
            elif header and header not in size_headers:
                self._look_at(decode(self.stream, packet) or [])
                self._look_at(decode(self.stream, None) or [])
                self.stream.cctx.flush_buffers()
            size_headers.add(header)
        if starting:
            self._drain()
        if not timeline.in_display_order(decoded := list(self.decoded.values())):
            return None
        # A trimmed file keeps earlier packets, which show nothing.
        shown = [slot for slot in self.packets if slot.pts is not None and slot.pts >= (decoded[0].pts or 0)]
        shown.sort(key=lambda slot: slot.pts or 0)
        return shown if timeline.distinct_stamps(shown) and not self.refused else None

    def by_decoding(self) -> list[Slot]:
        """The frames in the order of display. The packets that should have given one are marked lost."""
        groups = deque[list[av.Packet]]([[]], maxlen=2)  # The last frame may lean on the group before.
        for slot, packet in self._packets():
            self._decode(packet)
            if self.joinable and self.codec == "hevc":
                if slot.key:
                    groups.append([])
                groups[-1].append(packet)
        self._drain()
        if groups[-1] and self.at_end_of_file:
            self.packets[-1].suspect |= self._last_is_cut([*chain(*groups)])
        every_packet_shows = self.codec in _ONE_FRAME_A_PACKET and not self.interlaced
        stamps_shown = {(slot.recording, slot.pts) for slot in self.decoded.values()}
        starts: dict[int, Slot] = {}  # What comes before a recording's first keyframe was never readable.
        for slot in self.packets:
            refused = slot.number in self.refused
            if slot.number in self.decoded or (
                refused and (slot.key or (slot.number == 0 and not self.joinable))
            ):
                starts.setdefault(slot.recording, slot)
            if slot.number in self.decoded or not (start := starts.get(slot.recording)):
                continue
            if slot.pts is None or start.pts is None:
                slot.lost = refused
            elif slot.pts >= start.pts and (slot.recording, slot.pts) not in stamps_shown:
                slot.lost = refused or every_packet_shows
        return list(self.decoded.values())

    def conclude(self, shown: list[Slot]) -> Survey:
        stops_short = bool(shown) and self.at_end_of_file and self._stops_short(shown)
        if stops_short:
            shown = self._whole_frames(shown)
        if self.first is None or not shown:
            raise UserError(f"{self.path}: truncated or damaged; no frame can be decoded")
        recordings = timeline.arrange(self.packets, shown, self.joinable)
        frames = [slot for slots in recordings for slot in slots]
        return Survey(
            frames=frames,
            times=timeline.times(recordings, self.tick, self.rate),
            seams=[frames.index(slots[0]) for slots in recordings[1:]],
            first=self.first,
            sizes=self.sizes,
            interlaced=self.interlaced,
            seekable=len(recordings) == 1
            and self.format not in _OTHER_STAMPS_AFTER_SEEK
            and bool(timeline.distinct_stamps(frames)),
            timed=self.timed,
            stops_short=stops_short,
            uncounted=self._uncounted() if self.at_end_of_file and not stops_short else 0,
        )

    def _packets(self) -> Iterator[tuple[Slot, av.Packet]]:
        """The video's packets up to the wanted end, with their numbers as ``pts``, which frames inherit."""
        ticks = [float(stream.time_base or 0) for stream in self.container.streams]
        recording, seam_byte = 0, 0
        clock, origin, skipped = None, None, 0.0  # seconds
        packets = demux(self.container)
        for packet in self._watch_for_skips(packets) if self.format == "matroska" else packets:
            tick = ticks[packet.stream_index]
            if packet.pts is not None:
                self.reached = max(self.reached, (packet.pts + (packet.duration or 0)) * tick)
            if packet.stream_index != self.stream.index:
                continue
            if self.format == "mpegts" and packet.pos is not None and packet.pos < seam_byte:
                # Where the video stream's number changes, FFmpeg holds the packet before back until the end.
                self.packets.append(Slot(len(self.packets), packet.pts, recording=recording - 1, lost=True))
                continue
            if self.stamped and packet.dts is not None:
                jump, clock = 0 if clock is None else packet.dts * tick - clock, packet.dts * tick
                if self.joinable and (jump < 0 or (jump > _SEAM_SECONDS and self._just_broke(packet))):
                    recording, skipped = recording + 1, skipped + jump
                    seam_byte = packet.pos or 0
            pts = packet.pts if self.stamped and not packet.is_discard else None
            slot = Slot(len(self.packets), pts, packet.is_keyframe, recording, packet.is_corrupt)
            self.packets.append(slot)
            self.last_is_flagged, packet.pts = packet.is_corrupt, slot.number
            yield slot, packet
            if origin is None and self.decoded:
                origin = (next(iter(self.decoded.values())).pts or 0) * tick
            seconds = (
                len(self.decoded) / self.rate if clock is None or origin is None else clock - skipped - origin
            )
            if seconds > self.end + _MARGIN_SECONDS:
                return
        self.at_end_of_file = True

    def _watch_for_skips(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Matroska's demuxer passes over damage without a flag, so that bytes go unexplained."""
        start = stop = 0
        for packet in packets:
            if packet.pos is not None and packet.pos != start:  # Laced packets share their position.
                if self.packets and packet.pos - stop > _MATROSKA_OVERHEAD_BYTES:
                    self.packets[-1].suspect = True
                start = stop = packet.pos
            stop += packet.size + sum(side.data_size for side in packet.iter_sidedata())
            yield packet

    def _just_broke(self, packet: av.Packet) -> bool:
        """FFmpeg flags a packet at a seam, or the one before it."""
        return packet.is_corrupt or any(slot.suspect for slot in self.packets[-2:])

    def _order_is_open(self) -> bool:
        """Whether more must be decoded to see if the timestamps give the order of display.

        A stream that was put in its container without them has them in the order of the file instead.
        """
        unproven = self.stream.video_delay > 0 and timeline.in_display_order(self.packets)
        return len(self.decoded) < (_FRAMES_TO_SHOW_ORDER if unproven else 1)

    def _decode(self, packet: av.Packet | None) -> None:
        frames = decode(self.stream, packet)
        if frames is None and packet is not None:
            self.refused.add(self.packets[-1].number)
            self.packets[-1].suspect = True
        for frame in frames or []:
            if frame.pts is not None:
                slot = self.decoded[frame.pts] = self.packets[frame.pts]
                slot.suspect |= frame.is_corrupt
                self.latest = frame if slot is self.packets[-1] else self.latest
        self._look_at(frames or [])

    def _drain(self) -> None:
        self._decode(None)
        self.stream.cctx.flush_buffers()

    def _look_at(self, frames: list[av.VideoFrame]) -> None:
        for frame in frames:
            self.first = self.first or frame
            self.sizes.add((frame.height, round(frame.width * (self.stream.sample_aspect_ratio or 1))))
            self.interlaced |= frame.interlaced_frame

    def _last_is_cut(self, packets: list[av.Packet]) -> bool:
        """HEVC's decoder reads on past the end of a cut frame unawares, so bytes added there change it."""
        *earlier, last = packets
        padded = av.Packet(bytes(last) + b"\xff" * 64)
        padded.pts = last.pts
        frames = (frame for packet in (*earlier, padded, None) for frame in decode(self.stream, packet) or [])
        again = next((frame for frame in frames if frame.pts == last.pts), None)
        if again is None or self.latest is None or self.latest.pts != last.pts:
            return False
        return not np.array_equal(again.to_ndarray(format="rgb24"), self.latest.to_ndarray(format="rgb24"))

    def _stops_short(self, shown: list[Slot]) -> bool:
        """A recording that broke off still opens, but ends within a frame or before its header says."""
        if self.last_is_flagged:
            return True
        if self.format == "avi":  # Its header counts dropped frames too, of which there are no packets.
            return not headers.avi_is_whole(self.path)
        if self.format == "mpegts" and not headers.transport_stream_is_whole(self.path):
            return True
        if self.joinable:  # No header says how long these are.
            tail = [slot for slot in shown if slot.recording == shown[-1].recording]
            return self.packets[-1].suspect or timeline.ends_in_gap(tail, self.stream.video_delay)
        promised = (self.container.duration or 0) / av.time_base
        return self.reached < promised - max(_SHORTFALL_SECONDS, 2 * self.reached / len(shown))

    def _uncounted(self) -> int:
        """AVI's demuxer passes over damaged packets and stamps the rest anew, but its index lists all."""
        listed = sum(entry.size > 0 for entry in self.stream.index_entries) if self.format == "avi" else 0
        return max(0, listed - len(self.packets))

    def _whole_frames(self, shown: list[Slot]) -> list[Slot]:
        """Without the frame that was cut, or those whose numbers depend on frames that never came."""
        last = self.packets[-1]
        if last.suspect:
            shown = [slot for slot in shown if slot is not last]
        last.suspect, last.lost = True, False
        tail = [slot for slot in shown if slot.recording == last.recording]
        reordered = any(before.number > after.number for before, after in pairwise(tail))
        if not reordered or (self.format != "avi" and timeline.steady_interval(tail)):
            return shown
        return shown[: max(1, len(shown) - self.stream.video_delay)]
