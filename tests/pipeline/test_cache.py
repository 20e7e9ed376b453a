import subprocess
import sys
from itertools import pairwise

import h5py
import numpy as np
import pytest

from uvos.errors import UserError
from uvos.io.cache import CacheReader, DamagedCache, read_state, writing
from uvos.io.idle import WithRestingObjects


def same(found, wanted):
    return found.dtype == wanted.dtype and found.shape == wanted.shape and (found == wanted).all()


@pytest.mark.parametrize("seed", range(5))
def test_any_arrays_come_back_exactly_across_any_ranges(tmp_path, seed):
    random = np.random.default_rng(seed)

    def draw():
        kind = random.choice(["bool", "uint8", "int8", "uint16", "int64", "float16", "float32"])
        shape = random.choice([0, 1, 3, 50], random.integers(4))
        return np.asarray(random.integers(100, size=shape)).astype(kind).T

    ends = [0, *sorted(random.choice(range(1, 20), 6, replace=False)), 20]
    files = {range(*pair): tmp_path / f"{pair[0]}.h5" for pair in pairwise(ends)}
    stored = {(field, frame): draw() for field in ("a", "b") for frame in range(20)}
    for frames, path in files.items():
        state = {name: draw() for name in ["a/b", ".", "ü"][: random.integers(4)]}
        with writing(path) as out:
            for (field, frame), value in stored.items():
                if frame in frames:
                    out.put(field, frame, value)
            out.put_state(state)
        restored = read_state(path)
        assert list(restored) == list(state) and all(same(restored[name], state[name]) for name in state)

    first, second = CacheReader(files), CacheReader(files)
    for frame in random.permutation(20):
        assert same(first.get("a", frame), stored["a", frame]) and same(
            second.get("b", frame), stored["b", frame]
        )
        assert first.fields(frame) == ["a", "b"]
    with pytest.raises(IndexError, match="overlap"):
        first.get("a", 20)


def test_an_interrupted_writer_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / "a.h5") as out:
        out.put("a", 0, np.zeros(3))
        assert not (tmp_path / "a.h5").exists()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_running_out_of_room_names_the_file(tmp_path):
    script = """
import pathlib, resource, numpy, uvos.io.cache
for room in (0, 100, 3000, 20_000, 10**6):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for size in (500, 600, 50_000):
        try:
            with uvos.io.cache.writing(pathlib.Path("a.h5")) as out:
                for frame in range(300):
                    out.put("a", frame, numpy.random.default_rng(frame).random(size))
        except OSError as error:
            print(error.filename, error.strerror)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, 15 * "a.h5 File too large\n", "")
    assert not list(tmp_path.iterdir())


def test_a_damaged_or_foreign_file_is_refused(tmp_path):
    (tmp_path / "damaged.h5").write_bytes(b"\x89HDF\r\n")
    h5py.File(tmp_path / "foreign.h5", "w").close()
    for name in ("damaged.h5", "foreign.h5"):
        with pytest.raises(UserError, match=name):
            CacheReader({range(1): tmp_path / name}).get("a", 0)


def test_changing_what_was_read_does_not_change_the_next_reading(tmp_path):
    with writing(tmp_path / "0.h5") as out:
        out.put("labels", 0, np.ones((80, 80), np.uint16))
    reader = CacheReader({range(1): tmp_path / "0.h5"})
    reader.get("labels", 0)[:] = 0
    assert reader.get("labels", 0).all()


def test_zeroed_bytes_anywhere_are_noticed_or_harmless(tmp_path):
    """Some runs take a whole array with its checksum."""
    random, path = np.random.default_rng(0), tmp_path / "a.h5"
    stored = {
        "features": random.integers(-128, 128, (50, 90)).astype(np.int8),
        "flow": np.tile(random.random(30), (40, 3)).astype(np.float16),
        "blank": np.zeros((50, 90), np.int8),
        "labels": random.integers(2, size=(50, 50)).astype(np.uint16),
        "time": np.array(1.5),
    }
    with writing(path) as out:
        for field, value in stored.items():
            out.put(field, 0, value)
        out.put_state({"speed": stored["flow"]})
    whole, noticed = path.read_bytes(), 0
    with h5py.File(path) as file:
        chunks = [file[f"0/{field}"].id.get_chunk_info(0) for field in ("features", "flow", "labels")]
    spans = [(chunk.byte_offset, chunk.size) for chunk in chunks]
    for index, (start, length) in enumerate([*spans, *((start, 40) for start in range(0, len(whole), 40))]):
        damaged = tmp_path / f"{index}.h5"
        damaged.write_bytes(whole[:start] + bytes(length) + whole[start + length :])
        try:
            reader = CacheReader({range(1): damaged})
            assert sorted(reader.fields(0)) == sorted(stored)
            assert all(same(reader.get(field, 0), value) for field, value in stored.items())
            assert same(read_state(damaged)["speed"], stored["flow"])
        except DamagedCache:
            noticed += 1
    assert noticed > len(whole) // 80


def test_a_field_that_was_never_stored_is_no_damage(tmp_path):
    with writing(tmp_path / "a.h5") as out:
        out.put("a", 0, np.ones(3))
    reader = CacheReader({range(2): tmp_path / "a.h5"})
    assert reader.fields(1) == []
    for field, frame in (("b", 0), ("a", 1)):
        with pytest.raises(KeyError, match=f"holds no {frame}/{field}"):
            reader.get(field, frame)


def test_an_idle_frame_has_the_objects_of_the_last_active_one_that_are_still_there_afterwards(tmp_path):
    active = {2: [1, 0, 0], 3: [0, 1, 2], 6: [0, 1, 0], 7: [0, 0, 0]}
    files = {frames: tmp_path / f"{frames.start}.h5" for frames in (range(2, 4), range(6, 8))}
    for frames, path in files.items():
        with writing(path) as out:
            for frame in frames:
                out.put("labels", frame, np.array(active[frame]))
                out.put("confidence", frame, np.reshape([(id, 1) for id in active[frame] if id], (-1, 2)))
    reader = WithRestingObjects(CacheReader(files))
    shown = {frame: reader.get("labels", frame).tolist() for frame in range(10) if reader.fields(frame)}
    assert shown == active | {0: [1, 0, 0], 1: [1, 0, 0], 4: [0, 1, 0], 5: [0, 1, 0]}
    assert reader.get("confidence", 4).tolist() == [[1, 1]]


def test_a_dropped_file_has_no_fields_for_a_reader_that_cannot_make_it(tmp_path):
    assert CacheReader({range(2): tmp_path / "dropped.h5"}).fields(0) == []
