from itertools import product

import numpy as np
import pytest
import torch

from uvos import weights
from uvos.errors import UserError
from uvos.tmnet.affinities import as_batch, load_network
from uvos.tmnet.attention import TemporalMotionAttention
from uvos.tmnet.inputs import prepare
from uvos.tmnet.loss import FLAT_WEIGHT, affinity_loss, geometry_weights, identity_loss, true_affinities
from uvos.tmnet.network import TMNet
from uvos.tmnet.stages import FLOWS, NetworkSettings


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def random_inputs(grid=None, edges=True):
    random = np.random.default_rng(0)
    flows = list(random.normal(size=(FLOWS, 20, 30, 2)).astype(np.float32))
    return prepare(
        random.integers(256, size=(40, 60, 3), dtype=np.uint8),
        random.integers(-50, 50, (*grid, 768), np.int8) if grid else None,
        flows,
        flows,
        random.integers(256, size=(2, 20, 30), dtype=np.uint8) if edges else None,
    )


@pytest.mark.parametrize("aggregation", ["mean", "max", "min", "median"])
def test_attention_table_follows_equations_5_to_7(aggregation):
    torch.manual_seed(0)
    block = TemporalMotionAttention(appearance=5, motion=4, positions=64, aggregation=aggregation).double()
    for parameter in block.parameters():
        parameter.requires_grad_(False).normal_(0, 0.5)
    looks, moves = torch.randn(6, 5).double(), torch.randn(FLOWS, 6, 4).double()
    known = {name: value.numpy() for name, value in block.state_dict().items()}

    def attentive(features, stream):
        features = features.numpy()
        return 6 * softmax(features @ known[f"weigh_{stream}.importance.weight"][0])[:, None] * features

    keys = [known["q.weight"] @ each + known["q.bias"] for each in attentive(looks, "appearance")]
    keys = [key / np.linalg.norm(key) for key in keys]
    tables = np.zeros((FLOWS, 6, 6))
    for flow, row in product(range(FLOWS), range(6)):
        query = keys[row] + known["p"][flow].T @ attentive(moves[flow], "motion")[row]
        tables[flow, row] = softmax([known["sharpness"] * query @ key for key in keys])
    np.testing.assert_allclose(block.table(looks[None], moves[None])[0], getattr(np, aggregation)(tables, 0))


def test_attention_tables_stay_small_at_fine_strides(monkeypatch):
    block = TemporalMotionAttention(appearance=4, motion=4, positions=256, aggregation="mean")
    sizes = []
    monkeypatch.setattr(block, "aggregate", lambda tables: sizes.append(tables.shape[-1]) or tables[:, 0])
    assert block(torch.randn(1, 4, 96, 128), torch.randn(FLOWS, 4, 96, 128)).shape == (1, 4, 96, 128)
    assert sizes[0] < 300


def test_affinity_loss_follows_equations_9_to_13():
    random = np.random.default_rng(1)
    labels, predicted = random.integers(3, size=(5, 6)), random.random((2, 5, 6))
    geometry = random.random((5, 6))
    errors, totals = np.zeros(2), np.zeros(2)
    for (axis, (down, right)), y, x in product(enumerate([(0, 1), (1, 0)]), range(5), range(6)):
        same = int(labels[y, x] == labels[min(y + down, 4), min(x + right, 5)])
        weight = geometry[y, x] if same else 1
        errors[same] += weight * (same - predicted[axis, y, x]) ** 2
        totals[same] += weight
    truth = true_affinities(torch.tensor(labels)[None])
    loss = affinity_loss(torch.tensor(predicted)[None], truth, torch.tensor(geometry)[None, None])
    assert loss.item() == pytest.approx((errors / totals).sum())


def test_geometry_weights_peak_at_an_image_edge():
    image = torch.zeros(1, 4, 6, 3, dtype=torch.uint8)
    image[:, :, 3:] = 200
    row = geometry_weights(image, (4, 6))[0, 0, 1] - FLAT_WEIGHT
    assert row.tolist() == pytest.approx([0, 0, 1, 0, 0, 0], abs=1e-6)


def test_losses_are_finite_on_a_blank_frame_without_objects():
    labels, image = torch.zeros(1, 8, 8, dtype=torch.uint8), torch.zeros(1, 8, 8, 3, dtype=torch.uint8)
    predicted = torch.full((1, 2, 8, 8), 0.5)
    assert affinity_loss(
        predicted, true_affinities(labels), geometry_weights(image, (8, 8))
    ) == pytest.approx(0.25)
    assert identity_loss(torch.ones(1, 2, 2, 5), labels) == 0


def test_identity_loss_is_least_for_the_true_vectors_centres_and_radii():
    labels = torch.tensor([1, 1, 0, 0, 0, 0, 2, 2], dtype=torch.uint8).expand(1, 2, 8)
    radius = 1 + 0.5**0.5
    true = torch.tensor([[0, 0, 0, 0, 1], [1, 0, 0.5, 0.5, radius], [0, 1, 6.5, 0.5, radius]])[labels.long()]
    assert identity_loss(true, labels) < 0.01
    for channel in range(5):
        wrong = true.clone()
        wrong[..., channel] = 3 if channel > 1 else 0
        assert identity_loss(wrong, labels) > 0.03


@pytest.mark.parametrize("grid", [(2, 2), (5, 7)])
@pytest.mark.parametrize(("attention", "refinement"), [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("heads", [True, False])
def test_every_variant_fits_any_grid_and_uses_all_its_parameters(grid, attention, refinement, heads):
    network = TMNet(NetworkSettings(attention=attention, refinement=refinement, heads=heads))
    prediction = network(as_batch([random_inputs(grid, refinement)] * 2))
    assert prediction.affinities.shape == (2, 2, 8 * grid[0], 8 * grid[1])
    sum(part.sum() for part in prediction if part is not None).backward()
    assert [name for name, value in network.named_parameters() if value.grad is None] == []


def test_resnet_form_works_at_the_papers_size():
    inputs = random_inputs()
    assert inputs.image.shape == (384, 512, 3)
    with torch.device("meta"):  # Shapes are checked without the arithmetic.
        network = TMNet(NetworkSettings(backbone="resnet"))
    prediction = network(inputs._make(part.to("meta") for part in as_batch([inputs])))
    assert prediction.foreground.shape == (1, 192, 256)
    assert sum(value.numel() for value in network.parameters()) > 2 * 23e6


def test_weights_of_another_variant_are_refused_by_name(tmp_path):
    settings, path = NetworkSettings(attention=False), tmp_path / "mine.safetensors"
    weights.save(TMNet(settings), path, {"settings": settings.model_dump()})
    load_network(path, NetworkSettings(attention=False, aggregation="max"))
    with pytest.raises(UserError, match=r"mine\.safetensors: trained with tmnet\.network\.attention=False"):
        load_network(path, NetworkSettings())
