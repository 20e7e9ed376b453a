"""The training targets. What the recipes learn is tested with each recipe."""

import cv2
import numpy as np
import pytest
from scipy.io import savemat

from tests.pipeline.checkout import Checkout, write_frames
from uvos.errors import UserError
from uvos.pipeline.training import plan_training
from uvos.settings import parse
from uvos.weights import record, shipped


def test_the_target_trains_a_network_and_says_where_it_is(tmp_path):
    disc = cv2.circle(np.zeros((190, 200), np.uint8), (90, 100), 40, 200, -1)
    drawings = np.array([[{"Segmentation": disc, "Boundaries": cv2.Canny(disc, 50, 99) // 255}]])
    for split in ("train", "val"):
        write_frames(tmp_path / "bsds/data/images" / split, [disc], ".jpg")
        (tmp_path / "bsds/data/groundTruth" / split).mkdir(parents=True)
        savemat(tmp_path / "bsds/data/groundTruth" / split / "00000.mat", {"groundTruth": drawings})

    console = Checkout.copy(tmp_path).run(
        "train", training="{networks: rcf, bsds500: bsds, steps: 2, seed: 7}"
    )
    (trained,) = tmp_path.glob("results/trained/*/rcf.safetensors")
    assert console.splitlines()[-1] == f"weights.rcf: {trained}"
    assert record(trained)["seed"] == 7
    assert len(trained.with_name("loss.csv").read_text().splitlines()) == 1 + 2


def test_a_network_builds_on_the_one_trained_with_it_and_follows_its_data(tmp_path):
    def trainings(networks):
        training = {"networks": networks, "davis2016": tmp_path / "davis"}
        return plan_training(parse({"results": tmp_path / "results", "training": training})).trainings

    write_frames(tmp_path / "davis/JPEGImages", [np.zeros((8, 8), np.uint8)])
    both, alone = trainings("bnn,embeddings"), trainings("bnn")
    assert both["embeddings"].output in both["bnn"].inputs
    assert both["bnn"].weights == {"embeddings": tmp_path / "results" / both["embeddings"].output}
    assert alone["bnn"].weights == {"embeddings": shipped("embeddings")}
    assert alone["bnn"].inputs == both["embeddings"].inputs and alone["bnn"].output != both["bnn"].output

    assert trainings("bnn") == alone
    write_frames(tmp_path / "davis/JPEGImages", [np.ones((8, 8), np.uint8)])
    assert not set(trainings("bnn")["bnn"].inputs) & set(alone["bnn"].inputs)
    with pytest.raises(UserError, match=r"training\.bsds500 is not set"):
        trainings("rcf")
    assert list(trainings("bnn,riders")) == ["bnn"]
    with pytest.raises(UserError, match=r"training\.voc is not set"):
        trainings("riders")
