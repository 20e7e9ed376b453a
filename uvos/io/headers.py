"""What a few bytes of a video tell, where FFmpeg would have to decode it or does not say."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import av

_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_JPEG_FRAME_HEADER = re.compile(rb"\xff[\xc0-\xc2]\x00.{6}", re.DOTALL)
_VP9_BYTES_UP_TO_SIZE = 9


def size_header(stream: av.VideoStream, keyframe: av.Packet) -> bytes:
    """Bytes that differ between keyframes of different sizes, and seldom otherwise. For MP4 and Matroska."""
    if keyframe.has_sidedata("new_extradata"):
        return bytes(keyframe.get_sidedata("new_extradata"))
    data = memoryview(keyframe)
    match stream.cctx.codec.canonical_name:
        case "h264":
            return b"".join(unit for unit in _nal_units(data) if unit[0] & 0x1F == 7)  # parameter sets
        case "hevc":
            return b"".join(unit for unit in _nal_units(data) if unit[0] >> 1 == 33)
        case "vp9":
            return bytes(data[:_VP9_BYTES_UP_TO_SIZE])
        case "av1" if len(data) > 1 and data[0] >> 3 == 1:  # a sequence header, and then its length
            return bytes(data[: 2 + data[1]])
        case "mjpeg" if found := _JPEG_FRAME_HEADER.search(data):
            return bytes(found[0])
    return b""


def _nal_units(data: memoryview) -> Iterator[memoryview]:
    while len(data) > 4 and (length := int.from_bytes(data[:4])):
        yield data[4 : 4 + length]
        data = data[4 + length :]


def avi_is_whole(path: Path) -> bool:
    """Whether the file holds all of its RIFF chunks. A writer fills in their lengths when it closes them."""
    with path.open("rb") as file:
        while (header := file.read(8)).startswith(b"RIFF"):
            length = int.from_bytes(header[4:], "little")
            if not length or file.seek(length, os.SEEK_CUR) > path.stat().st_size:
                return False
    return True


def transport_stream_is_whole(path: Path) -> bool:
    """Whether the file ends where one of its packets does."""
    return any(path.stat().st_size % size == 0 for size in _TRANSPORT_PACKET_BYTES)
