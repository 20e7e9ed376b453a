import torch
import torch.nn.functional as F

from uvos.cues.pooling import exchange, patches_of


def test_both_opinions_of_a_pair_are_softmaxes_over_cosines():
    random = torch.Generator().manual_seed(0)
    features = torch.randn(2, 3, 5, 4, generator=random) @ torch.randn(4, 768, generator=random)
    levels = torch.rand(2, 3, 5, generator=random) * 8 - 4
    moving = levels.repeat_interleave(8, 1).repeat_interleave(8, 2)
    units = F.normalize(features[..., 384:].flatten(1, 2), dim=-1)
    for own, opinion in enumerate(exchange(*patches_of(moving, features))):
        cosines = units[own] @ units[1 - own].T
        expected = (30 * cosines).softmax(1) @ levels[1 - own].flatten()
        assert (opinion.levels - expected).abs().max() < 0.2
        assert (opinion.likeness - cosines.amax(1)).abs().max() < 0.01
