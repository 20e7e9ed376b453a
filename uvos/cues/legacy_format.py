"""PyTorch's file format before version 1.6, in which the official checkpoints came.

PyTorch now reads it only by running whatever the file holds. It is five pickles (three of header, the
content, and the order of its storages), and then each storage's length and bytes.
"""

import pickle
from collections import OrderedDict
from io import BufferedIOBase
from typing import Any

import torch
from torch import Tensor

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load(file: BufferedIOBase) -> Any:
    """What ``torch.save`` was given, on the CPU. Only plain values and tensors can come of it."""
    storages: dict[str, Tensor] = {}
    if _TensorsOnly(file, storages).load() != _MAGIC_NUMBER:
        raise ValueError("it does not start as one")
    _version, _system, content, order = (_TensorsOnly(file, storages).load() for _ in range(4))
    if sorted(order) != sorted(storages):
        raise ValueError("its list of storages is wrong")
    for storage in map(storages.__getitem__, order):
        length = int.from_bytes(file.read(8), "little")
        if length != len(storage) or file.readinto(storage.view(torch.uint8).numpy().data) != storage.nbytes:
            raise EOFError("a tensor is cut short")
    return content


class _TensorsOnly(pickle.Unpickler):
    def __init__(self, file: BufferedIOBase, storages: dict[str, Tensor]) -> None:
        super().__init__(file, encoding="utf-8")  # For the strings of Python 2.
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch" | "torch.cuda", _ if name in _STORAGES:
                return _STORAGES[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda flat, offset, shape, strides, *_: flat[offset:].as_strided(shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, pid: Any) -> Tensor:
        """A storage, to be filled later, or the part of one that a view of it begins at."""
        _, dtype, key, _device, length, view = pid
        if key not in self.storages:
            self.storages[key] = torch.empty(length, dtype=dtype)
        return self.storages[key][view[1] if view else 0 :]
