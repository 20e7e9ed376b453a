"""How networks' inputs and outputs are stored. It needs no PyTorch."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def levels[Values: (np.ndarray, Tensor)](values: Values, step: float) -> Values:
    """In whole units of ``step``, as far as int8 goes."""
    return (values / step).round().clip(-127, 127)


def quantised(values: np.ndarray, step: float) -> np.ndarray:
    return levels(values, step).astype(np.int8)
