import numpy as np
import pytest
import torch
from transformers import Dinov2Model

from uvos.cues.features import BLOCKS, Backbone, normalise
from uvos.cues.settings import FeatureSettings
from uvos.demo.scene import Actor, Scene
from uvos.models import DINOV2_SMALL
from uvos.nn.attention import attention


def test_the_backbone_agrees_with_the_reference_implementation():
    image, _ = Scene([Actor("car", 0.5, (0.5, 0.7))], 1, (112, 196)).render(0)
    ours = Backbone(FeatureSettings(patches=8 * 14))([image])[0].astype(np.float32)

    reference = Dinov2Model.from_pretrained(DINOV2_SMALL.fetch())
    with torch.no_grad():
        states = reference(normalise(torch.from_numpy(image)[None]), output_hidden_states=True).hidden_states
        theirs = [reference.layernorm(states[block])[0, 1:] for block in BLOCKS]
    assert ours.shape == (8, 14, 768)
    for stored, expected in zip(torch.from_numpy(ours).flatten(0, 1).chunk(2, 1), theirs, strict=True):
        assert torch.cosine_similarity(stored, expected).mean() > 0.98


def test_attention_in_slices_equals_the_fused_kernel():
    query, key, value = torch.randn(3, 2, 2, 1100, 16, generator=torch.Generator().manual_seed(0))
    sliced = attention(query.bfloat16(), key.bfloat16(), value.bfloat16())
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    assert (sliced - expected).abs().max() < 0.03


@pytest.mark.parametrize("offset", [-200, 200])
def test_attention_survives_logits_whose_exponentials_do_not_fit(offset):
    value = torch.randn(1, 1, 40, 4, generator=torch.Generator().manual_seed(0)).bfloat16()
    query = torch.ones_like(value)
    attended = attention(query, query * offset, value)
    assert (attended - value.mean(2)).abs().max() < 0.01
