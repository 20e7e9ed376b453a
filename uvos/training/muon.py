"""Muon (Jordan et al. 2024), which gets much further than Adam in a few thousand steps.

PyTorch's own takes only matrices; this one takes convolutions too, and uses Adam's rule for the rest.
Parameters are updated in bulk: one by one, launching the kernels would take a GPU longer than the network.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from uvos.nn import devices

_THINNEST = 16
"""Depthwise kernels and output layers, which are thinner than this, do better under Adam."""


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(len(parameter), parameter.shape[1:].numel()) >= _THINNEST


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations bring every singular value close to 1. (B, m, n) to the same."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    wide = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(devices.precision())
    for _ in range(5):
        gram = wide @ wide.mT
        wide = wide.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of Adam's, so one learning rate serves both rules."""

    def __init__(
        self, parameters: Iterable[nn.Parameter] | list[dict], lr: float, weight_decay: float = 0.05
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    alike[parameter.shape if _is_matrix(parameter) else ()].append(parameter)
            for parameters in alike.values():
                if decaying := [parameter for parameter in parameters if parameter.ndim > 1]:
                    torch.foreach.mul_(decaying, 1 - group["lr"] * group["weight_decay"])
                parts = self._direction(parameters).split([each.numel() for each in parameters])
                updates = [part.view(each.shape) for part, each in zip(parts, parameters, strict=True)]
                torch.foreach.add_(parameters, updates, alpha=-group["lr"])

    def _direction(self, parameters: list[Tensor]) -> Tensor:
        """For matrices of one shape, or for all the rest, laid end to end. The first holds their state."""
        first = parameters[0]
        gradient = torch.cat([each.grad.flatten() for each in parameters])  # type: ignore[union-attr]
        state = self.state[first]
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["step"] += 1
        mean = state["mean"].lerp_(gradient, 0.1)
        if _is_matrix(first):
            ahead = gradient.lerp(mean, 0.9).view(len(parameters), len(first), -1)
            return _orthogonalised(ahead).flatten().float() * (0.2 * max(ahead.shape[1:]) ** 0.5)
        square = state["square"].lerp_(gradient.square(), 0.01) / (1 - 0.99 ** state["step"])
        return mean / (1 - 0.9 ** state["step"]) / (square.sqrt() + 1e-8)
