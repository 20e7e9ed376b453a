"""Scoring reads labels and masks alone."""

import shutil

import numpy as np
import pytest

from tests.scoring.cdnet_layouts import write_video
from tests.scoring.layouts import boxes, davis, save
from uvos.errors import UserError
from uvos.io.datasets import is_dataset, open_dataset
from uvos.scoring.summary import score

TRUE, HALF = [boxes((1, 10, 30))] * 4, [boxes((1, 10, 20))] * 4


@pytest.mark.parametrize("gone", ["JPEGImages", "JPEGImages/480p", "JPEGImages/480p/cow"])
@pytest.mark.parametrize(("year", "labels"), [(2016, "Annotations"), (2017, "Annotations_unsupervised")])
def test_davis_is_scored_but_not_run(tmp_path, gone, year, labels):
    root = davis(tmp_path / "DAVIS", {"bear": TRUE, "cow": TRUE}, year, labels)
    (root / "JPEGImages/480p/bear/00002.jpg").unlink()
    shutil.rmtree(root / gone)
    save(tmp_path / "masks/bear", TRUE)
    save(tmp_path / "masks/cow", HALF)
    assert score(tmp_path / "masks", root).sequences.j_mean.tolist() == [100, 50]
    with pytest.raises(UserError, match=r"JPEGImages/480p/\w+: missing, but listed"):
        open_dataset(root)


def test_the_labels_give_the_size_and_show_their_own_gaps(tmp_path):
    root, masks = davis(tmp_path / "DAVIS", {"cow": TRUE}), save(tmp_path / "masks/cow", HALF).parent
    shutil.rmtree(root / "JPEGImages")
    assert not is_dataset(root)
    labels = (root / "Annotations_unsupervised/480p").rename(
        root / "Annotations_unsupervised/Full-Resolution"
    )
    assert score(masks, root).summary.j_mean[0] == 50
    (labels / "cow/00001.png").unlink()
    with pytest.raises(UserError, match=r"cow/00001\.png: missing from the ground truth"):
        score(masks, root)
    shutil.rmtree(labels / "cow")
    with pytest.raises(UserError, match="cow: holds no PNG masks"):
        score(masks, root)


def test_cdnet_is_scored_but_not_run(tmp_path):
    video = tmp_path / "dataset/baseline/lane"
    write_video(video, 255 * np.stack(TRUE), np.ones((40, 60), bool), (1, 4))
    shutil.rmtree(video / "input")
    save(tmp_path / "masks/lane", HALF, [f"in{number:06}" for number in range(1, 5)])
    assert score(tmp_path / "masks", tmp_path / "dataset").summary.recall[0] == 50
    with pytest.raises(UserError, match="lane/input: missing"):
        open_dataset(video, protocol="cdnet")
