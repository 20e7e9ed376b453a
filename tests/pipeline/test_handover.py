"""Stages that share a process hand their arrays on in memory, and neither disk nor decoder holds them up."""

import threading
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from tests.io.samples import encode
from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames
from uvos.io import cache, decode, handover
from uvos.io.cache import CacheReader, writing
from uvos.io.footage import FrameSettings

FRAMES, _ = sliding_square(8)


@pytest.fixture
def counting(tmp_path):
    """A checkout that lists each array that it reads from a file, and each picture that it decodes."""
    run = Checkout.copy(tmp_path)
    tell = f"print({{}}, file=open({str(tmp_path / 'told')!r}, 'a'), flush=True)".format
    reading = "    def read(self, name: str) -> np.ndarray:\n"
    run.edit("uvos/io/cache.py", reading, f"{reading}        {tell('self._path.parts[-4]')}\n")
    run.edit("uvos/io/frames.py", "cv2.imdecode(", f"{tell("'decoded'")} or cv2.imdecode(")
    return run


def told(run):
    counts = Counter((run.root / "told").read_text().split())
    (run.root / "told").unlink()
    return counts


def test_a_short_clip_is_never_read_back_and_what_does_not_fit_gives_the_same_masks(counting):
    write_frames(counting.root / "cam", FRAMES)
    counting.run(input="cam", results="roomy")
    assert told(counting) == {"decoded": len(FRAMES)}

    counting.edit("uvos/io/handover.py", "500 * 10**6", str(FRAMES.nbytes))
    counting.run(input="cam", results="cramped")
    assert told(counting).keys() >= {"flow", "speed", "tracks"}
    roomy, cramped = (read_masks(counting.root / each / "masks/toy/cam") for each in ("roomy", "cramped"))
    assert roomy.any() and np.array_equal(roomy, cramped)


def test_a_stretch_of_a_long_clip_is_read_back_only_to_be_published(counting):
    encode(counting.root / "yard.mp4", FRAMES[[0] * 100 + list(range(8)) + [7] * 200])
    counting.run(input="yard.mp4", toy="{skips: true}")
    counts = told(counting)
    assert counts["tracks"] and not counts["speed"]
    assert counts["flow"] <= 1  # The report shows one.


def test_memory_holds_no_more_than_its_limit_and_nothing_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(handover, "MOST_BYTES", 10**7)
    tracemalloc.start()
    with handover.in_memory():
        with writing(tmp_path / "a.h5") as out:
            for frame in range(40):
                out.put("a", frame, np.zeros(10**6, np.uint8))
        within, _ = tracemalloc.get_traced_memory()
    afterwards, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert afterwards < 10**6 < 9 * 10**6 < within < 11 * 10**6


def test_what_is_handed_on_is_what_was_last_written_whoever_changes_their_array(tmp_path):
    path, value = tmp_path / "a.h5", np.zeros(9000, int)
    with handover.in_memory():
        for written in (0, 1):
            with writing(path) as out:
                out.put("a", 0, value)
                value += 1
            CacheReader({range(1): path}).get("a", 0)[:] = 7
            assert (CacheReader({range(1): path}).get("a", 0) == written).all()
    assert (CacheReader({range(1): path}).get("a", 0) == 1).all()


def test_a_stage_goes_on_while_its_arrays_are_packed(tmp_path, monkeypatch):
    went_on, compress = threading.Event(), cache.zstd.compress

    def slowly(*arguments, **keywords):
        assert went_on.wait(10)
        return compress(*arguments, **keywords)

    monkeypatch.setattr(cache.zstd, "compress", slowly)
    with writing(tmp_path / "a.h5") as out:
        out.put("a", 0, FRAMES)
        went_on.set()
    assert np.array_equal(CacheReader({range(1): tmp_path / "a.h5"}).get("a", 0), FRAMES)


def test_a_few_frames_are_decoded_while_the_caller_works_and_no_more(tmp_path, monkeypatch):
    clip, decoded, taken = write_frames(tmp_path / "cam", FRAMES), decode.decoded, threading.Semaphore(0)
    monkeypatch.setattr(decode, "decoded", lambda *all: (taken.release() or each for each in decoded(*all)))
    pictures = decode.read_frames(clip, decode.probe(clip, FrameSettings()), range(8), FRAMES.shape[1:3])
    assert np.array_equal(next(pictures), FRAMES[0])
    assert all(taken.acquire(timeout=10) for _ in range(3))
    pictures.close()
    assert sum(taken.acquire(blocking=False) for _ in FRAMES) <= 1
