import math

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from scipy.spatial.distance import cdist

from benchmarks.edges import counts, thin
from uvos.cues.edges import EdgeDetector
from uvos.cues.settings import EdgeSettings
from uvos.errors import UserError
from uvos.training.data.datasets.bsds import photographs
from uvos.training.loop import TrainingSetup
from uvos.training.recipes import rcf
from uvos.weights import record

DISC = cv2.circle(np.zeros((190, 200), np.uint8), (90, 100), 40, 1, -1)
OUTLINE = cv2.circle(np.zeros_like(DISC), (90, 100), 40, 1, 1)
IMAGE = np.array([(40, 90, 60), (220, 170, 150)], np.uint8)[DISC]


@pytest.fixture
def bsds(tmp_path):
    drawings = np.array([[{"Segmentation": DISC, "Boundaries": OUTLINE}] * 2])
    for split in ("train", "val"):
        images, truth = (tmp_path / "data" / kind / split for kind in ("images", "groundTruth"))
        images.mkdir(parents=True)
        truth.mkdir(parents=True)
        Image.fromarray(IMAGE).save(images / "1.jpg")
        savemat(truth / "1.mat", {"groundTruth": drawings})
    return tmp_path


def test_the_recipe_learns_an_outline(bsds):
    output = bsds / "rcf.safetensors"
    rcf.train(TrainingSetup(output, bsds / "run", datasets={"bsds500": bsds}, steps=20))
    edges = EdgeDetector(EdgeSettings(), {"rcf": output}).of_pictures(IMAGE[None])[0]
    far = cv2.dilate(OUTLINE, np.ones((17, 17))) == 0
    assert edges[OUTLINE > 0].mean() > 0.7 > 0.3 > edges[far].mean()
    assert "non-commercial" in record(output)["licence"]


def test_a_folder_without_the_images_is_named(bsds):
    with pytest.raises(UserError, match=r"images.test: no BSDS500 images"):
        next(photographs(bsds, "test"))


def test_the_loss_balances_classes_and_ignores_disputed_pixels():
    votes = torch.tensor([1, 0.2, 0, 0, 0]).view(1, 1, 1, 5)
    logits = torch.tensor([math.log(3), 99, 0, 0, 0]).expand(1, 6, 1, 5)
    each_output = -math.log(3 / 4) - 1.1 * math.log(1 / 2)
    assert rcf.edge_loss(logits, votes).item() == pytest.approx(2 * each_output * 3 / 4)


def test_the_benchmark_counts_as_brute_force_does():
    random = np.random.default_rng(0)
    edges = (random.integers(256, size=(321, 481)) * (random.random((321, 481)) < 0.01)).astype(np.uint8)
    boundaries = random.random((2, 321, 481)) < 0.003
    for threshold in (1, 130, 255):
        distances = cdist(np.argwhere(edges >= threshold), np.argwhere(boundaries)[:, 1:])
        close = distances <= 0.0075 * math.hypot(321, 481)
        expected = [close.any(1).sum(), close.shape[0], close.any(0).sum(), close.shape[1]]
        assert list(counts(edges, boundaries)[:, threshold - 1]) == expected


def test_thinning_finds_the_middle_of_a_blurred_line():
    crests = thin(cv2.GaussianBlur(OUTLINE.astype(np.float32), (0, 0), 2)) > 10
    radii = np.hypot(*(np.argwhere(crests) - (100, 90)).T)
    assert np.mean(np.abs(radii - 40) <= 1) > 0.95
    assert crests.sum() > 0.9 * OUTLINE.sum()
