"""The ways in that users have: ``uvos run``, ``uvos score`` and ``uvos.segment``, with the real methods."""

import csv
import sys

import cv2
import numpy as np
import pytest
import yaml

import uvos
from tests.pipeline.checkout import read_masks, rows, run, write_frames
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.errors import UserError

UVOS = [sys.executable, "-m", "uvos"]
QUICK = {"quality": "fast", "features": {"patches": 300}}


@pytest.fixture(scope="module")
def clip():
    car = Actor("car", width=0.35, path=line((0.35, 0.7), (0.5, 0.7), 5), colour=(200, 30, 30), label=1)
    return Scene(actors=[car], length=5, size=(180, 320), camera=Camera(pan=(0.004, 0))).clip()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, clip):
    """The clip's name and the results folder's would both pass for numbers."""
    folder = tmp_path_factory.mktemp("command")
    write_frames(folder / "2024_01", clip[0])
    write_frames(folder / "labels/2024_01", np.uint8(clip[1]))
    options = ["--results", "007", "--method", "fusion,bnn,tmnet", "--quality", "fast", "--truth", "labels"]
    settings = ["--set", "features.patches=300", "--cores", "2", "--", "--config", "outputs={exports: [mot]}"]
    run([*UVOS, "run", "2024_01", *options, *settings], folder)
    return folder


@pytest.mark.parametrize("method", ["fusion", "bnn", "tmnet"])
def test_each_method_finds_the_car(folder, clip, method):
    found, truth = read_masks(folder / "007/masks" / method / "2024_01") > 0, np.array(clip[1]) > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.5
    assert (folder / "007/exports/mot" / method / "2024_01.txt").stat().st_size


def test_methods_share_flow_and_the_papers_methods_their_features(folder):
    record = yaml.safe_load((folder / "007/run.yaml").read_text())
    assert record["settings"]["features"]["patches"] == 300 and "facebook/dinov2-small" in record["models"]
    assert [len(list(folder.glob(f"007/cache/{stage}/**/*.h5"))) for stage in ("flow", "features")] == [1, 2]


def test_the_score_command_agrees_with_the_run(folder):
    run([*UVOS, "score", "007/masks/fusion", "labels", "--csv", "mine.csv"], folder)
    mine, runs = (
        list(csv.DictReader((folder / file).read_text().splitlines()))[-1]
        for file in ("mine.csv", "007/scores/fusion/summary.csv")
    )
    assert mine["jf_mean"] == runs["jf_mean"]
    assert (
        run([*UVOS, "score", "nothing", "labels"], folder, status=1)
        == "uvos: nothing: no such folder of masks\n"
    )


def test_an_array_gives_the_masks_of_the_workflow(folder, clip):
    masks = uvos.segment(clip[0], **QUICK, cache={"chunk": 3})
    # Not to the last pixel: the workflow had two threads, which may sum in another order.
    assert (masks != read_masks(folder / "007/masks/fusion/2024_01")).mean() < 1e-3


def test_track_yields_what_the_workflow_tables(folder):
    table = rows(folder / "007/objects/fusion/2024_01.csv")
    frames = list(uvos.track(folder / "2024_01", **QUICK))
    found = [(frame, each) for frame in frames for each in frame.objects]
    assert len(frames) == 5 and len(found) == len(table)
    for (frame, each), row in zip(found, table, strict=True):
        assert (frame.name, str(each.id), each.kind) == (row["frame"], row["object"], row["kind"])
        assert (frame.time, each.confidence) == pytest.approx(
            (float(row["time"]), float(row["confidence"])), abs=0.01
        )
        assert each.box == cv2.boundingRect(np.uint8(frame.mask == each.id))


@pytest.mark.parametrize(
    ("video", "settings", "words"),
    [
        (np.zeros((2, 32, 32, 3)), {}, "uint8 RGB"),
        ([], {}, "no frames"),
        ("nothing.mp4", {}, "no such file"),
        (np.zeros((2, 32, 32, 3), np.uint8), {"results": "here"}, "does not take"),
        ([np.zeros((32, side, 3), np.uint8) for side in (32, 40)], {}, "40x32"),
    ],
)
def test_segment_refuses_in_one_line(video, settings, words):
    with pytest.raises(UserError, match=words):
        uvos.segment(video, **settings)


@pytest.mark.parametrize(
    ("module", "barred"),
    [
        ("uvos.cli", {"pydantic", "snakemake"}),
        ("uvos.pipeline.session", {"snakemake"}),
        ("uvos.pipeline.job", set()),
    ],
)
def test_starting_up_imports_nothing_heavy(module, barred, tmp_path):
    loaded = run([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], tmp_path).split()
    assert not {"numpy", "cv2", "torch", "h5py", "pandas", "av", *barred} & set(loaded)
