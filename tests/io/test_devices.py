"""What webcams, thermal cameras, camcorders, phones and recorders write."""

import struct
from fractions import Fraction

import av
import cv2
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
    packets_of,
    read_all,
    read_in_any_range,
)
from uvos.errors import UserError
from uvos.io.clips import find_clips
from uvos.io.decode import read_frames


def lossless(path, arrays, pixels, **tags):
    """``tags`` are attributes of the codec context."""
    with av.open(path, "w") as container:
        height, width = arrays[0].shape[:2]
        stored = {"rgb48le": "gbrp16le"}.get(pixels, pixels)
        stream = container.add_stream("ffv1", 25, width=width, height=height, pix_fmt=stored, **tags)
        for array in arrays:
            frame = av.VideoFrame.from_ndarray(array, pixels, channel_last=True)
            for name, value in tags.items():
                setattr(frame, name, value)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def folder_of(folder, arrays, suffix="tif"):
    folder.mkdir(exist_ok=True)
    for number, array in enumerate(arrays):
        cv2.imwrite(folder / f"{number}.{suffix}", array[..., ::-1] if array.ndim == 3 else array)
    return folder


def scenery(seed, size=(120, 160)):
    """Blotches under a bright sky, as most photographs have one."""
    blotches = cv2.resize(
        np.random.default_rng(seed).random((20, 27, 3)), size[::-1], interpolation=cv2.INTER_CUBIC
    )
    return (120 * blotches + np.linspace(130, 10, size[0])[:, None, None]).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.webm", "libvpx"),
        ("a.webm", "libvpx-vp9"),
        ("a.webm", "libsvtav1"),
        ("a.mkv", "libx264"),
        ("a.mp4", "libx265"),
        ("a.mov", "mjpeg"),
    ],
)
def test_a_video_that_grows_is_read_at_its_largest(tmp_path, name, codec):
    suffix = "ts" if codec.startswith("libx") else "mkv"  # The former repeats its headers at each keyframe.
    pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    parts = [
        encode(tmp_path / f"{part}.{suffix}", [numbered(8 * part + n, size) for n in range(8)], codec, pixels)
        for part, size in enumerate([(72, 128), (144, 256), (72, 128)])
    ]
    with av.open(parts[0]) as source, av.open(tmp_path / name, "w") as out:
        stream = out.add_stream_from_template(source.streams[0], opaque=True)
        for part, path in enumerate(parts):
            for packet in packets_of(path):
                delay = int(Fraction(8 * part, 25) / packet.time_base)
                packet.stream, packet.pts, packet.dts = stream, packet.pts + delay, packet.dts + delay
                out.mux(packet)
    footage, pictures = read_all(tmp_path / name)
    assert (footage.size, [number_of(rgb) for rgb in pictures]) == ((144, 256), list(range(24)))
    assert footage.notes == ["the frames change size; all were stretched to the largest, 256x144"]
    read_in_any_range(tmp_path / name, footage, pictures)


def thermal(cold, warm, dtype):
    """A ground that warms from left to right by half the range, a late walker, and two bad pixels."""
    frames = np.tile(np.linspace(cold, (cold + warm) / 2, 64), (8, 48, 1))
    for number in range(3, 8):
        frames[number, 10:30, 4 * number : 4 * number + 8] = warm
    frames[:, 40, 5], frames[:, 44, 9] = 0, 2 * warm
    return frames.astype(dtype)


@pytest.mark.parametrize(
    ("cold", "warm", "dtype"),
    [(28_500, 29_500, np.uint16), (7000, 8000, np.uint16), (-900, 300, np.int16), (18.5, 34.25, np.float32)],
)
def test_a_narrow_band_of_values_is_stretched_alike_in_all_frames(tmp_path, cold, warm, dtype):
    footage, pictures = read_all(folder_of(tmp_path, thermal(cold, warm, dtype)))
    assert np.abs(pictures[0][5, :, 0] - np.linspace(0, 127.5, 64)).max() <= 1
    assert np.array_equal(pictures[7][5], pictures[0][5])
    assert (pictures[7][10:30, 28:36] == 255).all()
    assert footage.notes == [f"values from {cold} to {warm} were stretched from black to white"]
    read_in_any_range(tmp_path, footage, pictures)
    assert np.array_equal(read_all(tmp_path, stride=100)[1], pictures[:1])


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    ("pixels", "suffix"), [("gray16le", "tif"), ("rgb48le", "tif"), ("rgb48le", "png"), ("rgb48le", "ppm")]
)
def test_sixteen_bit_files_that_hold_fewer(tmp_path, pixels, suffix, bits):
    shown = np.stack([numbered(number) for number in range(100, 104)])
    shown = shown if pixels == "rgb48le" else shown[..., [1, 1, 1]]
    stored = np.rint(shown / 255 * (2**bits - 1)).astype(np.uint16)
    stored = stored if pixels == "rgb48le" else np.ascontiguousarray(stored[..., 0])
    for path in lossless(tmp_path / "a.mkv", stored, pixels), folder_of(tmp_path / "a", stored, suffix):
        footage, pictures = read_all(path)
        assert np.abs(np.int16(pictures) - shown).max() <= (bits == 16)
        assert len(footage.notes) == (bits < 16)


def test_thermal_video_is_read_as_its_frames_in_a_folder(tmp_path):
    frames = thermal(28_500, 29_500, np.uint16)
    video, folder = lossless(tmp_path / "a.mkv", frames, "gray16le"), folder_of(tmp_path / "a", frames)
    assert np.array_equal(read_all(video)[1], read_all(folder)[1])


@pytest.mark.parametrize("name", ["a.m2ts", "a.mp4"])
def test_interlaced_video_shows_no_combing_and_keeps_still_detail(tmp_path, name):
    def instant(field):
        rgb = np.full((64, 192, 3), 30, np.uint8)
        rgb[8:32, 6 * field : 6 * field + 20] = rgb[45:60:4] = 220
        return rgb

    def interlace(stream):
        stream.cctx.options = {"x264-params": "bff=1:keyint=5:qp=8"}

    woven = [
        np.where(np.arange(64)[:, None, None] % 2, instant(2 * n), instant(2 * n + 1)) for n in range(12)
    ]
    path = encode(tmp_path / name, woven, prepare=interlace)
    footage, pictures = read_all(path)
    for number in range(1, 11):
        assert np.abs(np.int16(pictures[number]) - instant(2 * number))[12:28].max() < 40
        assert np.abs(np.int16(pictures[number]) - instant(2 * number))[40:].max() < 10
    read_in_any_range(path, footage, pictures)
    assert np.array_equal(read_all(path, start=0.08, end=0.36, stride=3)[1], pictures[2:9:3])


@pytest.mark.parametrize("transfer", ["PQ", "HLG"])
def test_hdr_looks_like_the_picture_that_it_was_made_from(tmp_path, transfer):
    """Encoded as ITU-R BT.2408 maps SDR, with white at 203 nits, and two highlights beyond it."""
    sdr = np.array(
        [[0] * 3, [40] * 3, [128] * 3, [180, 40, 40], [40, 180, 40], [40, 40, 180], [180, 140, 110]]
    )
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = np.vstack([203 * (sdr / 255) ** 2.4 @ to_bt2020.T, [[203] * 3, [400] * 3, [1000] * 3]])
    if transfer == "PQ":
        y = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000).clip(1e-9)[:, None] ** (-1 / 6)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    frame = av.VideoFrame.from_ndarray(
        np.uint16(65535 * signal.clip(0, 1))[None].repeat(32, 0).repeat(16, 1), "rgb48le"
    )
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range="MPEG")
    frame.color_primaries, frame.color_trc = 9, {"PQ": 16, "HLG": 18}[transfer]
    with av.open(tmp_path / "a.mov", "w") as container:
        tags = {tag: getattr(frame, tag) for tag in ("colorspace", "color_primaries", "color_trc")}
        options = {"x265-params": "log-level=none:lossless=1:pools=none"}
        stream = container.add_stream(
            "libx265", 25, options, width=160, height=32, pix_fmt="yuv420p10le", **tags
        )
        container.mux([*stream.encode(frame), *stream.encode()])
    shown = read_all(tmp_path / "a.mov")[1][0][16, 8::16].astype(int)
    assert np.abs(shown[:7] - sdr).max() < 8
    assert 215 < shown[7, 0] < shown[8, 0] < shown[9, 0] > 250


@pytest.mark.parametrize("full_range", [False, True])
def test_ycgco(tmp_path, full_range):
    planes = numbered(5) @ np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]).T / 4
    planes = (
        planes + np.array([0, 128, 128]) if full_range else planes * [219, 224, 224] / 255 + [16, 128, 128]
    )
    path = lossless(
        tmp_path / "a.mkv", [np.uint8(planes.round())], "yuv444p", colorspace=8, color_range=1 + full_range
    )
    footage, [rgb] = read_all(path)
    assert (np.abs(np.int16(rgb) - numbered(5)).max() < 4, footage.notes) == (True, [])


@pytest.mark.parametrize("matrix", [10, 11, 12, 13, 14])
def test_other_rare_colour_matrices_are_read_by_the_nearest(tmp_path, matrix):
    frame = av.VideoFrame.from_ndarray(numbered(5)).reformat(
        format="yuv444p", dst_colorspace="BT2020", dst_color_range="MPEG"
    )
    planes = frame.to_ndarray(channel_last=True)
    footage, [rgb] = read_all(
        lossless(tmp_path / "a.mkv", [planes], "yuv444p", colorspace=matrix, color_primaries=9)
    )
    assert np.abs(colours_of(rgb) - COLOURS).max() < 4
    assert "approximate" in footage.notes[0]


def test_a_recorders_dav_file(tmp_path):
    content, new_year = b"", 26 << 26 | 1 << 22 | 1 << 17
    for number, packet in enumerate(
        packets_of(encode(tmp_path / "a.h264", [numbered(n) for n in range(30)], prepare=_without_b_frames))
    ):
        size_and_codec = bytes([0x80, 0, 64 // 8, 48 // 8, 0x81, 0, 8, 25])
        length, kind = 24 + 8 + packet.size + 8, 0xFD if packet.is_keyframe else 0xFC
        content += struct.pack(
            "<4s4B3IH2B", b"DHAV", kind, 0, 0, 0, number, length, new_year + number // 25, 40 * number, 8, 0
        )
        content += size_and_codec + bytes(packet) + struct.pack("<4sI", b"dhav", length)
    (tmp_path / "b.dav").write_bytes(content)
    assert [clip.name for clip in find_clips(tmp_path)] == ["a", "b"]
    footage, pictures = read_all(tmp_path / "b.dav")
    assert ([number_of(rgb) for rgb in pictures], footage.notes) == (list(range(30)), [])
    assert footage.times == pytest.approx(np.arange(30) / 25, abs=0.002)
    read_in_any_range(tmp_path / "b.dav", footage, pictures)


def _without_b_frames(stream):
    stream.cctx.options = {"x264-params": "keyint=7:bframes=0:qp=12"}


def test_a_raw_stream_without_a_frame_rate_takes_the_settings(tmp_path):
    def untimed(stream):
        stream.cctx.options = {"x265-params": "log-level=none:pools=none:vui-timing-info=0"}

    footage, _ = read_all(counting(tmp_path / "a.h265", 5, codec="libx265", prepare=untimed), rate=10)
    assert footage.times == pytest.approx(np.arange(5) / 10)
    assert "frames.rate" in footage.notes[0]


def stack(path, pictures, **options):
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, append_images=rest, **options)
    return path


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_each_tiff_stack_is_a_clip(tmp_path, compression):
    for name in "ab":
        stack(tmp_path / f"{name}.TIF", [numbered(number) for number in range(9)], compression=compression)
    assert [clip.name for clip in find_clips(tmp_path)] == ["a", "b"]
    [clip] = find_clips(tmp_path / "a.TIF")
    footage, pictures = read_all(clip.path, stride=2, rate=10)
    assert np.array_equal(pictures, [numbered(number) for number in range(0, 9, 2)])
    assert (footage.names[-1], footage.times[-1], footage.notes) == ("00008", 0.8, [])
    read_in_any_range(clip.path, footage, pictures)
    assert next(read_frames(clip.path, footage, range(1, 2), (24, 32))).shape == (24, 32, 3)


def test_a_thermal_stack_that_stops(tmp_path):
    path = stack(tmp_path / "a.tif", thermal(28_500, 29_500, np.uint16))
    _, whole = read_all(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 13 // 16])
    footage, pictures = read_all(path)
    assert np.array_equal(pictures, whole[:6])
    assert footage.notes[0] == "the recording stops short, after frame 00005"


def test_frames_with_a_preview_page_are_no_stacks(tmp_path):
    for number in range(3):
        stack(tmp_path / f"{number}.tif", [numbered(number), numbered(number, (24, 32))])
    [clip] = find_clips(tmp_path)
    assert np.array_equal(read_all(clip.path)[1], [numbered(number) for number in range(3)])


def test_a_stack_deep_among_frames_is_not_read_as_its_first_page(tmp_path):
    folder_of(tmp_path, [numbered(number) for number in range(100)])
    stack(tmp_path / "1.tif", [numbered(0)] * 2)
    with pytest.raises(UserError, match=r"1\.tif: a stack among single frames"):
        read_all(tmp_path)


@pytest.mark.parametrize(
    ("pictures", "is_clip"),
    [
        ([scenery(seed) for seed in range(3)], False),
        ([scenery(seed) for seed in range(40)], False),
        ([scenery(0, (120, 160 + 8 * n)) for n in range(3)], False),
        ([scenery(0)[:, 12 * n : 12 * n + 120] for n in range(3)], True),
        (list(thermal(28_500, 29_500, np.uint16)), True),
        ([cv2.circle(np.zeros((90, 120), np.uint8), (20 + 40 * n, 40), 5, 255, -1) for n in range(3)], True),
    ],
    ids=["photographs", "an album", "of several sizes", "a fast pan", "thermal", "a lone dot"],
)
def test_pictures_beside_a_video_are_a_clip_only_if_they_follow_one_another(tmp_path, pictures, is_clip):
    folder = folder_of(tmp_path / "card", pictures, "png")
    (folder / "walk.mp4").touch()
    assert [clip.name for clip in find_clips(folder)] == ["card"] * is_clip + ["walk"]
