from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.clips import WEIGHTS, cues, labels_of
from uvos.cues.patches import FEATURE_STEP
from uvos.demo.scene import Actor, Scene, line
from uvos.errors import UserError
from uvos.fusion.stages import FusionSettings, MemorySettings, stages
from uvos.io.frames import resize
from uvos.scoring.matching import score_objects

PATH = np.array(line((0.3, 0.7), (0.45, 0.7), 9))


@pytest.fixture(scope="module", autouse=True)
def all_is_one_object(tmp_path_factory):
    """The shipped affinity parts this ball from the car by itself."""
    path = tmp_path_factory.mktemp("affinity") / "affinity.safetensors"
    stored = {name: 0 * value for name, value in load_file(WEIGHTS["affinity"]).items()}
    save_file(stored | {"2.bias": np.float32([9])}, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(WEIGHTS, "affinity", path)
        yield


@pytest.fixture(scope="module")
def ride(tmp_path_factory):
    """A ball rides on a car. A layer fitted to the first frame takes the ball for the person."""
    actors = [
        Actor("ball", 0.12, (PATH - (0, 0.13)).tolist(), label=2),
        Actor("car", 0.3, PATH.tolist(), label=1),
    ]
    (frames, truth), done = Scene(actors, len(PATH), (270, 480)).clip(), {}
    together = labels_of(method(WEIGHTS["riders"], riders=False), frames, done)
    features = done["features"].get("features", 0) * FEATURE_STEP
    shares = np.stack([resize((truth[0] == id).astype(float), features.shape).ravel() for id in (0, 2, 1)], 1)
    rows = features.reshape(len(shares), -1)
    weight = 10 * (rows.T @ np.linalg.solve(rows @ rows.T + 50 * np.eye(len(rows)), shares)).T
    layer = tmp_path_factory.mktemp("riders") / "riders.safetensors"
    save_file({"weight": weight.astype(np.float32, order="C"), "bias": np.zeros(3, np.float32)}, layer)
    return (
        frames,
        np.array(truth),
        {name: done[name] for name in ("frames", "flow", "features", "motion")},
        layer,
        together,
    )


def method(layer, quality="fast", **memory):
    settings = FusionSettings(key_interval=1, memory=MemorySettings(**memory))
    return stages(cues(patches=400), settings, WEIGHTS | {"riders": layer}, quality)


@pytest.mark.parametrize("chunk", [None, 4])
def test_a_rider_gets_an_id_of_its_own_within_the_same_outline(ride, chunk):
    frames, truth, done, layer, together = ride
    labels = np.array(labels_of(method(layer), frames, dict(done), chunk))
    assert np.max(together) == 1
    assert np.array_equal(labels > 0, np.array(together) > 0)
    for id in (1, 2):
        assert ((labels == id) & (truth == id)).sum() / ((labels == id) | (truth == id)).sum() > 0.7


def test_sam_draws_the_line_between_them_and_flow_carries_it(ride):
    frames, truth, done, layer, _ = ride
    stage = method(layer, "balanced")
    outlines = stage.needs[-1]
    outlines = replace(outlines, settings=outlines.settings.model_copy(update={"key_interval": 4}), overlap=3)
    sharp, rough = (
        score_objects(zip(truth, labels_of(each, frames, dict(done)), strict=True)).j.mean(1)
        for each in (outlines, method(layer))
    )
    assert (sharp > rough).all() and sharp.min() > 0.9


def test_other_weights_are_refused_by_name(ride):
    frames, _, done, *_ = ride
    with pytest.raises(UserError, match=r"fusion\.safetensors: not the weights of a linear layer"):
        labels_of(method(WEIGHTS["fusion"]), frames, dict(done))
