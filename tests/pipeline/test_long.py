"""Long recordings through the workflow: idle frames are skipped, and the cache keeps to its limit."""

import re
import shutil
from collections import namedtuple

import av
import numpy as np
import pytest

from tests.io.samples import encode
from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames
from uvos.pipeline import disk
from uvos.pipeline.coverage import Coverage
from uvos.pipeline.planning import make_plan
from uvos.settings import parse

MOVING, TRUTH = sliding_square(20, step=3)
SHOWN = [0] * 100 + list(range(20)) + [19] * 180 + list(range(19, -1, -1)) + [0] * 80
"""Which of those frames: the square rests, crosses, rests, goes back and rests."""
CONFIG = {"input": "input", "toy": "{skips: true}"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = Checkout.copy(tmp_path_factory.mktemp("long"))
    (run.root / "input").mkdir()
    encode(run.root / "input/yard.mp4", MOVING[SHOWN])
    encode(run.root / "input/quiet.mp4", MOVING[[0] * 210])
    run.run(**CONFIG)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return Checkout(shutil.copytree(finished.root, tmp_path / "copy"))


def ranges(results, stage, clip):
    files = results.glob(f"cache/{stage}/*/{clip}_*/*.h5")
    return sorted(tuple(map(int, file.stem.split("-")[1:])) for file in files)


def test_only_the_active_frames_are_cached_and_every_frame_has_a_mask(finished):
    results = finished.root / "results"
    for stage in ("frames", "flow", "speed", "tracks"):
        assert ranges(results, stage, "yard") == [(75, 150), (275, 350)]
        assert ranges(results, stage, "quiet") == []
    masks, truth = read_masks(results / "masks/toy/yard") > 0, TRUTH[SHOWN] > 0
    for crossing in (slice(102, 120), slice(302, 320)):
        assert (masks & truth)[crossing].sum() / (masks | truth)[crossing].sum() > 0.4
    assert len(masks) == len(SHOWN) and not masks[150:275].any()
    assert read_masks(results / "masks/toy/quiet").shape == (210, 64, 96)
    with av.open(results / "overlays/toy/yard.mp4") as overlay:
        times = [frame.time for frame in overlay.decode(video=0)]
    assert 150 < len(times) < 170 and max(np.diff(times)) <= 1.01
    assert finished.pending(**CONFIG) == []


def test_a_wider_margin_does_not_watch_again_and_a_setting_turns_skipping_off(run):
    assert run.pending(**CONFIG, sequences="yard", activity="{margin: 2}") == [
        "publish:yard",
        "stretches:yard",
        "summary",
    ]
    jobs = run.pending(**CONFIG, sequences="yard", activity="{skip: false}")
    assert jobs.count("flow:yard") == 2 and "stretches:yard" not in jobs


def test_a_dataset_is_never_skipped(tmp_path):
    write_frames(tmp_path / "davis/JPEGImages/480p/still", [MOVING[0]] * 201, ".jpg")
    write_frames(tmp_path / "davis/Annotations/480p/still", [TRUTH[0]] * 201)
    (tmp_path / "davis/ImageSets/2016").mkdir(parents=True)
    (tmp_path / "davis/ImageSets/2016/val.txt").write_text("still\n")
    for path, skipped in (("davis", False), ("davis/JPEGImages/480p/still", True)):
        plan = make_plan(
            parse({"input": tmp_path / path, "results": tmp_path / "out", "methods": "fusion,bnn"})
        )
        (video,) = plan.videos.values()
        assert [bool(plan.stretches_job(name, video)) for name in ("fusion", "bnn")] == [skipped, False]


def test_a_small_limit_drops_large_caches_and_changes_no_mask(run, finished):
    config = CONFIG | {"sequences": "yard", "results": "small", "cache": "{limit_gb: 0.0001, chunk: 40}"}
    run.run(**config)
    small = run.root / "small"
    assert len(ranges(small, "tracks", "yard")) == 4
    assert len(ranges(small, "flow", "yard")) == 0 and len(ranges(small, "frames", "yard")) <= 1
    assert np.array_equal(*(read_masks(each / "masks/toy/yard") for each in (small, run.root / "results")))
    assert run.pending(**config) == []
    assert run.pending(**config, outputs="{overlays: false}") == ["publish:yard", "summary"]


def test_a_very_long_clip_keeps_few_large_caches_though_the_limit_is_far_off(run):
    config = CONFIG | {"sequences": "yard", "cache": "{limit_gb: 0.02, chunk: 40}"}
    run.run(**config, results="short")
    run.edit("uvos/pipeline/disk.py", "18_000", "400")
    run.run(**config, results="long")
    short, long = (len(ranges(run.root / each, "frames", "yard")) for each in ("short", "long"))
    assert long < short == 4


def test_a_disk_that_is_too_small_is_told(tmp_path, monkeypatch, capsys):
    plan = make_plan(
        parse({"input": write_frames(tmp_path / "clip", MOVING[:2]), "results": tmp_path / "out"})
    )
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(5e9))
    disk.warn_if_short(plan, 1000, 100_000)
    assert not capsys.readouterr().err
    disk.warn_if_short(plan, 100_000, 100_000)
    assert re.search(r"may take 20\.6 GB, and .* has 5\.0 GB free", capsys.readouterr().err)


@pytest.mark.parametrize("seed", range(3))
def test_the_ranges_over_a_span_are_those_that_touch_it(seed):
    random = np.random.default_rng(seed)
    ends = np.sort(random.choice(300, (6,), replace=False)).reshape(-1, 2).tolist()
    coverage = Coverage("", [range(*pair) for pair in ends], int(random.integers(2, 30)))
    every = coverage.ranges_over(range(300))
    assert [frame for each in every for frame in each] == [frame for pair in ends for frame in range(*pair)]
    assert max(map(len, every)) <= coverage.chunk and len(every) == coverage.range_count
    for start, size in random.integers(1, (300, 40), (200, 2)).tolist():
        span = range(start - 2, start + size)
        assert coverage.ranges_over(span) == [each for each in every if set(each) & set(span)]
