"""Where networks run and in what precision. No other module names a device."""

import logging
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from uvos.errors import UserError

GPU_FRAMES = 16
"""How many frames a job has on a GPU at once."""

_log = logging.getLogger(__name__)


@cache
def device() -> torch.device:
    """The device named by ``UVOS_DEVICE`` (``auto``, ``cpu``, ``cuda`` or ``cuda:N``)."""
    # cuDNN's attention builds a plan for each shape and thread, which a short job never earns back.
    torch.backends.cuda.enable_cudnn_sdp(False)
    name = os.environ.get("UVOS_DEVICE", "auto")
    chosen = torch.device("cuda" if name == "auto" else name)
    if chosen.type == "cuda" and (fault := fault_of_gpu(chosen.index or 0)):
        if name != "auto":
            raise UserError(f"device {name} was asked for, but {fault}")
        if torch.cuda.device_count():
            _log.warning("uvos: note: the networks run on the CPU, since %s", fault)
        chosen = torch.device("cpu")
    _log.info("device: %s", chosen)
    return chosen


def fault_of_gpu(index: int) -> str | None:
    """Why PyTorch cannot compute on its card ``index``. One that is too old fails only once it is tried."""
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} is a build without CUDA"
    with warnings.catch_warnings(record=True, action="always") as complaints:
        try:
            count = torch.cuda.device_count() if torch.cuda.is_available() else 0
            if index < count:
                torch.ones(1, device=f"cuda:{index}").sum().item()
                return None
            cause = str(complaints[0].message) if complaints else f"it sees {count} GPUs here"
        except RuntimeError as error:
            cause = str(error)
    return f"PyTorch cannot use cuda:{index} ({cause.strip().splitlines()[0]})"


@cache
def precision() -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = _cpu_has("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def _cpu_has(instructions: str) -> bool:
    return torch.cpu.get_capabilities().get(instructions, False)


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


def batched[Item, Result](
    compute: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Map ``compute`` over batches of ``items``, in order.

    A CPU takes one item at a time, in the caller's thread: larger batches only spill its caches. On a GPU,
    ``compute`` runs in two other threads and may be repeated, so it must keep no state between batches.
    """
    if device().type == "cpu":
        return (pair for item in items for pair in zip([item], compute([item]), strict=True))
    return _overlapped(compute, iter(items), GPU_FRAMES)


def _overlapped[Item, Result](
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


class Linear:
    """A frozen linear layer. On an x86 CPU it runs in int8: at twice the speed, where that has VNNI.

    Each token and each row of weights has a scale of its own, so one outlier coarsens no others.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.bias = bias.detach().to(device(), precision())
        wide = min(weight.shape) > 256  # A narrower layer would spend its gain on quantising.
        self.in_bytes = wide and device().type == "cpu" and _cpu_has("avx2")
        if self.in_bytes:
            # Without VNNI, two products are summed in 16 bits, which weights of 8 bits could overflow.
            levels, steps = _quantised(weight.detach().float(), 126 if _cpu_has("avx512_vnni") else 63)
            self.weight, self.steps = torch.ops.onednn.qlinear_prepack(levels, None), steps.flatten()
        else:
            self.weight = weight.detach().to(device(), precision())

    def __call__(self, tokens: Tensor) -> Tensor:
        if not self.in_bytes:
            return torch.nn.functional.linear(tokens, self.weight, self.bias)
        levels, steps = _quantised(tokens.to(precision()).contiguous())
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)  # oneDNN has no fast kernel for signed ones.
        weights = self.weight, self.steps, torch.zeros_like(self.steps, dtype=torch.long)
        product = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, None, 1.0, 0, precision(), "none", [], ""
        )
        return torch.addcmul(self.bias, product, steps, out=product)


def _quantised(rows: Tensor, top: int = 126) -> tuple[Tensor, Tensor]:
    """(..., C) as int8 levels and a (..., 1) step. They stop at ``top``, which rounding may pass by one."""
    # Positive floats sort as their bits do, and the greatest integer is found five times as fast.
    peaks = rows.abs().bfloat16().view(torch.int16).amax(-1, keepdim=True).view(torch.bfloat16)
    steps = peaks.to(rows.dtype).clamp(min=1e-20) / top
    return (rows / steps).round_().to(torch.int8), steps


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention over (batch, heads, tokens, channels).

    On a CPU, PyTorch's fused kernel gains nothing from bfloat16. Plain products over tables small enough
    to stay in cache are three times as fast.
    """
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)
    queries, keys, values = (part.flatten(0, 1) for part in (query * query.shape[-1] ** -0.5, key, value))
    table = 2**20
    heads = max(1, table // (queries.shape[1] * keys.shape[1]))
    rows = max(1, table // keys.shape[1])
    attended = [
        _attend(part, k, v).flatten(0, 1)
        for q, k, v in zip(queries.split(heads), keys.split(heads), values.split(heads), strict=True)
        for part in q.split(rows, 1)
    ]
    return torch.cat(attended).unflatten(0, query.shape[:3])


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Half of softmax's time goes on guarding the range of its exponentials, which is seldom needed."""
    weights = (queries @ keys.mT).exp_()
    totals = weights.sum(-1, keepdim=True)
    least, most = totals.aminmax()
    if least > 1e-20 and most < 1e20:
        return weights @ values / totals
    return (queries @ keys.mT).softmax(-1) @ values
