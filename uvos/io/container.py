"""Opening a video with PyAV, and taking what it holds in spite of damage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from warnings import catch_warnings

import av
from av.container import InputContainer
from av.stream import Disposition

from uvos.errors import UserError

_OPTIONS = {
    # Playlists and scripts (HLS, DASH, concat) name other files and URLs, so their demuxers are not listed.
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,gif,mpegts,mpeg,asf,flv,ogg,mxf,dhav,"
    "h264,hevc,mpegvideo,yuv4mpegpipe",
    # Transport streams that were joined may each number their video stream differently.
    "merge_pmt_versions": "1",
}


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file and its first video stream. FFmpeg's errors leave the block as one line for the user."""
    cause = "not a video, or truncated"
    try:
        if not path.stat().st_size:
            raise UserError(f"{path}: the file is empty")
        with catch_warnings(action="ignore", category=av.error.UnusedOptionWarning):
            container = av.open(path, container_options=_OPTIONS)
        with container:
            streams = [
                each for each in container.streams.video if Disposition.attached_pic not in each.disposition
            ]
            if not streams or streams[0].cctx is None:
                raise UserError(f"{path}: holds no video stream that can be decoded")
            cause = "damaged"
            yield container, streams[0]
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise UserError(f"{path}: {cause} ({error.strerror})") from error


def demux(container: InputContainer, *streams: av.VideoStream) -> Iterator[av.Packet]:
    """The packets that hold data, as far as the file makes sense. Of all streams, if none is named."""
    with suppress(av.InvalidDataError, av.EOFError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """The frames that come out once ``packet`` is in, or None if the decoder refuses it."""
    try:
        return stream.decode(packet)
    except av.error.MemoryError:
        raise
    except av.FFmpegError:  # Decoders report bad data under many codes.
        return None
