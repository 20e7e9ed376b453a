"""Locks that the system frees when their holder ends, however it ends."""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Yields False on a file system that has no locks, as some clusters' are mounted.

    Unless it may ``wait``, it raises ``BlockingIOError`` while another process holds the lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
            held = False
        yield held
