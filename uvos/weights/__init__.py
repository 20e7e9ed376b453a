"""The small trained networks that ship with uvos. Each file carries its own record in its header."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from uvos.errors import UserError
from uvos.io.atomic import atomic

if TYPE_CHECKING:
    import numpy as np
    from torch import nn


def shipped(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


def record(path: Path) -> dict[str, Any]:
    """What made the weights: ``data``, ``recipe``, ``score``, ``licence`` and the ``cues`` they saw."""
    try:
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {}).get("record", "{}"))
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path}: not a safetensors file of weights ({error})") from error


def load[Network: nn.Module](network: Network, path: Path) -> Network:
    """Fill ``network`` from ``path`` and ready it for inference on the chosen device."""
    from safetensors.torch import load_file

    from uvos.nn.devices import device

    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path}: not weights for {type(network).__name__} ({cause})") from error
    return network.to(device()).eval()


@cache
def linear_layer(path: Path, inputs: int, outputs: int, prefix: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Its (inputs, outputs) weight and its bias. In NumPy, so the trackers need not import PyTorch."""
    try:
        with safe_open(path, "numpy") as file:
            weight, bias = file.get_tensor(f"{prefix}weight"), file.get_tensor(f"{prefix}bias")
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path}: not the weights of a linear layer ({error})") from error
    if weight.shape != (outputs, inputs):
        raise UserError(f"{path}: expected weights of shape {outputs, inputs}, not {weight.shape}")
    return weight.T.astype("float32"), bias


def save(network: nn.Module, path: Path, made_by: dict[str, Any]) -> None:
    """Write ``network`` with its record. Matrices are stored in half precision."""
    from safetensors.torch import save as serialise

    tensors = {
        name: (value.half() if value.ndim > 1 and value.is_floating_point() else value).contiguous().cpu()
        for name, value in network.state_dict().items()
    }
    with atomic(path) as partial:
        partial.write_bytes(serialise(tensors, {"record": json.dumps(made_by)}))
