"""Where networks run and in what precision. No other module names a device."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, lru_cache
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from uvos.errors import UserError
from uvos.nn.choice import asked_device
from uvos.nn.quantisation import levels
from uvos.nn.room import FRAMES_AT_ONCE, NoRoom

_log = logging.getLogger(__name__)


@cache
def device() -> torch.device:
    """The device named by ``UVOS_DEVICE`` (``auto``, ``cpu``, ``mps``, ``cuda`` or ``cuda:N``)."""
    # cuDNN's attention builds a plan for each shape and thread, which a short job never earns back.
    torch.backends.cuda.enable_cudnn_sdp(False)
    name = asked_device()
    apple = torch.backends.mps.is_available()
    if name == "mps" and not apple:
        raise UserError("device mps was asked for, but PyTorch finds no Apple GPU here")
    chosen = torch.device(("mps" if apple else "cuda") if name == "auto" else name)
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
        native = cpu_has("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def widest_precision() -> torch.dtype:
    return torch.float32 if device().type == "mps" else torch.float64


def cpu_has(instructions: str) -> bool:
    return torch.cpu.get_capabilities().get(instructions, False)


def mixed_precision() -> AbstractContextManager[object]:
    return torch.autocast(device().type, torch.bfloat16, enabled=precision() == torch.bfloat16)


def full_precision() -> AbstractContextManager[object]:
    return torch.autocast("cuda" if device().type == "cuda" else "cpu", enabled=False)


@contextmanager
def inference() -> Iterator[None]:
    with torch.no_grad(), mixed_precision():
        yield


def loaded_once[*Arguments, Model](load: Callable[[*Arguments], Model]) -> Callable[[*Arguments], Model]:
    """For a frozen model, which the jobs in one process then share."""
    remembered = lru_cache(4)(lambda _device, _precision, *arguments: load(*arguments))
    return lambda *arguments: remembered(device(), precision(), *arguments)


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(device())


def array(values: Tensor) -> np.ndarray:
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()


def quantised_array(values: Tensor, step: float) -> np.ndarray:
    """As ``quantisation.quantised``. It rounds on the device, and copies a quarter as much."""
    return array(levels(values.float(), step).to(torch.int8))


def batched[Item, Result](
    compute: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Map ``compute`` over batches of ``items``, in order.

    A CPU takes one item at a time, in the caller's thread: larger batches only spill its caches. So does
    Apple's GPU, which is not safe to use from several threads, and a GPU with room for one frame. On other
    GPUs, ``compute`` runs in two other threads and may be repeated, so it must keep no state between batches.
    """
    if device().type in ("cpu", "mps") or FRAMES_AT_ONCE.get() == 1:
        return (pair for item in items for pair in zip([item], compute([item]), strict=True))
    return _overlapped(compute, iter(items), FRAMES_AT_ONCE.get())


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
            raise NoRoom
        running.clear()  # The other batch's results may be on the GPU.
        yield from _overlapped(compute, chain(unfinished, items), room // 2)
