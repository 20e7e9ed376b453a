import os
import re
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.pipeline.checkout import Checkout, run, sliding_square, write_frames
from uvos import machine

GIGABYTE = 10**9
HOSTS = {
    "no control groups": (None, {}, 64, 500),
    "version 2, unlimited": (
        "0::/\n",
        {"cpu.max": "max 100000", "memory.max": "max", "memory.stat": "anon 1"},
        64,
        500,
    ),
    "version 2, a container": (
        "0::/\n",
        {
            "cpu.max": "250000 100000",
            "memory.max": 8 * GIGABYTE,
            "memory.stat": f"anon {GIGABYTE}\nfile {6 * GIGABYTE}",
        },
        3,
        7,
    ),
    "version 2, limited further up": (
        "0::/job:7/step\n",
        {
            "job:7/step/cpu.max": "800000 100000",
            "job:7/cpu.max": "200000 100000",
            "job:7/memory.max": 4 * GIGABYTE,
            "job:7/memory.stat": "anon 0",
        },
        2,
        4,
    ),
    "version 1, unlimited": (
        "2:cpu:/\n1:memory:/\n",
        {
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/memory.stat": "total_rss 1",
        },
        64,
        500,
    ),
    "version 1, a container that sees its own group as the root": (
        "3:cpu,cpuacct:/docker/1\n2:memory:/docker/1\n0::/\n",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": 50000,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 3 * GIGABYTE,
            "memory/memory.stat": f"total_rss {GIGABYTE}",
        },
        1,
        2,
    ),
}


@pytest.fixture
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GIGABYTE))
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)


@pytest.mark.parametrize("host", HOSTS)
def test_a_control_group_limits_cores_and_memory(large_host, tmp_path, host):
    membership, files, cores, gigabytes = HOSTS[host]
    if membership:
        (tmp_path / "cgroup").write_text(membership)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert (machine.cores(), machine.free_megabytes()) == (cores, 1000 * gigabytes)


@pytest.mark.parametrize(
    ("allocation", "cores", "megabytes"),
    [
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 1000}, 8, 1048),
        ({"CPUS_ON_NODE": 8, "CPUS_PER_TASK": 2, "MEM_PER_CPU": 1000}, 2, 2097),
        ({"CPUS_ON_NODE": 8, "MEM_PER_NODE": 0}, 8, 500_000),
    ],
)
def test_an_allocation_limits_cores_and_memory(large_host, allocation, cores, megabytes):
    os.environ.update({f"SLURM_{name}": str(value) for name, value in allocation.items()})
    assert (machine.cores(), machine.free_megabytes()) == (cores, megabytes)


def test_what_the_user_set_for_openmp_stays(large_host):
    chosen = {"OMP_WAIT_POLICY": "active", "OMP_NUM_THREADS": "5", "SLURM_CPUS_ON_NODE": "2"}
    os.environ.update(chosen)
    machine.share_cores()
    assert os.environ.items() >= chosen.items()


def test_a_run_keeps_to_its_allocation_and_its_threads_sleep_while_they_wait(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    checkout = Checkout.copy(tmp_path)
    write_frames(tmp_path / "square", sliding_square(3)[0])
    tell = 'print("seen:", os.environ.get("OMP_WAIT_POLICY"), os.environ["OMP_NUM_THREADS"])'
    checkout.edit("uvos/toy/speed.py", "    gain =", f"    {tell}\n    gain =")
    command = [sys.executable, "-m", "uvos", "run", "square", "--method", "toy", "--verbose"]
    console = run(command, tmp_path, environment={"SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_NODE": "800"})
    assert re.search(r"Provided resources: .*cpus=\D*1\b", console)
    assert re.search(r"Provided resources: .*mem_mb=\D*838\b", console)
    assert "seen: passive 1\n" in console
