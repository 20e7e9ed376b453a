from types import SimpleNamespace

import numpy as np
import pytest
import torch

from uvos.training.data.samples.bank import Augmentation
from uvos.training.recipes import fusion


def test_a_varied_batch_keeps_picture_motion_and_labels_together():
    """A bright box travels to the right, towards a dot at its side."""
    labels = torch.zeros(1, 48, 80, dtype=torch.uint8)
    labels[:, 16:32, 24:40], labels[:, 20:28, 44:52] = 1, 2
    motion = torch.zeros(1, 24, 40, 16, dtype=torch.int8)
    motion[:, 8:16, 12:20] = torch.tensor([-40, 0, 40, 9] * 2 + [50, 0, 50, 9] * 2, dtype=torch.int8)
    picture = (250 * (labels > 0))[..., None].repeat(1, 1, 1, 3).byte()
    torch.manual_seed(0)
    augment = Augmentation(torch.zeros(24, dtype=torch.long), (6, 10), (4, 7))

    seen = set()
    for lit, moving, owners in zip(
        augment.picture(picture), augment.motion(motion), augment.crop(labels), strict=True
    ):
        assert torch.equal(lit.amin(2) > 100, owners > 0)
        assert torch.equal(moving[..., 2] > 0, owners[::2, ::2] == 1)
        box, dot = (torch.nonzero(owners == label).float().mean(0) for label in (1, 2))
        before, after = moving[tuple((box / 2).long())][[0, 8]] * (dot - box)[1].sign()
        seen.add((before.item(), after.item(), bool(dot[1] > box[1])))
    assert seen == {(*pair, side) for pair in ((-40, 50), (50, -40)) for side in (True, False)}


def test_the_change_map_is_now_and_then_missing_or_another_samples():
    torch.manual_seed(0)
    own = torch.arange(1, 4001)
    change = Augmentation(own - 1, (1, 1), (1, 1)).change(own.view(-1, 1, 1, 1)).flatten()
    assert (change == 0).float().mean() == pytest.approx(0.1, abs=0.02)
    assert (change == own).float().mean() == pytest.approx(0.88, abs=0.02)


def test_fusion_never_draws_a_held_back_example():
    examples = [
        SimpleNamespace(kind=kind, sequence="bus", filmed=kind == "filmed", held_back=held_back)
        for kind in ("filmed", "generated")
        for held_back in (False, True)
    ]
    probabilities = fusion._probabilities(examples, meeting=np.zeros(4, bool))
    assert (probabilities > 0).tolist() == [True, False, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_contact_is_where_two_objects_are_within_three_cells(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(1, 32, (20, 20), np.uint8) * (random.random((20, 20)) < 0.04)
    padded = np.pad(labels, 3)
    expected = [[len(set(padded[y : y + 7, x : x + 7].flat) - {0}) > 1 for x in range(20)] for y in range(20)]
    assert fusion._contact(labels).tolist() == expected


def test_grouping_rewards_objects_that_lie_apart():
    labels = torch.tensor([[[0, 1, 1, 5, 5]]])
    apart, together = (torch.tensor([[[[9.0, 0, 0, gap, gap]]]]) for gap in (3, 0))
    assert fusion._grouping_loss(apart, labels) < 0.01 < 1 < fusion._grouping_loss(together, labels)
    assert fusion._grouping_loss(apart, labels * 0) == 0
