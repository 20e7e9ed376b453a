"""Other people's checkpoints, which uvos may not ship: where to get them, and how to read them safely."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from uvos.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Checkpoint:
    file: str
    home: str
    licence: str


OFFICIAL = {
    "flownet2": Checkpoint(
        "FlowNet2_checkpoint.pth.tar",
        "https://github.com/NVIDIA/flownet2-pytorch",
        "for research only; commercial use needs the authors' consent",
    ),
    "rcf_vgg16": Checkpoint(
        "bsds500_pascal_model.pth",
        "https://github.com/yun-liu/RCF-PyTorch",
        "CC BY-NC-SA 4.0, so not for commercial use",
    ),
}


def locate(name: str, source: str | Path | None, downloads: Path) -> Path:
    """The file that the setting ``weights.<name>`` stands for. A URL is fetched into ``downloads``, once."""
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        from uvos.io.download import download

        target = downloads / f"{name}-{hashlib.sha256(source.encode()).hexdigest()[:12]}.pth"
        return target if target.is_file() else download(source, target)
    if source and Path(source).is_file():
        return Path(source)
    official = OFFICIAL[name]
    fault = f"{source}: no such file" if source else f"weights.{name} is not set"
    raise UserError(
        f"{fault}. Get {official.file} from {official.home} (licence: {official.licence}) "
        f"and set weights.{name} to its path or URL"
    )


def read(path: Path) -> dict[str, Tensor]:
    """The tensors of a checkpoint: bare or under ``state_dict``, with or without ``module.`` prefixes.

    Nothing in the file is run. Both of PyTorch's formats are read, the zip and the one before version 1.6.
    """
    import torch

    from uvos.cues import legacy_format

    try:
        with path.open("rb") as file:
            zipped = file.peek().startswith(b"PK")
            stored = torch.load(file, "cpu", weights_only=True) if zipped else legacy_format.load(file)
    except pickle.UnpicklingError as error:
        raise UserError(f"{path}: not loaded, as it is damaged or holds more than plain tensors") from error
    except Exception as error:  # What a broken file raises depends on the byte at which it breaks.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(f"{path}: not a complete PyTorch checkpoint ({cause})") from error
    if isinstance(stored, Mapping):
        stored = stored.get("state_dict", stored)
    if not isinstance(stored, Mapping):
        raise UserError(f"{path}: holds a {type(stored).__name__}, not named tensors")
    return {str(name).removeprefix("module."): value for name, value in stored.items()}


def load[Network: nn.Module](network: Network, path: Path) -> Network:
    """Fill ``network`` from the checkpoint and ready it for inference on the chosen device."""
    from uvos.nn.devices import device

    try:
        network.load_state_dict(read(path), assign=True)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path}: not weights for {type(network).__name__} ({cause})") from error
    return network.to(device()).float().eval()
