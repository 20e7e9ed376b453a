import numpy as np
import pytest
import torch

from tests.cues.seeded import layout_digest, seeded_pictures, seeded_weights
from uvos.cues.rcf import COMPACT, RCF, VGG16

# Both come from the model code of yun-liu/RCF-PyTorch: its names and shapes, and its six logits at three
# pixels, given the seeded weights and picture.
OFFICIAL_LAYOUT = "2ea995c794aece55"
ROWS, COLUMNS = [0, 17, 36], [0, 30, 50]
OFFICIAL_LOGITS = [
    [-130.79, -63.76, -57.06],
    [10.69, 235.18, 47.88],
    [-84.99, -432.42, -116.07],
    [-36.88, -243.37, -61.26],
    [0.06, -24.22, 43.29],
    [146.84, 209.01, 71.36],
]


def test_vgg16_gives_the_logits_of_the_official_code():
    network = RCF(VGG16)
    assert layout_digest(network) == OFFICIAL_LAYOUT
    network.load_state_dict(seeded_weights(network))
    with torch.no_grad():
        logits = network(torch.from_numpy(seeded_pictures(1, 37, 51)))
    np.testing.assert_allclose(logits[0, :, ROWS, COLUMNS], OFFICIAL_LOGITS, atol=0.02)


@pytest.mark.parametrize("form", [VGG16, COMPACT], ids=["vgg16", "compact"])
def test_makes_no_tensor_on_another_device(form):
    logits = RCF(form).to("meta")(torch.empty(2, 33, 50, 3, dtype=torch.uint8, device="meta"))
    assert (logits.shape, logits.device.type) == ((2, 6, 33, 50), "meta")
