import pytest

from tests.io.samples import counting
from uvos.io import decode
from uvos.io.cache import CacheReader, writing
from uvos.io.footage import FrameSettings
from uvos.io.frames import read_time
from uvos.stage import Job


def test_later_stages_can_read_when_each_frame_was_shown(tmp_path):
    path = counting(tmp_path / "a.mp4", 6, times=[0, 40, 50, 300, 340, 1000])
    settings, frames = FrameSettings(stride=2), range(1, 3)
    with writing(tmp_path / "frames.h5") as out:
        decode.run(Job(frames, 3, {}, out), settings, path, decode.probe(path, settings))
    job = Job(frames, 3, {"frames": CacheReader({frames: tmp_path / "frames.h5"})}, None)
    assert [read_time(job, frame) for frame in frames] == pytest.approx([0.05, 0.34])
