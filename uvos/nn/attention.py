"""Attention, in the form that is fastest on each device."""

import torch
from torch import Tensor


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention over (batch, heads, tokens, channels).

    On a CPU, PyTorch's fused kernel gains nothing from bfloat16. Plain products over tables small enough
    to stay in cache are three times as fast.
    """
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)
    queries, keys, values = (part.flatten(0, 1) for part in (query * query.shape[-1] ** -0.5, key, value))
    table = 2**20
    heads = max(1, table // (queries.shape[1] * keys.shape[1]))
    rows = max(1, table // keys.shape[1])
    attended = [
        _attend(part, k, v).flatten(0, 1)
        for q, k, v in zip(queries.split(heads), keys.split(heads), values.split(heads), strict=True)
        for part in q.split(rows, 1)
    ]
    return torch.cat(attended).unflatten(0, query.shape[:3])


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Half of softmax's time goes on guarding the range of its exponentials, which is seldom needed."""
    weights = (queries @ keys.mT).exp_()
    totals = weights.sum(-1, keepdim=True)
    least, most = totals.aminmax()
    if least > 1e-20 and most < 1e20:
        return weights @ values / totals
    return (queries @ keys.mT).softmax(-1) @ values
