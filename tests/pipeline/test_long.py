"""Long recordings through the workflow: idle frames are skipped, and the cache keeps to its limit."""

import operator
import os
import re
import shutil
import subprocess
import sys
from collections import namedtuple

import av
import cv2
import numpy as np
import pytest

from tests.io.samples import encode, read_all
from tests.pipeline import checkout
from tests.pipeline.checkout import Checkout, read_masks, sliding_square, videos, write_frames
from uvos.activity.watching import OFFSETS
from uvos.errors import UserError
from uvos.pipeline import disk, publishing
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


def test_nothing_is_skipped_if_the_network_looks_further_than_the_probe_and_sensitivity_is_not_asked(
    tmp_path,
):
    config = {"input": encode(tmp_path / "yard.mp4", MOVING[[0] * 201]), "results": tmp_path / "out"}

    def search(**fusion):
        plan = make_plan(parse(config, {"fusion": fusion}))
        return plan.stretches_job("fusion", *plan.videos.values())

    assert search(motion={"reach": max(OFFSETS) + 1}) is None
    assert search(motion={"reach": max(OFFSETS)}) == search(sensitivity=0.9) == search() is not None


def test_change_that_was_skipped_is_told(run):
    run.edit("uvos/toy/activity.py", "True", "False")
    assert "yard: skipped 2 s of change" in run.run(**CONFIG, sequences="yard")
    notes = {name: row["uvos_notes"] for name, row in videos(run.root / "results").items()}
    assert "skipped 2 s" in notes["yard"] and "skipped" not in notes["quiet"]


def test_track_holds_an_object_through_the_idle_frames_in_which_it_rests(run):
    by_brightness = "resize(resize(read_frame(job, frame, grey=True), (32, 48)), speed.shape) > 125"
    run.edit("uvos/toy/tracks.py", 'job.state["speed"] > settings.threshold', by_brightness)
    script = (
        "import numpy, uvos; frames = list(uvos.track('input/yard.mp4', 'toy', toy={'skips': True}));"
        "numpy.savez('seen', [f.mask for f in frames], [[each.box for each in f.objects] for f in frames])"
    )
    checkout.run([sys.executable, "-c", script], run.root)
    masks, boxes = np.load(run.root / "seen.npz").values()
    truth = TRUTH[SHOWN] > 0
    assert ((masks & truth).sum((1, 2)) / (masks | truth).sum((1, 2))).min() > 0.8
    assert boxes.tolist() == [[list(cv2.boundingRect(mask))] for mask in masks]


def test_a_correction_is_not_made_again_though_the_caches_are_gone(run):
    results = run.root / "results"
    for file in results.glob("cache/**/*.h5"):
        file.unlink()
    checkout.run([sys.executable, "-m", "uvos", "edit", "yard", "drop", "1"], run.root)
    with (results / "corrections/yard.txt").open("a") as file:
        file.write("bnn drop 0@0,0,2,2\n")
    assert run.pending(**CONFIG) == ["summary"]
    (results / "corrections/yard.txt").unlink()
    assert "publish:yard" in run.pending(**CONFIG)


def test_spans_are_not_drawn_with_corrections_that_changed_during_the_run(run):
    config = {"input": run.root / "input/yard.mp4", "results": run.root / "results", "cache": {"chunk": 2}}
    plan = make_plan(parse(config, {"activity": {"skip": False}}))
    (video,) = plan.videos.values()
    (plan.results / "corrections").mkdir()
    (plan.results / "corrections/yard.txt").write_text("fusion drop 0@0,0,2,2\n")
    with pytest.raises(UserError, match="txt: changed during the run"):
        publishing.draw(plan, plan.span_jobs("draw", "fusion", video)[0], plan.results, 1)


def test_corrections_that_move_aside_with_replaced_footage_do_not_stop_its_spans(run):
    results = run.root / "results"
    (results / "corrections").mkdir()
    (results / "corrections/quiet.txt").write_text("toy drop 0@0,0,2,2\n")
    encode(run.root / "input/quiet.mp4", MOVING[[9] * 310])
    run.run(**CONFIG, sequences="quiet", cache="{chunk: 2}")
    assert len(ranges(results, "measure", "quiet")) == 2
    assert len(read_masks(results / "masks/toy/quiet")) == 310
    assert [file.name for file in (results / "corrections").iterdir()] == ["quiet_earlier.txt"]


KILLER = """
import os, re, sys
def kill(event, arguments):
    if event == "os.rename" and re.search(os.environ.get("KILL_AT", "^$"), str(arguments[1])):
        os.killpg(0, 9)
sys.addaudithook(kill)
"""
MOMENTS = [
    "/speed/.*-275-",
    "/measure/.*-400.h5",
    "/draw/.*-400.h5",
    "/objects/",
    "/publish/.*json",
    "/report.html",
]
"""Each file appears by a rename, so a run's states differ by how many of those it has made."""


def test_a_run_in_spans_that_is_killed_again_and_again_ends_as_a_whole_one_does(run, finished):
    results, config = run.root / "killed", CONFIG | {"sequences": "yard", "results": "killed"}
    run.edit("uvos/pipeline/coverage.py", "_MOST_SPANS = 5,", "_MOST_SPANS = 0.3,")
    with (run.root / "uvos/__init__.py").open("a") as package:
        package.write(KILLER)
    made = {}
    for moment in MOMENTS:
        command, environment = run.command("--cores", "1", **config), os.environ | {"KILL_AT": moment}
        killed = subprocess.run(command, cwd=run.root, env=environment, capture_output=True, process_group=0)
        assert killed.returncode == -9, (moment, killed.stderr)
        for file in results.glob("cache/**/*.h5"):  # No finished job is lost.
            assert made.setdefault(file, file.stat().st_mtime_ns) == file.stat().st_mtime_ns
    run.run(**config)
    assert len(ranges(results, "measure", "yard")) == 2 and not ranges(results, "draw", "yard")
    for pattern in (
        "masks/toy/yard/*",
        "objects/toy/yard.csv",
        "events/toy/yard/*",
        "events.csv",
        "tracks.csv",
    ):
        ours, whole = (
            {file.name: file.read_bytes() for file in folder.glob(pattern)}
            for folder in (results, finished.root / "results")
        )
        assert ours and ours == whole
    overlays = (read_all(folder / "overlays/toy/yard.mp4") for folder in (results, finished.root / "results"))
    assert operator.eq(*(footage.times for footage, _ in overlays))
    assert run.pending(**config, outputs="{masks: zip}") == [*["draw:yard"] * 2, "publish:yard", "summary"]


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


@pytest.mark.parametrize("seed", range(3))
def test_spans_cover_a_clip_at_even_cost_and_reach_the_active_frames_beside_them(seed):
    ends = np.sort(np.random.default_rng(seed).choice(3000, (6,), replace=False)).reshape(-1, 2).tolist()
    coverage = Coverage("", [range(*pair) for pair in ends], 10)
    active, spans = [frame for each in coverage.stretches for frame in each], coverage.spans(3000)
    assert [frame for span in spans for frame in span] == list(range(3000))
    costs = [len(span) / 30 + len(set(span) & set(active)) * 29 / 30 for span in spans]
    assert max(costs) <= 51 and max(costs) - min(costs) <= 2
    for span in spans:
        before = max((frame for frame in active if frame < span.start), default=span.start)
        after = min((frame for frame in active if frame >= span.stop), default=span[-1])
        assert coverage.reaching(span) == range(before, after + 1)
