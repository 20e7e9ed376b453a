"""How networks' inputs and outputs are stored. It needs no PyTorch."""

import numpy as np


def quantised(values: np.ndarray, step: float) -> np.ndarray:
    """As int8, in units of ``step``."""
    return np.rint(values / step).clip(-127, 127).astype(np.int8)
