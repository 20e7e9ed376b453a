"""What the SLURM plugin makes of ``cluster.gres``, as a stand-in for sbatch sees it."""

import os

import pytest

from tests.pipeline.checkout import Checkout, sliding_square, write_frames

PROFILE = ["--profile", "workflow/profiles/slurm"]


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout.copy(tmp_path / "checkout")
    write_frames(checkout.root / "square", sliding_square(3)[0])
    return checkout


def test_a_gpu_with_a_hyphen_reaches_sbatch(checkout, tmp_path):
    for command in ("sbatch", "sinfo", "squeue", "scontrol", "scancel", "sacct", "sacctmgr", "srun"):
        script = 'echo "$@" >> "$0.calls"; exit 1' if command == "sbatch" else ""
        (tmp_path / command).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / command).chmod(0o755)
    checkout.run("--until", "flow", input="square")  # So that the first submission is the GPU's.
    options = "--retries=0", "--slurm-no-account", "--slurm-init-seconds-before-status-checks=1"
    checkout.run(
        *PROFILE,
        *options,
        input="square",
        cluster="{gres: 'gpu:a100-80gb:1', partition: cards}",
        environment={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        status=1,
    )
    words = (tmp_path / "sbatch.calls").read_text().split()
    assert [word for word in words if word.startswith(("--gpu", "--gres"))] == ["--gpus-per-node=a100-80gb:1"]


def test_a_gres_that_cannot_be_asked_for_is_refused_before_any_job(checkout):
    console = checkout.run(*PROFILE, "--dry-run", input="square", cluster="{gres: 'gpu:1 mps:2'}", status=1)
    assert console.splitlines()[-1].startswith("uvos: cluster.gres: expected")
