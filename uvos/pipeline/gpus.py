"""Spreading a workstation's jobs over its GPUs, without importing PyTorch. On a cluster, SLURM does this."""

import fcntl
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from uvos.errors import UserError
from uvos.nn.choice import may_use_cuda

JOB_MEGABYTES = 6000


def slots(device: str, python: str) -> list[str]:
    """Each usable card, once for every job that fits on it, with the cards taking turns.

    A slot is "<the card's name in CUDA_VISIBLE_DEVICES>:<its UUID>", as only the second is the same in every
    run. ``python`` is the shell command that runs a module.
    """
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not may_use_cuda(device):
        return []
    usable, faults = _survey(device, python)
    if not usable and device != "auto":
        raise UserError(f"device {device} was asked for, but {faults[0]}")
    if faults:
        outcome = "not every GPU is used" if usable else "the networks run on the CPU"
        print(f"uvos: note: {outcome}, since {faults[0]}", file=sys.stderr)
    if not usable:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Or each job would try the cards again.
    room = {
        f"{visible.split(',')[index].strip() if visible else index}:{uuid}": max(1, free // JOB_MEGABYTES)
        for index, uuid, free in usable
    }
    return [slot for turn in range(max(room.values(), default=0)) for slot in room if turn < room[slot]]


def _survey(device: str, python: str) -> tuple[list[tuple[int, str, int]], list[str]]:
    command = f"{python} uvos.pipeline.cards {shlex.quote(device)}"
    answer = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    if answer.returncode:  # A broken driver can take the process down.
        cause = answer.stderr.strip().rpartition("\n")[2] or f"status {answer.returncode}"
        return [], [f"PyTorch failed as it tried the GPUs ({cause})"]
    return json.loads(answer.stdout.splitlines()[-1])


@contextmanager
def holding(choices: Sequence[str]) -> Iterator[str]:
    """Hold the first free slot, and name its card. It is a lock on a file, so it ends with its holder."""
    while True:
        for index, slot in enumerate(choices):
            card, _, uuid = slot.rpartition(":")
            name = f"uvos-{os.getuid()}-{uuid}-{choices[:index].count(slot)}.lock"
            with Path(tempfile.gettempdir(), name).open("a") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield card
                return
        time.sleep(1)
