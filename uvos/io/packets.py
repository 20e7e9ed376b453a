"""Listing a video stream's packets, and finding where joined recordings meet. Nothing is decoded."""

from collections.abc import Iterator

import av
from av.container import InputContainer
from av.format import Flags

from uvos.io.container import demux
from uvos.io.timeline import Slot

_SEAM_SECONDS = 10  # The jump in the clock that FFmpeg itself takes for a new recording
_MATROSKA_OVERHEAD_BYTES = 256  # between one packet and the next, at most


class PacketList:
    """Fills as ``read`` goes through the file."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.format = container.format.name.split(",")[0]
        self.raw = bool(container.format.flags & Flags.no_timestamps.value)
        """Whether it is a bare stream, with no container."""
        self.joinable = self.raw or bool(container.format.flags & Flags.ts_discont.value)
        """Whether two such files put end to end make one."""
        self._stamped = not self.raw and self.format != "mpeg"  # FFmpeg guesses a program stream's stamps.

        self.slots: list[Slot] = []
        self.reached = 0.0
        """The latest time in any stream, in seconds."""
        self.clock: float | None = None
        """The latest packet's decoding time in seconds, less the jumps at seams."""
        self.last_is_corrupt = False
        self.at_end_of_file = False

    def read(self) -> Iterator[tuple[Slot, av.Packet]]:
        """The video's packets, with their numbers as ``pts``, which frames inherit."""
        ticks = [float(stream.time_base or 0) for stream in self.container.streams]
        recording, seam_byte = 0, 0
        previous, skipped = None, 0.0  # seconds
        packets = demux(self.container)
        for packet in self._watch_for_skips(packets) if self.format == "matroska" else packets:
            tick = ticks[packet.stream_index]
            if packet.pts is not None:
                self.reached = max(self.reached, (packet.pts + (packet.duration or 0)) * tick)
            if packet.stream_index != self.stream.index:
                continue
            if self.format == "mpegts" and packet.pos is not None and packet.pos < seam_byte:
                # Where the video stream's number changes, FFmpeg holds the packet before back until the end.
                self.slots.append(Slot(len(self.slots), packet.pts, recording=recording - 1, lost=True))
                continue
            if self._stamped and packet.dts is not None:
                seconds = packet.dts * tick
                jump = 0 if previous is None else seconds - previous
                if self.joinable and (jump < 0 or (jump > _SEAM_SECONDS and self._is_at_seam(packet))):
                    recording, skipped = recording + 1, skipped + jump
                    seam_byte = packet.pos or 0
                previous, self.clock = seconds, seconds - skipped
            pts = packet.pts if self._stamped and not packet.is_discard else None
            slot = Slot(len(self.slots), pts, packet.is_keyframe, recording, packet.is_corrupt)
            self.slots.append(slot)
            self.last_is_corrupt, packet.pts = packet.is_corrupt, slot.number
            yield slot, packet
        self.at_end_of_file = True

    def uncounted(self) -> int:
        """AVI's demuxer passes over damaged packets and stamps the rest anew, but its index lists all."""
        listed = sum(entry.size > 0 for entry in self.stream.index_entries) if self.format == "avi" else 0
        return max(0, listed - len(self.slots))

    def _watch_for_skips(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Matroska's demuxer passes over damage without a flag, so that bytes go unexplained."""
        start = stop = 0
        for packet in packets:
            if packet.pos is not None and packet.pos != start:  # Laced packets share their position.
                if self.slots and packet.pos - stop > _MATROSKA_OVERHEAD_BYTES:
                    self.slots[-1].suspect = True
                start = stop = packet.pos
            stop += packet.size + sum(side.data_size for side in packet.iter_sidedata())
            yield packet

    def _is_at_seam(self, packet: av.Packet) -> bool:
        """FFmpeg flags a packet at a seam, or the one before it."""
        return packet.is_corrupt or any(slot.suspect for slot in self.slots[-2:])
