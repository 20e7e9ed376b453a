"""On a workstation, jobs are forked from one server, so that a run imports each library once.

Started afresh, the jobs of a clip would spend as long on imports as on a dozen frames.
The server must only import: CUDA, once started, does not survive a fork.
"""

import atexit
import marshal
import multiprocessing
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from uvos.pipeline import job
from uvos.pipeline.relay import ADDRESS


def start(python: str, results: Path) -> None:
    """Serve this process's jobs until it ends. ``python`` is the shell command that runs a module."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("")  # Linux picks a free name, which leaves no file behind.
        listener.listen(socket.SOMAXCONN)
        os.environ[ADDRESS], handle = listener.getsockname()[1:].decode(), listener.fileno()
        server = subprocess.Popen(
            f"exec env {python} {__name__} {handle}",
            shell=True,
            cwd=results,
            stdin=subprocess.PIPE,
            pass_fds=[handle],
        )
    atexit.register(server.communicate)


def serve(listener: socket.socket) -> None:
    """Until stdin closes, as it does however Snakemake ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the relays, and their jobs follow.
    job.limit_threads(1)  # A pool of threads would not survive a fork.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as relay:
            if _user(relay) == os.getuid() and (message := relay.recv(2**16)):
                arguments = marshal.loads(message)
                with suppress(Exception):  # The job meets the same error, and reports it.
                    job.preload(*arguments[:2])
                fork = multiprocessing.get_context("fork")
                fork.Process(target=_work, args=(listener, relay, arguments)).start()
    for child in multiprocessing.active_children():
        child.join()


def _user(peer: socket.socket) -> int:
    _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user


def _work(listener: socket.socket, relay: socket.socket, arguments: list[str]) -> None:
    def end_with_relay() -> None:
        with suppress(ConnectionError):
            relay.recv(1)
        signal.raise_signal(signal.SIGTERM)

    listener.close()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding removes its partial files.
    threading.Thread(target=end_with_relay, daemon=True).start()
    status = job.main(*arguments)
    with suppress(ConnectionError):
        relay.send(bytes([status]))
    job.leave(status)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
    job.leave(0)
