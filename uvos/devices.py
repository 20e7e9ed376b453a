"""Where networks run and in what precision. No other module names a device."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from uvos.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
GPU_FRAMES = 16
"""How many frames a job has on a GPU at once."""


@cache
def device() -> torch.device:
    """The device named by ``UVOS_DEVICE`` (``auto``, ``cpu``, ``cuda`` or ``cuda:N``)."""
    # cuDNN's attention builds a plan for each shape and thread, which a short job never earns back.
    torch.backends.cuda.enable_cudnn_sdp(False)
    name = os.environ.get("UVOS_DEVICE", "auto")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(name)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise UserError(
            f"device {name} was asked for, but PyTorch sees {torch.cuda.device_count()} GPUs here"
        )
    logging.getLogger(__name__).info("device: %s", chosen)
    return chosen


@cache
def precision() -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision() -> AbstractContextManager[object]:
    return torch.autocast(device().type, torch.bfloat16, enabled=precision() == torch.bfloat16)


def full_precision() -> AbstractContextManager[object]:
    return torch.autocast("cuda" if device().type == "cuda" else "cpu", enabled=False)


@contextmanager
def inference() -> Iterator[None]:
    with torch.no_grad(), mixed_precision():
        yield


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(device())


def array(values: Tensor) -> np.ndarray:
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()


def batched(
    compute: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Map ``compute`` over batches of ``items``, in order.

    A CPU takes one item at a time, in the caller's thread: larger batches only spill its caches. On a GPU,
    ``compute`` runs in two other threads and may be repeated, so it must keep no state between batches.
    """
    if device().type == "cpu":
        return (pair for item in items for pair in zip([item], compute([item]), strict=True))
    return _overlapped(compute, iter(items), GPU_FRAMES)


def _overlapped(
    compute: Callable[[list[Item]], Iterable[Result]], items: Iterator[Item], room: int
) -> Iterator[tuple[Item, Result]]:
    """Two batches share ``room``: one is read while the other has the GPU and the caller writes a third.

    Whenever memory runs out, the unfinished items start over in half the room.
    """

    def attempt(batch: list[Item]) -> list[Result] | None:
        try:
            return list(compute(batch))
        except torch.OutOfMemoryError:
            return None

    abreast = min(2, room)
    with ThreadPoolExecutor(abreast) as pool:
        batches = iter(lambda: list(islice(items, room // abreast)), [])
        starting = ((batch, pool.submit(attempt, batch)) for batch in batches)
        running = deque(islice(starting, abreast))
        while running and (results := running[0][1].result()) is not None:
            batch, _ = running.popleft()
            running.extend(islice(starting, 1))
            yield from zip(batch, results, strict=True)
    if unfinished := [item for batch, _ in running for item in batch]:
        if room == 1:
            raise UserError(f"{device()} has too little free memory for a single frame")
        running.clear()  # The other batch's results may be on the GPU.
        yield from _overlapped(compute, chain(unfinished, items), room // 2)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention over (batch, heads, tokens, channels).

    On a CPU, PyTorch's fused kernel gains nothing from bfloat16. Plain products over tables small enough
    to stay in cache are 2.5 times as fast.
    """
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)
    queries, keys, values = (part.flatten(0, 1) for part in (query * query.shape[-1] ** -0.5, key, value))
    table = 2**20
    heads = max(1, table // (queries.shape[1] * keys.shape[1]))
    rows = max(1, table // keys.shape[1])
    attended = [
        torch.cat([(part @ k.mT).softmax(-1) @ v for part in q.split(rows, 1)], 1)
        for q, k, v in zip(queries.split(heads), keys.split(heads), values.split(heads), strict=True)
    ]
    return torch.cat(attended).unflatten(0, query.shape[:2])
