"""How many frames a job has on a GPU at once, and making do with fewer. It needs no PyTorch."""

import gc
import logging
from collections.abc import Callable
from contextvars import ContextVar

from uvos.errors import UserError

GPU_FRAMES = 16
FRAMES_AT_ONCE = ContextVar("frames_at_once", default=GPU_FRAMES)

_log = logging.getLogger(__name__)


class NoRoom(UserError):
    def __init__(self) -> None:
        super().__init__(
            "the GPU has too little free memory for one frame; end what else uses it, or set device to cpu"
        )


def shrinking(work: Callable[[], None]) -> None:
    """Do ``work``. If the GPU's memory runs out, start over with fewer frames on it.

    ``devices.batched`` halves its own batches, but cannot repeat what its caller does beside them.
    """
    for frames in (GPU_FRAMES, GPU_FRAMES // 4, 1):
        try:
            with FRAMES_AT_ONCE.set(frames):
                return work()
        except (RuntimeError, NoRoom) as error:
            # PyTorch's allocator, CUDA itself and Apple's GPU raise different errors, in the same words.
            if not (isinstance(error, NoRoom) or "out of memory" in str(error)):
                raise
            _log.info("out of memory with %s frames at once: %s", frames, str(error))
        gc.collect()  # The generators that it left hold tensors.
    raise NoRoom
