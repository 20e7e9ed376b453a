import pytest
import torch
from torch import nn

from uvos.training.muon import Muon


@pytest.mark.parametrize(("shape", "decay"), [((7,), 0), ((2, 40), 0.5)])
def test_vectors_and_thin_matrices_follow_pytorchs_adamw(shape, decay):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimisers = Muon([ours], 0.1, 0.5), torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=decay)
    for _ in range(5):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(24, 40), (40, 24), (16, 8, 3, 3)])
def test_a_matrix_steps_against_the_orthogonal_factor_of_its_gradient(shape):
    torch.manual_seed(0)
    weight = nn.Parameter(torch.zeros(shape))
    weight.grad = 100 * torch.randn(shape)
    Muon([weight], 1).step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    singular_values = -left.T @ weight.flatten(1) @ right.T / (0.2 * max(weight.flatten(1).shape) ** 0.5)
    assert (singular_values - torch.eye(len(singular_values))).abs().max() < 0.35
