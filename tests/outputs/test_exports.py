"""Each export, as the library of the tool that it is for reads it."""

import os
import sys
from pathlib import Path
from typing import get_args

import av
import cv2
import numpy as np
import pytest
import yaml

from tests.outputs.scenes import RATE, Scene, squares, texture
from tests.pipeline.checkout import run
from uvos.outputs.settings import Export

LABELS = squares(9, (1, range(1, 9), (2, 4), (5, 1)), (2, [2, 3, 7], (70, 50), (-3, 0)), side=20)
LABELS[4, 12:16, 24:28] = 0  # a hole
LABELS[7, 60:64, 4:9] = 1  # a piece apart
KINDS = {1: "person", 2: "animal"}
SAMPLED = np.isin(np.arange(9), [1, 4, 7])


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("exports"), LABELS)
    scene.run(kinds=KINDS, exports=get_args(Export), every=3)
    return scene


@pytest.fixture(scope="module")
def seen(scene, tmp_path_factory):
    python, out = Path(sys.prefix, "readers/bin/python"), tmp_path_factory.mktemp("seen")
    if not python.exists() and not os.environ.get("CI"):
        pytest.skip("`make readers` installs the libraries that read the exports")
    np.save(out / "truth.npy", LABELS)
    script = Path(__file__).with_name("read_back.py")
    # movement keeps a log in the home folder.
    run(
        [python, "-I", script, scene.results / "exports", "truth.npy", out],
        out,
        environment={"HOME": str(out)},
    )
    return {file.stem: dict(np.load(file)) for file in out.glob("*.npz")}


def test_datumaro_reads_the_tracks(seen):
    assert np.array_equal(seen["cvat"]["labels"], LABELS)
    assert list(seen["cvat"]["kinds"]) == ["1 person", "2 animal"]


def test_pycocotools_reads_every_third_frame(seen, scene):
    assert np.array_equal(seen["coco"]["labels"], LABELS * SAMPLED[:, None, None])
    assert list(seen["coco"]["kinds"]) == ["1 person", "2 animal"]
    assert np.abs(seen["coco"]["pictures"] - scene.pictures[SAMPLED].astype(int)).mean() < 10


def test_supervision_reads_the_segments_with_their_holes_and_pieces(seen):
    kinds = seen["yolo"]["kinds"]
    for id_, kind in KINDS.items():
        assert (kinds[SAMPLED][LABELS[SAMPLED] == id_] == kind).all()
    assert not any(kinds[~SAMPLED].flat) and not any(kinds[4, 12:16, 24:28].flat)
    assert np.count_nonzero(kinds[LABELS == 0]) < 45  # the bridge to the piece


def test_youtube_vis_has_all_that_it_names(seen, scene):
    assert np.array_equal(seen["youtube_vis"]["labels"], LABELS)
    assert np.abs(seen["youtube_vis"]["pictures"] - scene.pictures.astype(int)).mean() < 10


@pytest.mark.parametrize("name", ["mot_challenge", "mots"])
def test_trackeval_finds_the_files_and_no_fault(seen, name):
    assert seen["trackers"][name] == pytest.approx(np.ones(19))


def test_movement_reads_the_centroids(seen):
    expected = [
        [np.argwhere(mask == id_).mean(0)[::-1] if id_ in mask else [np.nan] * 2 for mask in LABELS]
        for id_ in KINDS
    ]
    np.testing.assert_allclose(seen["movement"]["position"], expected, atol=0.01)
    np.testing.assert_allclose(seen["movement"]["time"], np.arange(9) / RATE)


def test_an_editor_gets_the_true_soft_edge_at_the_input_s_size_and_timing(tmp_path):
    """A blurred disc, in frames of odd size and uneven timing."""
    y, x = np.indices((71, 95))
    discs = [(np.hypot(x - 30 - 7 * t, y - 35) < 20).astype(float) for t in range(4)]
    alpha = np.array([cv2.GaussianBlur(disc, (0, 0), 1.2) for disc in discs])
    colour, times = np.array([240, 200, 60]), [0, 40, 120, 150]
    pictures = (alpha[..., None] * colour + (1 - alpha[..., None]) * (texture((71, 95)) // 2)).astype(
        np.uint8
    )
    labels = np.roll(np.uint16(discs), 1, 2)  # A pixel off, as a method's may be.
    scene = Scene(tmp_path, labels, pictures, pixels="yuv444p", times=times)
    scene.run(exports=["matte", "subject"])
    read = {}
    for name in ("matte", "subject"):
        with av.open(scene.results / f"exports/{name}/m/cam.mov") as container:
            frames = list(container.decode(video=0))
        assert [1000 * frame.time for frame in frames] == pytest.approx(times)
        read[name] = np.array([frame.to_ndarray(format="rgba") for frame in frames]).astype(float)
    matte, subject = read["matte"][..., 1] / 255, read["subject"]
    assert np.abs(subject[..., 3] / 255 - matte).max() < 0.03
    feathered = np.array([cv2.GaussianBlur(mask.astype(float), (0, 0), 1.2) for mask in labels])
    assert np.square(matte - alpha).sum() < 0.5 * np.square(feathered - alpha).sum()
    edge = (matte > 0.3) & (matte < 0.9)
    assert np.abs(subject[edge][:, :3] - colour).mean() < 0.5 * np.abs(pictures[edge] - colour).mean()


def test_yolo_validates_on_later_pictures_than_it_trains_on(scene):
    folder = scene.results / "exports/yolo/m/cam"
    about = yaml.safe_load((folder / "data.yaml").read_text())
    train, val = (
        [folder / line for line in (folder / about[part]).read_text().split()] for part in ("train", "val")
    )
    assert train and val and train + val == sorted((folder / "images").iterdir())
