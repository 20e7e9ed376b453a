"""The stages on PyTorch's ``meta`` device, which stands in for a GPU.

It refuses a tensor that was left on the CPU, and any look at a value but through ``devices.array``.
"""

from collections import Counter

import numpy as np
import pytest
import torch

from tests.clips import WEIGHTS, cues, run_stages
from tests.cues.test_flow import sliding
from uvos.cues import flow
from uvos.fusion.carrying import carry_masks
from uvos.fusion.key_frames import Matcher
from uvos.fusion.stages import FusionSettings, tracker
from uvos.io.memory import Memory
from uvos.nn import devices
from uvos.stage import Job

LENGTH = 9
FRAMES = sliding(range(0, 4 * LENGTH, 4), (64, 96))
CUES = cues(patches=64)
FEATURES, MOTION, _ = tracker(CUES, FusionSettings(), WEIGHTS)


@pytest.fixture(scope="module")
def done():
    stages = {}
    run_stages(FEATURES, FRAMES, stages)
    return stages


@pytest.fixture
def copies(monkeypatch, done):
    """Counts them. All that comes back from the card is ones."""
    counts, tensor = Counter(), devices.tensor

    def array(values):
        assert values.is_meta
        counts.update(["back"])
        return torch.ones_like(values, device="cpu").numpy()

    monkeypatch.setattr(devices, "device", lambda: torch.device("meta"))
    monkeypatch.setattr(devices, "precision", lambda: torch.float32)
    monkeypatch.setattr(devices, "mixed_precision", devices.full_precision)
    monkeypatch.setattr(devices, "tensor", lambda values: counts.update(["there"]) or tensor(values))
    monkeypatch.setattr(devices, "array", array)
    monkeypatch.setattr(flow, "has_gpu", lambda: True)
    return counts


def rerun(stage, done):
    return run_stages(stage, FRAMES, {name: out for name, out in done.items() if name != stage.name})


def test_a_batch_of_flows_takes_one_copy_each_way(done, copies):
    rerun(CUES.flow, done)
    assert copies == {"there": 1, "back": 1}


def test_features_are_carried_and_refreshed_on_the_card(done, copies):
    rerun(FEATURES, done)
    assert copies["back"] == LENGTH + 7  # Each carried frame asks how many patches are unexplained.


def test_the_motion_stage_copies_each_flow_once_and_fetches_only_its_outputs(done, copies):
    out = rerun(MOTION, done)
    assert copies["back"] == sum(field != "view_motion" for field, _ in out)
    assert copies["there"] < 4 * LENGTH  # Two threads may each copy a flow that both need.


def test_masks_are_carried_on_the_card(done, copies):
    labels = np.ones((64, 96), np.uint16)
    matcher = Matcher(Job(range(LENGTH), LENGTH, done, Memory()), (32, 48))
    assert (
        carry_masks(matcher, lambda _: labels[::2, ::2], lambda _: [], 2, {0: labels, 4: labels}).shape
        == labels.shape
    )
    assert copies["back"] == 2
