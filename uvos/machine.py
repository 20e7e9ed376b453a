"""The cores and memory that are ours: a container or a SLURM allocation has only part of its host's."""

import math
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    return min([os.process_cpu_count() or 1, *_cgroup_cores(), *filter(None, [_slurm_cores()])])


def free_megabytes() -> int:
    per_node, per_core = _slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU")
    allocated = (per_node or per_core * _slurm_cores()) * 2**20
    free = min([psutil.virtual_memory().available, *_cgroup_bytes(), *filter(None, [allocated])])
    return max(1, free // 10**6)


def share_cores() -> None:
    """Be a good neighbour in the libraries and processes that start from now on, unless the user chose.

    By default OpenMP starts a thread for each of the host's cores, and they spin while they wait for each
    other. Where cores are shared, they spin away the very time that the thread they wait for needs.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if (ours := cores()) != os.process_cpu_count():
        os.environ.setdefault("OMP_NUM_THREADS", str(ours))


def _slurm(name: str) -> int:
    """0 where the allocation sets no such limit."""
    return int(os.environ.get(f"SLURM_{name}") or 0)


def _slurm_cores() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _cgroups(controller: str) -> Iterator[tuple[Path, bool]]:
    """Our control group and those above it, whose limits all apply, each with whether it is of version 2.

    A container sees only some of these folders, and a group without a limit has no file for it, or "max".
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            yield from ((_CGROUPS / controllers / each, not controllers) for each in (group, *group.parents))


def _cgroup_cores() -> Iterator[int]:
    for group, unified in _cgroups("cpu"):
        with suppress(OSError, ValueError):
            files = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            quota, period = (int(word) for file in files for word in (group / file).read_text().split())
            if quota > 0:
                yield math.ceil(quota / period)


def _cgroup_bytes() -> Iterator[int]:
    """What programs have left of each limit. Cached files count against it too, but give way."""
    for group, unified in _cgroups("memory"):
        limit, held = ("memory.max", "anon") if unified else ("memory.limit_in_bytes", "total_rss")
        with suppress(OSError, ValueError):
            usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            yield int((group / limit).read_text()) - int(usage.get(held, 0))


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
