"""Layers of the pretrained transformers, which are never trained here and so can run in int8."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.nn import devices


class Linear:
    """A frozen linear layer. On an x86 CPU it runs in int8: at twice the speed, where that has VNNI.

    Each token and each row of weights has a scale of its own, so one outlier coarsens no others.
    It calls oneDNN's operators, since PyTorch's public int8 layers cannot do that, and are deprecated.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.bias = bias.detach().to(devices.device(), devices.precision())
        wide = min(weight.shape) > 256  # A narrower layer would spend its gain on quantising.
        self.in_bytes = wide and devices.device().type == "cpu" and devices.cpu_has("avx2")
        if self.in_bytes:
            # Without VNNI, two products are summed in 16 bits, which weights of 8 bits could overflow.
            levels, steps = _row_quantised(
                weight.detach().float(), 126 if devices.cpu_has("avx512_vnni") else 63
            )
            self.weight, self.steps = torch.ops.onednn.qlinear_prepack(levels, None), steps.flatten()
        else:
            self.weight = weight.detach().to(devices.device(), devices.precision())

    def __call__(self, tokens: Tensor) -> Tensor:
        if not self.in_bytes:
            return F.linear(tokens, self.weight, self.bias)
        levels, steps = _row_quantised(tokens.to(devices.precision()).contiguous())
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)  # oneDNN has no fast kernel for signed ones.
        weights = self.weight, self.steps, torch.zeros_like(self.steps, dtype=torch.long)
        product = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, None, 1.0, 0, devices.precision(), "none", [], ""
        )
        return torch.addcmul(self.bias, product, steps, out=product)


def _row_quantised(rows: Tensor, top: int = 126) -> tuple[Tensor, Tensor]:
    """(..., C) as int8 levels and a (..., 1) step. They stop at ``top``, which rounding may pass by one."""
    if rows.dtype == torch.bfloat16:
        # Positive floats sort as their bits do, and the greatest integer is found five times as fast.
        peaks = rows.abs().view(torch.int16).amax(-1, keepdim=True).view(torch.bfloat16)
    else:
        peaks = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    steps = peaks.clamp(min=1e-20) / top
    return (rows / steps).round_().to(torch.int8), steps


def weight_and_bias(weights: Mapping[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def after_norm(weight: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Linear:
    """A linear layer that takes over the gain and shift of the layer norm before it."""
    return Linear(weight * gain, bias + weight @ shift)


def standardised(tokens: Tensor) -> Tensor:
    """What is left of that layer norm."""
    return F.layer_norm(tokens, tokens.shape[-1:], eps=1e-6)
