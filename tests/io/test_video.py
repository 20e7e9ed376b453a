import select
import socket
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.io.samples import (
    COLOURS,
    colours_of,
    counting,
    encode,
    number_of,
    numbered,
    read_all,
    read_in_any_range,
)
from uvos.errors import UserError
from uvos.io import footage as limits
from uvos.io import playback
from uvos.io.decode import probe, read_frames
from uvos.io.footage import FrameSettings

KINDS = [
    ("clip.mp4", "libx264", "yuv420p"),
    ("clip.MOV", "libx265", "yuv420p10le"),
    ("clip.mkv", "libx264", "yuv420p10le"),
    ("clip.mkv", "libx265", "yuv420p"),
    ("clip.webm", "libvpx-vp9", "yuv420p"),
    ("clip.webm", "libvpx", "yuv420p"),
    ("clip.avi", "libx264", "yuv420p"),
    ("clip.Avi", "mpeg4", "yuv420p"),
    ("clip.avi", "mjpeg", "yuvj420p"),
    ("clip.gif", "gif", "rgb8"),
    ("clip.ts", "libx264", "yuv420p"),
    ("clip.mpg", "mpeg2video", "yuv420p"),
    ("clip.wmv", "wmv2", "yuv420p"),
    ("clip.flv", "libx264", "yuv420p"),
    ("clip.h264", "libx264", "yuv420p"),
    ("clip.h265", "libx265", "yuv420p"),
    ("clip.m2v", "mpeg2video", "yuv420p"),
    ("clip.vob", "mpeg2video", "yuv420p"),
    ("clip.y4m", "rawvideo", "yuv420p"),
]


@pytest.mark.parametrize(("name", "codec", "pixels"), KINDS)
def test_any_range_of_any_kind_of_video_gives_exactly_its_frames(tmp_path, name, codec, pixels):
    path = counting(tmp_path / name, 40, codec=codec, pixels=pixels)
    footage, pictures = read_all(path)
    assert [number_of(rgb) for rgb in pictures] == list(range(40))
    assert footage.names[::39] == ["00000", "00039"]
    assert footage.times == pytest.approx(np.arange(40) / 25)
    assert np.abs(colours_of(pictures[9]) - COLOURS).max() < (90 if codec == "gif" else 8)
    assert not footage.notes
    read_in_any_range(path, footage, pictures)


@pytest.mark.parametrize("seed", range(12))
def test_time_range_and_stride_at_a_variable_frame_rate(tmp_path, seed):
    rng = np.random.default_rng(seed)
    name, codec, pixels = KINDS[seed % 6]
    length, stride = int(rng.integers(8, 70)), int(rng.integers(1, 5))
    times = np.cumsum([0, *rng.choice([8, 33, 40, 250], length - 1)])
    path = counting(tmp_path / name, length, codec=codec, pixels=pixels, times=times)
    first, stop = sorted(rng.choice(length, 2, replace=False))
    footage, pictures = read_all(path, start=times[first] / 1000, end=times[stop] / 1000, stride=stride)
    assert [number_of(rgb) for rgb in pictures] == footage.positions == list(range(first, stop, stride))
    assert footage.times == pytest.approx(times[first:stop:stride] / 1000)
    assert len(probe(path, FrameSettings())) == length


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts", "clip.avi", "clip.h264"])
def test_a_late_range_does_not_decode_the_clip_before_it(tmp_path, monkeypatch, name):
    path = counting(tmp_path / name, 250)
    footage, decode, decoded = probe(path, FrameSettings()), playback.decode, []
    monkeypatch.setattr(playback, "decode", lambda *packet: decoded.append(1) or decode(*packet))
    assert [number_of(rgb) for rgb in read_frames(path, footage, range(240, 243), (48, 64))] == [
        240,
        241,
        242,
    ]
    assert 3 <= len(decoded) < 20


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_rotation_tags_give_the_picture_that_a_player_shows(tmp_path, degrees, mirrored):
    upright = numbered(77, (64, 48))
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90)
    path = encode(
        tmp_path / "a.mov", [stored], prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    footage, [rgb] = read_all(path)
    assert (footage.size, number_of(rgb)) == ((64, 48), 77)
    assert np.abs(colours_of(rgb) - COLOURS).max() < 8


def test_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    footage, pictures = read_all(counting(tmp_path / "a.mp4", 3, prepare=widen))
    assert (footage.size, pictures[2].shape, number_of(pictures[2])) == ((48, 96), (48, 96, 3), 2)


@pytest.mark.parametrize(("length", "size"), [(1, (67, 101)), (2, (40, 40)), (3, (17, 33))])
def test_short_clips_of_odd_sizes(tmp_path, length, size):
    footage, pictures = read_all(counting(tmp_path / "a.mp4", length, size, pixels="yuv444p"))
    assert (footage.size, [number_of(rgb) for rgb in pictures]) == (size, list(range(length)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_picture_is_not_truncation(tmp_path, name):
    footage, pictures = read_all(counting(tmp_path / name, 10, audio=3))
    assert (footage.times[0], [number_of(rgb) for rgb in pictures]) == (0, list(range(10)))


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    _, pictures = read_all(counting(tmp_path / "trimmed.mp4", 20, times=40 * np.arange(-4, 16)))
    assert [number_of(rgb) for rgb in pictures] == list(range(4, 20))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.mp4"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_recording_that_starts_between_key_frames(tmp_path, name, codec):
    whole = counting(tmp_path / "whole.ts", 30, codec=codec)
    with av.open(whole) as source, av.open(tmp_path / name, "w") as cut:
        stream = cut.add_stream_from_template(source.streams[0])
        for packet in list(source.demux())[2:-1]:
            packet.stream = stream
            cut.mux(packet)
    assert [number_of(rgb) for rgb in read_all(tmp_path / name)[1]] == list(range(7, 30))


@pytest.mark.parametrize(("matrix", "levels"), [("ITU709", "MPEG"), ("ITU709", "JPEG"), ("BT2020", "MPEG")])
def test_colour_tags_are_followed(tmp_path, matrix, levels):
    frame = av.VideoFrame.from_ndarray(numbered(0))
    frame = frame.reformat(format="yuv420p10le", dst_colorspace=matrix, dst_color_range=levels)
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=64, height=48, pix_fmt="yuv420p10le")
        stream.cctx.colorspace, stream.cctx.color_range = frame.colorspace, frame.color_range
        container.mux([*stream.encode(frame), *stream.encode()])
    assert np.abs(colours_of(read_all(tmp_path / "a.mkv")[1][0]) - COLOURS).max() < 4


def test_a_gif_of_partial_frames_with_a_long_last_one(tmp_path):
    first, *rest = (Image.fromarray(numbered(number)) for number in range(6))
    first.save(tmp_path / "a.gif", append_images=rest, duration=[50] * 5 + [3000], loop=0)
    footage = probe(tmp_path / "a.gif", FrameSettings())
    assert footage.times == pytest.approx(np.arange(6) / 20)
    assert np.array_equal(
        list(read_frames(tmp_path / "a.gif", footage, range(5, 6), (48, 64))), [numbered(5)]
    )


@pytest.mark.parametrize("name", ["http:a.mp4", "a %03d [b] {c} 'é' 猫?.mp4", "-i.mp4"])
def test_names_are_only_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert len(read_all(counting(tmp_path / name, 2).relative_to(tmp_path))[1]) == 2


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"some notes\n" * 50, "not a video"), (None, "No such file")]
)
def test_what_is_no_video_gets_one_line(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UserError, match=rf"^\S*bad\.mp4: [^\n]*{cause}[^\n]*$"):
        read_all(tmp_path / "bad.mp4")


@pytest.mark.parametrize("seed", range(30))
def test_garbled_bytes_give_the_probed_frames_or_a_user_error(tmp_path, seed):
    rng = np.random.default_rng(seed)
    name, codec, pixels = KINDS[seed % 10]
    path = counting(tmp_path / name, 10, codec=codec, pixels=pixels)
    content = np.fromfile(path, np.uint8)
    content[rng.integers(len(content), size=12)] = rng.integers(256, size=12)
    content.tofile(path)
    try:
        footage, pictures = read_all(path)
    except UserError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert [rgb.shape for rgb in pictures] == [(*footage.size, 3)] * len(footage)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_metadata_that_is_not_utf8(tmp_path, name):
    def describe(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = stream.metadata["handler_name"] = (
            "CAFE"
        )

    path = counting(tmp_path / name, 3, prepare=describe)
    assert b"CAFE" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"CAFE", b"caf\xe9"))
    assert [number_of(rgb) for rgb in read_all(path)[1]] == [0, 1, 2]


def test_a_playlist_opens_neither_a_url_nor_another_file(tmp_path):
    counting(tmp_path / "other.mp4", 2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for name, text in {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
            "b.mp4": f"ffconcat version 1.0\nfile '{url}'\n",
            "c.mp4": "ffconcat version 1.0\nfile other.mp4\n",
        }.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(UserError, match="not a video"):
                read_all(tmp_path / name)
        assert not select.select([server], [], [], 0)[0]


def test_a_time_range_in_a_slow_video_that_must_be_decoded_to_be_counted(tmp_path):
    path = counting(tmp_path / "a.ts", 12, times=2000 * np.arange(12))
    assert [number_of(rgb) for rgb in read_all(path, start=4, end=13)[1]] == [2, 3, 4, 5, 6]


def test_limits_are_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="64x8 is outside the limits"):
        read_all(counting(tmp_path / "thin.mp4", 1, (8, 64)))
    path = counting(tmp_path / "long.mp4", 20)
    with pytest.raises(UserError, match=r"no frame between .* 0\.76 s"):
        read_all(path, start=5)
    monkeypatch.setattr(limits, "MAX_FRAMES", 10)
    with pytest.raises(UserError, match="20 frames, over the limit of 10"):
        read_all(path)
    assert len(read_all(path, stride=2)[1]) == 10
