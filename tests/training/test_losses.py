"""Each loss against a value worked out by hand, or against predictions that are right and wrong by design."""

from math import log

import numpy as np
import pytest
import torch

from uvos.bnn import bilateral
from uvos.fusion.network import Outputs
from uvos.nn import devices
from uvos.nn.losses import boundary_errors, mask_loss
from uvos.tmnet.inputs import Inputs
from uvos.tmnet.loss import segment_loss, true_affinities
from uvos.tmnet.network import Decoder, Prediction
from uvos.training.recipes import bnn, embeddings, fusion, lines, outlines, tmnet


def sure(mask):
    """Logits."""
    return 40 * mask.float() - 20


def test_the_mask_loss_is_cross_entropy_plus_soft_jaccard():
    logits, truth = torch.tensor([[[0.8, 0.4]]]).logit(), torch.tensor([[[1.0, 0]]])
    expected = -3 * (log(0.8) + log(0.6)) / 2 + 1 - 0.8 / 1.4
    assert mask_loss(logits, truth).item() == pytest.approx(expected, abs=1e-3)


def test_boundary_errors_count_only_where_the_truth_differs_from_its_surroundings():
    truth, local_mean = torch.tensor([1.0, 1, 0, 0]), torch.tensor([1, 0.75, 0.5, 0])
    errors, _ = boundary_errors(torch.full((4,), 0.8).logit(), truth, local_mean)
    assert errors.tolist() == pytest.approx([0, -0.25 * log(0.8), -0.5 * log(0.2), 0])


def test_the_outliner_pays_more_for_a_mistake_on_the_outline_than_for_one_inside():
    truth = torch.zeros(1, 64, 64)
    truth[..., 32:] = 1
    on_outline, inside = sure(truth), sure(truth)
    on_outline[..., 32] = inside[..., 60] = -3
    right, near, far = (outlines._outline_loss(each, truth) for each in (sure(truth), on_outline, inside))
    assert abs(right) < 1e-4 and 0.1 < far < near - 0.01


def test_the_line_loss_leaves_out_the_pixels_that_do_not_count():
    target = torch.tensor([1, 0, -1]).expand(2, 100, 3)
    logits = torch.tensor([0.8, 0.4, 0.99]).logit().expand(2, 100, 3)
    expected = -20 * (log(0.8) + log(0.6)) / 3 + 1 - (160 + 100) / (280 + 100)
    assert lines._loss(logits, target).item() == pytest.approx(expected)


class TestFusion:
    """A mover beside an object that stands still."""

    objects = torch.tensor([0, 1, 2, 0]).repeat_interleave(4).expand(1, 8, 16)
    moving, contact = objects == 1, ((torch.arange(16) - 7.5).abs() < 3).expand(1, 8, 16)
    right = Outputs(sure(moving), sure(objects > 0), sure(contact), 4.0 * objects[:, None, ::4, ::4])

    def loss(self, outputs, small=False):
        small = self.moving & small
        return fusion._loss(outputs, self.objects, self.moving, self.contact, small, torch.tensor([True]))

    @pytest.mark.parametrize("head", Outputs._fields)
    def test_a_head_that_knows_nothing_costs_more_than_the_truth(self, head):
        blank = self.right._replace(**{head: 0 * getattr(self.right, head)})
        assert 0 <= self.loss(self.right) < 0.01 < 0.3 < self.loss(blank)

    def test_missing_a_small_mover_costs_extra(self):
        missed = self.right._replace(moving=torch.full((1, 8, 16), -2.0))
        assert self.loss(missed, small=True) > 2 * self.loss(missed)


class TestTmnet:
    """Two movers of 2 x 2 cells."""

    labels = torch.tensor([1, 1, 0, 0, 0, 0, 2, 2]).expand(1, 2, 8)
    radius = 1 + 0.5**0.5
    identities = torch.tensor([[0, 0, 0, 0, 1], [1, 0, 0.5, 0.5, radius], [0, 1, 6.5, 0.5, radius]])
    right = Prediction(sure(true_affinities(labels)), None, sure(labels > 0), identities[labels])

    def loss(self, prediction, trust=1.0):
        inputs = Inputs(torch.zeros(1, 2, 8, 3), None, None, None)
        return tmnet.batch_loss(lambda _: prediction, inputs, self.labels, torch.tensor([trust]))

    @pytest.mark.parametrize("head", ["affinities", "foreground", "identity"])
    def test_a_head_that_knows_nothing_costs_more_than_the_truth(self, head):
        blank = self.right._replace(**{head: torch.ones_like(getattr(self.right, head))})
        assert 0 <= self.loss(self.right) < 0.01 < 0.3 < self.loss(blank)

    def test_a_label_that_may_cover_several_objects_may_be_split(self):
        split = self.right._replace(affinities=self.right.affinities.clone())
        split.affinities[:, 0, :, 0] = -20
        assert self.loss(split, trust=0.0) < 1e-4 < 0.1 < self.loss(split)


def test_the_segment_loss_wants_each_segment_to_have_an_embedding_of_its_own():
    labels = torch.tensor([0, 1, 2, 0]).repeat_interleave(32).expand(1, 16, 128)

    def loss(directions, trust=1.0):
        embedding = torch.eye(3)[torch.tensor(directions)[labels[:, ::2, ::2]]].movedim(-1, 1)
        return segment_loss(Decoder([1] * 4, heads=False), embedding, labels, torch.tensor([trust])).item()

    assert 0 < loss([0, 1, 2]) + 1 < loss([0, 1, 1]) < loss([0, 0, 0])
    assert loss([0, 1, 1], trust=0.0) == pytest.approx(loss([0, 1, 2], trust=0.0))


def test_descending_the_embedding_loss_finds_the_objects_and_tells_them_apart():
    torch.manual_seed(0)
    random, instances = np.random.default_rng(0), devices.tensor(np.arange(12)[None] // 4)
    output = (0.1 * torch.randn(1, 12, 5)).to(devices.device()).requires_grad_()
    optimiser = torch.optim.Adam([output], 0.1)
    for _ in range(50):
        optimiser.zero_grad()
        embeddings.loss_on_cells(output, instances, (instances > 0).float(), random).backward()
        optimiser.step()
    vectors, logits = embeddings.split_output(output)
    assert torch.equal(logits > 0, instances > 0)
    assert torch.equal(torch.cdist(vectors, vectors)[0] < 1, instances == instances.T)


def test_the_bilateral_loss_wants_what_moves_unlike_the_stuff_to_be_foreground():
    motion = np.zeros((18, 18, 2), np.float32)
    motion[6:12, 6:12] = 5
    apart = motion[..., 0].ravel() > 0
    vertices, votes = bilateral.vertices(motion, 3).ravel(), (~apart).astype(np.float32)
    filters = {axis: devices.tensor(taps) for axis, taps in bilateral.initial_filters().items()}
    right, wrong = (
        bnn.frame_loss(filters, bnn.Frame(vertices, votes, moving, 1 - votes)) for moving in (apart, ~apart)
    )
    assert 0 < right < 0.2 and wrong > 3
