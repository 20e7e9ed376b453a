"""The time and memory that training takes, for the weights' record."""

import time
from collections.abc import Mapping
from typing import Any

import torch

from uvos import machine
from uvos.nn import devices


class CostMeter:
    """Counts from its creation, so reading the data is included."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._earlier: Mapping[str, Any] = {}

    def resume(self, earlier: Mapping[str, Any]) -> None:
        """Carry on from a checkpoint's reading."""
        self._earlier = earlier

    def read(self) -> dict[str, Any]:
        """Wall time, and this process's peaks. Workers are forked and share most of its memory."""
        device = devices.device()
        name, peaks = "cpu", {"peak_memory_gb": machine.peak_bytes()}
        if device.type == "cuda":
            name = torch.cuda.get_device_name(device)
            peaks["peak_gpu_memory_gb"] = torch.cuda.max_memory_reserved(device)
        return {
            "device": name,
            "threads": torch.get_num_threads(),
            "seconds": round(self._earlier.get("seconds", 0) + time.monotonic() - self._started, 1),
            **{key: max(round(size / 1e9, 2), self._earlier.get(key, 0)) for key, size in peaks.items()},
        }
