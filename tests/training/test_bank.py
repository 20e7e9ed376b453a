import numpy as np
import pytest
import torch

from uvos.training import fusion
from uvos.training.bank import LABELS, Batch, varied


def test_a_varied_batch_keeps_picture_motion_and_labels_together():
    """A bright box travels to the right, towards a dot at its side."""
    instances = torch.zeros(16, 308, 546, dtype=torch.uint8)
    instances[:, 126:182, 224:280], instances[:, 140:168, 294:322] = 1, 2
    motion = torch.zeros(16, 88, 156, 16, dtype=torch.int8)
    motion[:, 36:52, 64:80] = torch.tensor([-40, 0, 40, 9] * 2 + [50, 0, 50, 9] * 2, dtype=torch.int8)
    picture = (250 * (instances > 0))[..., None].repeat(1, 1, 1, 3).byte()
    torch.manual_seed(0)
    batch = varied(Batch(picture, motion, instances, torch.zeros(16, LABELS)))

    seen = set()
    for picture, motion, labels in zip(batch.picture, batch.motion, batch.instances, strict=True):
        box, dot = (torch.nonzero(labels == label).float().mean(0) for label in (1, 2))
        assert picture[tuple((box * 14 / 8).long())].mean() > picture[0, 0].mean() + 80
        before, after = motion[tuple((box / 2).long())][[0, 8]] * (dot - box)[1].sign()
        seen.add((round(before.item()), round(after.item()), bool(dot[1] > box[1])))
    assert seen == {(*pair, side) for pair in ((-40, 50), (50, -40)) for side in (True, False)}


@pytest.mark.parametrize("seed", range(3))
def test_contact_is_where_two_objects_are_within_three_cells(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(1, LABELS, (20, 20)) * (random.random((20, 20)) < 0.04)
    padded = np.pad(labels, 3)
    expected = [[len(set(padded[y : y + 7, x : x + 7].flat) - {0}) > 1 for x in range(20)] for y in range(20)]
    assert fusion._contact(torch.from_numpy(labels)[None])[0].tolist() == expected


def test_grouping_rewards_objects_that_lie_apart():
    labels = torch.tensor([[[0, 1, 1, 5, 5]]])
    apart, together = (torch.tensor([[[[9.0, 0, 0, gap, gap]]]]) for gap in (3, 0))
    assert fusion._grouping_loss(apart, labels) < 0.01 < 1 < fusion._grouping_loss(together, labels)
    assert fusion._grouping_loss(apart, labels * 0) == 0
