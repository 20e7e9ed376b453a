"""Recordings that were joined, cut off or damaged."""

import av
import numpy as np
import pytest

from tests.io.samples import counting, encode, number_of, numbered, packets_of, read_all, read_in_any_range
from uvos.errors import UserError
from uvos.io import decode
from uvos.io.cache import CacheReader, writing
from uvos.io.footage import FrameSettings
from uvos.outputs.measures import measure
from uvos.stage import Job


def grainy(numbers):
    """Noise in the lower half makes every packet long enough to cut or to damage."""
    pictures = np.stack([numbered(number) for number in numbers])
    pictures[:, 32:] = np.random.default_rng(0).integers(0, 255, pictures[:, 32:].shape, np.uint8)
    return pictures


def numbers(pictures):
    return [number_of(rgb) for rgb in pictures]


def overwrite(path, start, stop, byte=0):
    content = np.fromfile(path, np.uint8)
    content[start:stop] = byte
    content.tofile(path)


def all_notes(path, chunk, **settings):
    """Those of probing, and those of the frames stage run in ranges of ``chunk``."""
    settings = FrameSettings(**settings)
    footage, files = decode.probe(path, settings), {}
    for start in range(0, len(footage), chunk):
        frames = range(len(footage))[start : start + chunk]
        files[frames] = path.with_name(f"{start}.h5")
        with writing(files[frames]) as out:
            decode.run(Job(frames, len(footage), {}, out), settings, path, footage)
    stored = CacheReader(files)
    return footage.notes + measure(stored, stored, footage, range(len(footage))).notes()


def joined(path, codec="libx264", second_starts=0, muxing=None):
    """Frames 0 to 19, and then 20 to 39 on a clock of their own."""

    def part(numbers, start, muxing):
        times = 40 * (np.arange(20) + start + 5) if codec.startswith("libx") else None
        return encode(path, grainy(numbers), codec, times=times, muxing=muxing).read_bytes()

    path.write_bytes(part(range(20), 0, None) + part(range(20, 40), second_starts, muxing))
    return path


@pytest.mark.parametrize(
    ("name", "codec", "second_starts"),
    [
        ("a.ts", "libx264", 0),
        ("a.ts", "libx264", 20),
        ("a.ts", "libx264", 90_000),
        ("a.ts", "libx265", 0),
        ("a.ts", "mpeg2video", 0),
        ("a.m2ts", "libx264", 0),
        ("a.h264", "libx264", 0),
    ],
)
def test_joined_recordings_give_every_frame_once(tmp_path, name, codec, second_starts):
    path = joined(tmp_path / name, codec, second_starts)
    footage, pictures = read_all(path)
    assert numbers(pictures) == footage.positions == list(range(40))
    assert footage.times == pytest.approx(np.arange(40) / 25)
    assert not any("damage" in note or "short" in note for note in all_notes(path, 9))
    assert numbers(read_all(path, start=0.6, end=1)[1]) == list(range(15, 25))
    read_in_any_range(path, footage, pictures)


def test_joined_recordings_that_number_their_streams_differently(tmp_path):
    footage, pictures = read_all(joined(tmp_path / "a.ts", muxing={"mpegts_start_pid": "300"}))
    assert numbers(pictures) == footage.positions == [*range(18), *range(19, 40)]
    assert footage.notes[1:] == ["frame 00018 lost to damage, and left without a mask"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.ts", "libx264"),
        ("a.ts", "libx265"),
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.avi", "mpeg4"),
        ("a.h264", "libx264"),
        ("a.h265", "libx265"),
    ],
)
def test_a_recording_that_stops_gives_its_whole_frames_and_a_note(tmp_path, name, codec, seed):
    muxing = {"movflags": "faststart"} if name == "a.mp4" else None
    path = encode(tmp_path / name, grainy(range(40)), codec, muxing=muxing)
    _, whole = read_all(path)
    kept = 13 + 5 * seed
    cut = packets_of(path)[kept]
    path.write_bytes(path.read_bytes()[: cut.pos + cut.size // 2])
    footage, pictures = read_all(path)
    assert np.array_equal(pictures, [whole[position] for position in footage.positions])
    assert footage.times == pytest.approx(np.array(footage.positions) / 25)
    assert kept - (2 if name in ("a.avi", "a.h264", "a.h265") else 0) <= len(footage) <= kept
    assert any("stops short" in note for note in footage.notes)
    assert not read_all(path, end=0.2)[0].notes


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_a_recording_without_one_whole_frame_is_an_error(tmp_path, name):
    path = encode(tmp_path / name, grainy(range(5)))
    first = packets_of(path)[0]
    path.write_bytes(path.read_bytes()[: first.pos + first.size * 2 // 3])
    with pytest.raises(UserError, match=f"{name}: .*truncated"):
        read_all(path)


def test_a_video_whose_every_packet_is_wiped_is_an_error(tmp_path):
    path = counting(tmp_path / "a.mp4")
    for packet in packets_of(path):
        overwrite(path, packet.pos, packet.pos + packet.size)
    with pytest.raises(UserError, match="no frame can be decoded"):
        read_all(path)


@pytest.mark.parametrize("wiped", [False, True])
@pytest.mark.parametrize("frame", [9, 10, 14, 29])  # B, P, key and last
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_damaged_frame_costs_no_other_its_number(tmp_path, name, frame, wiped):
    path = encode(tmp_path / name, grainy(range(30)))
    _, whole = read_all(path)
    packet = sorted(packets_of(path), key=lambda packet: packet.pts)[frame]
    start = path.read_bytes().index(bytes(packet))
    overwrite(path, start + (0 if wiped else packet.size // 2), start + packet.size)
    footage, pictures = read_all(path)
    assert footage.positions == list(range(30))
    unaffected = {
        9: [*range(9), *range(10, 30)],
        10: [*range(8), *range(14, 30)],
        14: [*range(11), *range(21, 30)],
    }
    for position in unaffected.get(frame, range(28)):
        assert np.array_equal(pictures[position], whole[position]), position
    [note] = all_notes(path, 30)
    assert "damaged" in note
    assert all_notes(path, 4) == [note]
    if frame == 9:
        assert note.startswith("frame 00009 ")
        assert all_notes(path, 5, stride=2) == [note]
    read_in_any_range(path, footage, pictures)


def test_a_lost_first_keyframe_leaves_the_rest_their_numbers(tmp_path):
    path = encode(tmp_path / "a.mp4", grainy(range(20)))
    first = packets_of(path)[0]
    overwrite(path, first.pos, first.pos + first.size)
    footage, pictures = read_all(path)
    assert numbers(pictures) == footage.positions == list(range(7, 20))
    assert footage.notes == ["7 frames (00000-00006) lost to damage, and left without a mask"]
    assert read_all(path, stride=100)[0].positions == [7]


def test_packets_that_a_transport_stream_dropped_leave_a_gap(tmp_path):
    path = encode(tmp_path / "a.ts", grainy(range(30)))
    packets, content = packets_of(path), path.read_bytes()
    at = packets.index(sorted(packets, key=lambda packet: packet.pts)[9])
    path.write_bytes(content[: packets[at].pos] + content[packets[at + 1].pos :])
    footage, pictures = read_all(path)
    assert numbers(pictures) == footage.positions == [*range(9), *range(10, 30)]
    assert footage.notes == ["frame 00009 lost to damage, and left without a mask"]
    read_in_any_range(path, footage, pictures)


def test_a_wiped_stretch_of_matroska_leaves_a_gap(tmp_path):
    path = encode(
        tmp_path / "a.mkv", grainy(range(30)), "mjpeg", "yuvj420p", muxing={"cluster_time_limit": "150"}
    )
    packets = packets_of(path)
    overwrite(path, packets[9].pos - 8, packets[10].pos + 100)
    footage, pictures = read_all(path)
    assert numbers(pictures)[-15:] == footage.positions[-15:] == list(range(15, 30))
    assert "(00009-" in footage.notes[0]


def test_a_wiped_stretch_of_an_avi_is_told(tmp_path):
    path = encode(tmp_path / "a.avi", grainy(range(30)), "mjpeg", "yuvj420p")
    packets = packets_of(path)
    overwrite(path, packets[9].pos - 8, packets[10].pos + 100)
    footage, pictures = read_all(path)
    assert numbers(pictures) == [*range(9), *range(11, 30)]
    assert footage.notes[0].startswith("damage hides 2 of the frames")


def test_an_avi_that_ends_in_dropped_frames_is_whole(tmp_path):
    pictures = counting(tmp_path / "a.avi", 10, codec="mjpeg", pixels="yuvj420p")
    with av.open(pictures) as source, av.open(tmp_path / "dropped.avi", "w") as out:
        stream = out.add_stream_from_template(source.streams[0])
        stream.time_base = source.streams[0].time_base
        for tick, packet in enumerate([*packets_of(pictures), *(av.Packet(0) for _ in range(30))]):
            packet.stream, packet.time_base = stream, source.streams[0].time_base
            packet.pts = packet.dts = tick
            out.mux(packet)
    with av.open(tmp_path / "dropped.avi") as written:
        assert written.streams[0].frames == 40
    footage, pictures = read_all(tmp_path / "dropped.avi")
    assert (numbers(pictures), footage.notes) == (list(range(10)), [])


def test_reordered_frames_that_were_stamped_in_the_order_of_the_file(tmp_path):
    with av.open(counting(tmp_path / "a.mkv", 20)) as source, av.open(tmp_path / "a.mp4", "w") as out:
        stream = out.add_stream_from_template(source.streams[0])
        for number, packet in enumerate(list(source.demux())[:-1]):
            packet.stream, packet.pts, packet.dts = stream, 40 * number, 40 * number
            out.mux(packet)
    footage, pictures = read_all(tmp_path / "a.mp4")
    assert (numbers(pictures), all_notes(tmp_path / "a.mp4", 20)) == (list(range(20)), [])
    read_in_any_range(tmp_path / "a.mp4", footage, pictures)
