"""Really running out of memory, under a cap on PyTorch's share of the card."""

import numpy as np
import pytest
import torch

from tests.cues.seeded import seeded_pictures
from uvos.cues.features import Backbone
from uvos.cues.settings import FeatureSettings
from uvos.errors import UserError
from uvos.nn import devices
from uvos.nn.room import GPU_FRAMES

PICTURES = list(seeded_pictures(GPU_FRAMES, 90, 160))
WORKSPACES = 200 * 10**6
"""Each thread's cuBLAS and cuDNN take some of their own."""


@pytest.fixture
def backbone():
    """At so many patches, a frame outweighs whatever else is on the card."""
    torch.cuda.empty_cache()  # Or its weights could pin a large block that an earlier test left.
    return Backbone(FeatureSettings.model_construct(patches=12_000))


@pytest.fixture
def leave_free():
    def cap(free):
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + free) / total)

    yield cap
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_card_without_room_for_one_frame_is_an_error(backbone, leave_free):
    leave_free(0)
    with pytest.raises(UserError, match="too little free memory"):
        list(devices.batched(backbone, PICTURES))


def test_batches_are_halved_until_they_fit_and_give_the_same_features(backbone, leave_free):
    expected = np.concatenate([backbone([picture]) for picture in PICTURES])
    torch.cuda.reset_peak_memory_stats()
    backbone(PICTURES[:1])
    one_frame = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    leave_free(3 * one_frame + WORKSPACES)
    sizes = []

    def compute(pictures):
        sizes.append(len(pictures))
        return backbone(pictures)

    found = np.stack([features for _, features in devices.batched(compute, PICTURES)])
    errors = [np.abs(one.astype(np.int16) - other).mean() for one, other in zip(found, expected, strict=True)]
    print(f"{one_frame // 10**6} MB a frame, batches of {sizes}, features differ by {max(errors):.2f} steps")
    assert sizes[0] == GPU_FRAMES // 2 and GPU_FRAMES // 4 in sizes
    assert max(errors) < 0.1 * np.abs(expected).mean()
