"""What is known of the device before PyTorch is imported, which takes seconds."""

import os
import shutil


def asked_device() -> str:
    return os.environ.get("UVOS_DEVICE", "auto")


def may_use_cuda(device: str) -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    return device != "cpu" and not hidden and bool(shutil.which("nvidia-smi"))
