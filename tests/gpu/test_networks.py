"""Single networks on the GPU against the CPU, through the calls that the stages make."""

import numpy as np
import pytest
import torch

from tests.cues.seeded import seeded_pictures, seeded_weights
from tests.cues.test_batched import moved
from uvos.bnn import bilateral
from uvos.cues import flownet2
from uvos.cues.batched.dis import both_ways
from uvos.cues.rcf import COMPACT, RCF, VGG16
from uvos.nn import devices
from uvos.weights import shipped


def difference(use_device, compute):
    """The norm of the GPU's error, as a share of the norm of the CPU's answer."""
    on_gpu = np.asarray(compute())
    use_device("cpu")
    on_cpu = np.asarray(compute())
    share = np.linalg.norm(on_gpu - on_cpu) / np.linalg.norm(on_cpu)
    print(f"relative error against the CPU {share:.2g}")
    return share


def test_dis(use_device):
    pair, _ = moved((4, 2))
    assert difference(use_device, lambda: both_ways([pair])) < 0.03


def test_flownet2(use_device):
    with torch.device("meta"):
        network = flownet2.FlowNet2()
    network.load_state_dict(seeded_weights(network), assign=True)
    pairs = seeded_pictures(2, 2, 64, 128)
    assert difference(use_device, lambda: flownet2.estimate(network.to(devices.device()), pairs)) < 0.05


@pytest.mark.parametrize("form", [VGG16, COMPACT], ids=["vgg16", "compact"])
def test_rcf(use_device, form):
    network = RCF(form)
    network.load_state_dict(seeded_weights(network))

    def logits():
        with devices.inference():
            return devices.array(network.to(devices.device())(devices.tensor(seeded_pictures(3, 37, 51))))

    assert difference(use_device, logits) < 0.03


def test_the_bilateral_filter(use_device):
    random = np.random.default_rng(0)
    vertices = np.stack(
        [bilateral.vertices(motion, 1).ravel() for motion in random.normal(size=(3, 60, 90, 2))]
    )
    votes = random.random(vertices.shape, np.float32)

    def probability():
        filters = bilateral.load_filters(shipped("bnn"))
        return devices.array(
            bilateral.background_probability(*map(devices.tensor, (vertices, votes)), filters)
        )

    assert difference(use_device, probability) < 1e-4
