"""Arrays that the stages in one process hand on in memory, so that none is read back or decoded twice.

Nothing is evicted. Each stage passes over all frames in order, so it would drop just what is wanted next;
and what comes first, the pictures, is also what most stages read.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

MOST_BYTES = 500 * 10**6
"""All that ``fusion`` makes of 100 frames at 480p, or the pictures of 300."""

_arrays: dict[Hashable, np.ndarray] = {}
_free_bytes = 0
_lock = Lock()


@contextmanager
def in_memory() -> Iterator[None]:
    """Outside this block nothing is kept."""
    _start_over(MOST_BYTES)
    try:
        yield
    finally:
        _start_over(0)


def _start_over(room: int) -> None:
    global _free_bytes
    with _lock:
        _arrays.clear()
        _free_bytes = room


def keep(key: Hashable, value: np.ndarray) -> None:
    """If there is room. ``value`` must never change again."""
    global _free_bytes
    with _lock:
        if key in _arrays:
            _free_bytes += _arrays.pop(key).nbytes
        if value.nbytes < _free_bytes:
            _arrays[key] = value
            _free_bytes -= value.nbytes


def kept(key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
    """What is kept under ``key``, or else what ``make`` gives. The caller must not change it."""
    if (value := _arrays.get(key)) is None:
        keep(key, value := make())
    return value
