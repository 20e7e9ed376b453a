"""One pass over a video, to learn which frames it holds. For usual files it decodes only the first."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from uvos.errors import UserError
from uvos.io import headers, timeline, truncation
from uvos.io.container import decode, open_video
from uvos.io.packets import PacketList
from uvos.io.timeline import Slot

_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mjpeg", "prores", "ffv1", "gif"}
_STAMPS_EVERY_PACKET = {"mov", "matroska", "gif"}
_OTHER_STAMPS_AFTER_SEEK = {"mpeg", "dhav"}
_FRAMES_TO_SHOW_ORDER = 6  # An encoder that reorders frames has done so by then.
_MARGIN_SECONDS = 1  # How far to look beyond the wanted end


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
        one_pass = _Pass(path, container, stream, end, default_rate)
        if shown := one_pass.by_packets():
            return one_pass.conclude(shown)
    with open_video(path) as (container, stream):
        one_pass = _Pass(path, container, stream, end, default_rate)
        return one_pass.conclude(one_pass.by_decoding())


class _Pass:
    def __init__(
        self, path: Path, container: InputContainer, stream: av.VideoStream, end: float, default_rate: float
    ) -> None:
        self.path, self.stream, self.end = path, stream, end
        self.packets = PacketList(container, stream)
        self.codec = stream.cctx.codec.canonical_name
        self.timed = not self.packets.raw or bool(stream.codec_rate)
        self.rate = float(stream.guessed_rate or default_rate) if self.timed else default_rate
        self.tick = Fraction(1) * (stream.time_base or 1)

        self.decoded: dict[int, Slot] = {}  # by number, in the order of display
        self.refused: set[int] = set()
        self.first: av.VideoFrame | None = None
        self.latest: av.VideoFrame | None = None  # from the newest packet
        self.sizes: set[tuple[int, int]] = set()
        self.interlaced = False

    def by_packets(self) -> list[Slot] | None:
        """The frames in the order of display, or None if only decoding can tell."""
        if self.packets.format not in _STAMPS_EVERY_PACKET or self.codec not in _ONE_FRAME_A_PACKET:
            return None
        size_headers, starting = set(), True
        for slot, packet in self._packets_to_end():
            header = headers.size_header(self.stream, packet) if slot.key else b""
            if starting:
                self._decode(packet)
                if not (starting := self._order_is_unknown()):
                    self._drain()
                    if self.interlaced:  # Each field may have a packet of its own.
                        return None
            elif header and header not in size_headers:
                self._note_formats(decode(self.stream, packet) or [])
                self._note_formats(decode(self.stream, None) or [])
                self.stream.cctx.flush_buffers()
            size_headers.add(header)
        if starting:
            self._drain()
        if not timeline.in_display_order(decoded := list(self.decoded.values())):
            return None
        # A trimmed file keeps earlier packets, which show nothing.
        shown = [
            slot for slot in self.packets.slots if slot.pts is not None and slot.pts >= (decoded[0].pts or 0)
        ]
        shown.sort(key=lambda slot: slot.pts or 0)
        return shown if timeline.distinct_stamps(shown) and not self.refused else None

    def by_decoding(self) -> list[Slot]:
        """The frames in the order of display. The packets that should have given one are marked lost."""
        groups = deque[list[av.Packet]]([[]], maxlen=2)  # The last frame may lean on the group before.
        for slot, packet in self._packets_to_end():
            self._decode(packet)
            if self.packets.joinable and self.codec == "hevc":
                if slot.key:
                    groups.append([])
                groups[-1].append(packet)
        self._drain()
        if groups[-1] and self.packets.at_end_of_file and self.latest is not None:
            is_cut = truncation.last_hevc_frame_is_cut(self.stream, [*chain(*groups)], self.latest)
            self.packets.slots[-1].suspect |= is_cut
        self._mark_lost()
        return list(self.decoded.values())

    def conclude(self, shown: list[Slot]) -> Survey:
        read_all = self.packets.at_end_of_file
        stops_short = bool(shown) and read_all and truncation.stops_short(self.path, self.packets, shown)
        if stops_short:
            shown = truncation.whole_frames(self.packets, shown)
        if self.first is None or not shown:
            raise UserError(f"{self.path}: truncated or damaged; no frame can be decoded")
        recordings = timeline.arrange(self.packets.slots, shown, self.packets.joinable)
        frames = [slot for slots in recordings for slot in slots]
        return Survey(
            frames=frames,
            times=timeline.times(recordings, self.tick, self.rate),
            seams=[frames.index(slots[0]) for slots in recordings[1:]],
            first=self.first,
            sizes=self.sizes,
            interlaced=self.interlaced,
            seekable=len(recordings) == 1
            and self.packets.format not in _OTHER_STAMPS_AFTER_SEEK
            and bool(timeline.distinct_stamps(frames)),
            timed=self.timed,
            stops_short=stops_short,
            uncounted=self.packets.uncounted() if read_all and not stops_short else 0,
        )

    def _packets_to_end(self) -> Iterator[tuple[Slot, av.Packet]]:
        """Up to the wanted end, by the packets' clock or, where there is none, by the frames decoded."""
        origin = None  # seconds
        for each in self.packets.read():
            yield each
            if origin is None and self.decoded:
                origin = (next(iter(self.decoded.values())).pts or 0) * float(self.tick)
            clock = self.packets.clock
            seconds = len(self.decoded) / self.rate if clock is None or origin is None else clock - origin
            if seconds > self.end + _MARGIN_SECONDS:
                return

    def _mark_lost(self) -> None:
        every_packet_shows = self.codec in _ONE_FRAME_A_PACKET and not self.interlaced
        stamps_shown = {(slot.recording, slot.pts) for slot in self.decoded.values()}
        starts: dict[int, Slot] = {}  # What comes before a recording's first keyframe was never readable.
        for slot in self.packets.slots:
            refused = slot.number in self.refused
            if slot.number in self.decoded or (
                refused and (slot.key or (slot.number == 0 and not self.packets.joinable))
            ):
                starts.setdefault(slot.recording, slot)
            if slot.number in self.decoded or not (start := starts.get(slot.recording)):
                continue
            if slot.pts is None or start.pts is None:
                slot.lost = refused
            elif slot.pts >= start.pts and (slot.recording, slot.pts) not in stamps_shown:
                slot.lost = refused or every_packet_shows

    def _order_is_unknown(self) -> bool:
        """Whether more must be decoded to see if the timestamps give the order of display.

        A stream that was put in its container without them has them in the order of the file instead.
        """
        unproven = self.stream.video_delay > 0 and timeline.in_display_order(self.packets.slots)
        return len(self.decoded) < (_FRAMES_TO_SHOW_ORDER if unproven else 1)

    def _decode(self, packet: av.Packet | None) -> None:
        frames = decode(self.stream, packet)
        if frames is None and packet is not None:
            self.refused.add(self.packets.slots[-1].number)
            self.packets.slots[-1].suspect = True
        for frame in frames or []:
            if frame.pts is not None:
                slot = self.decoded[frame.pts] = self.packets.slots[frame.pts]
                slot.suspect |= frame.is_corrupt
                self.latest = frame if slot is self.packets.slots[-1] else self.latest
        self._note_formats(frames or [])

    def _drain(self) -> None:
        self._decode(None)
        self.stream.cctx.flush_buffers()

    def _note_formats(self, frames: list[av.VideoFrame]) -> None:
        for frame in frames:
            self.first = self.first or frame
            self.sizes.add((frame.height, round(frame.width * (self.stream.sample_aspect_ratio or 1))))
            self.interlaced |= frame.interlaced_frame
