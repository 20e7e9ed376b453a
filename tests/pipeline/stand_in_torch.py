"""Enough of PyTorch to try GPUs that are not there. ``install`` puts it first on the path, as ``torch``.

``STAND_IN_GPUS`` is JSON: null for a build without CUDA, a driver's complaint, or the cards in CUDA's
order, each as [UUID, free mebibytes, whether PyTorch has kernels for it].
"""

import json
import os
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

__version__ = "0"
Tensor = object


def install(folder: Path, gpus):
    """The environment of a machine with these GPUs. Its nvidia-smi lists them in the opposite order."""
    folder.mkdir(exist_ok=True)
    shutil.copy(__file__, folder / "torch.py")
    cards = gpus if isinstance(gpus, list) else [["a", 7000, True]]
    rows = [f"echo {index}, GPU-{uuid}, {free}" for index, (uuid, free, _) in enumerate(reversed(cards))]
    (folder / "nvidia-smi").write_text("\n".join(["#!/bin/sh", *rows]))
    (folder / "nvidia-smi").chmod(0o755)
    return {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "PYTHONPATH": str(folder),
        "TMPDIR": str(folder),
        "STAND_IN_GPUS": json.dumps(gpus),
    }


def _gpus():
    return json.loads(os.environ["STAND_IN_GPUS"])


def _cards():
    cards = _gpus() if isinstance(_gpus(), list) else []
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return cards
    names = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    return [card for name in names for i, card in enumerate(cards) if name in (str(i), f"GPU-{card[0]}")]


def _is_available():
    if isinstance(_gpus(), str):
        warnings.warn(_gpus(), stacklevel=1)
    return bool(_cards())


def ones(count, device):
    if not _cards()[int(device.removeprefix("cuda:"))][2]:
        raise RuntimeError("CUDA error: no kernel image is available\nAnd some advice.")
    return SimpleNamespace(sum=lambda: SimpleNamespace(item=lambda: count))


def device(name):
    """Nothing can be computed on these cards."""
    return SimpleNamespace(type="cpu")


backends = SimpleNamespace(
    cuda=SimpleNamespace(is_built=lambda: _gpus() is not None, enable_cudnn_sdp=lambda _: None),
    mps=SimpleNamespace(is_available=lambda: False),
)
cuda = SimpleNamespace(
    is_available=_is_available,
    device_count=lambda: len(_cards()),
    get_device_properties=lambda index: SimpleNamespace(uuid=_cards()[index][0]),
    mem_get_info=lambda index: (_cards()[index][1] * 2**20, 2**40),
)
