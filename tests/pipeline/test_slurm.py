"""The SLURM profile: as a dry run, and (``make test-slurm``) through a one-node cluster on loopback."""

import os
import re
import socket
import stat
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

from tests.io.samples import encode
from tests.pipeline.checkout import Checkout, read_masks, run, sliding_square, write_frames
from uvos.demo.scene import Actor, Scene, line
from uvos.pipeline.plan import JobId
from uvos.pipeline.planning import make_plan
from uvos.pipeline.schedule import Request, Schedule
from uvos.settings import parse

PROFILE = ["--profile", "workflow/profiles/slurm"]
POLLING = [
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=2",
    "--slurm-no-account",
]
CONFIG = {"input": "input", "cache": "{chunk: 4}"}
CLUSTER = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=32000 Gres=gpu:1
PartitionName=plain Nodes=ALL Default=YES State=UP
PartitionName=cards Nodes=ALL State=UP
"""


@pytest.fixture
def checkout(tmp_path):
    checkout = Checkout.copy(tmp_path / "checkout")
    write_frames(checkout.root / "input/short", sliding_square(4)[0])
    write_frames(checkout.root / "input/long", sliding_square(8, seed=1)[0])
    return checkout


@pytest.fixture
def cluster(tmp_path):
    """Its GPU is a copy of /dev/null, which is enough to be scheduled."""
    host = socket.gethostname().partition(".")[0]
    assert socket.gethostbyname(host) == "127.0.0.1", "the daemons would listen beyond this machine"
    for folder in ("state", "spool"):
        (tmp_path / folder).mkdir()
    os.mknod(tmp_path / "gpu", stat.S_IFCHR, os.makedev(1, 3))
    (tmp_path / "slurm.conf").write_text(CLUSTER.format(host=host, home=tmp_path))
    (tmp_path / "gres.conf").write_text(f"Name=gpu File={tmp_path}/gpu\n")
    run(["mungekey", "--create", "--keyfile", "munge.key"], tmp_path)
    places = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munged = [
        "munged",
        "--foreground",
        "--force",
        *(f"--{k}={tmp_path}/munge.{v}" for k, v in places.items()),
    ]
    with ExitStack() as stack:
        # Not SLURM_CONF, which the plugin hides from srun. On a real cluster's node, linking fails.
        for name in ("slurm.conf", "gres.conf"):
            Path("/etc/slurm", name).symlink_to(tmp_path / name)
            stack.callback(Path("/etc/slurm", name).unlink)
        for command in (munged, ["slurmctld", "-D", "-c"], ["slurmd", "-D", "-c"]):
            log = stack.enter_context((tmp_path / f"{command[0]}.log").open("w"))
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).terminate)
            wait_until((tmp_path / "munge.socket").exists)
        wait_until(lambda: "idle" in run(["sinfo"], tmp_path))
        yield
        run(["scancel", "--me"], tmp_path)


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def submitted():
    listing = run(["scontrol", "--oneliner", "show", "jobs"], None).splitlines()
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in listing]


def test_only_network_stages_ask_for_a_gpu_and_in_one_way(checkout):
    cluster = "{gres: 'gpu:a100:1', account: lab, partition: plain, gpu_partition: cards}"
    console = checkout.run("-n", "--quiet", "host", *PROFILE, **CONFIG, cluster=cluster)
    jobs = re.findall(r"rule (frames|flow|speed|tracks|publish):.*?resources: (.*?)\n", console, re.DOTALL)
    assert len(jobs) == 5 + 9
    for rule, resources in jobs:
        assert "slurm_account=lab" in resources and " gpu=" not in resources
        assert ("gres=gpu:a100:1" in resources) == ("slurm_partition=cards" in resources) == (rule == "speed")


@pytest.mark.parametrize(
    ("device", "tuned", "expected"),
    [
        ("cpu", [], ["frames scan flow features motion detections", "outlines verdict"]),
        ("auto", [], ["frames scan", "flow features motion", "detections", "outlines", "verdict"]),
        ("cpu", ["motion"], ["frames scan flow features", "motion", "detections", "outlines verdict"]),
    ],
)
def test_a_range_of_a_long_stretch_has_few_submissions(checkout, device, tuned, expected):
    places = {"input": checkout.root / "input/long", "results": checkout.root / "results"}
    settings = parse(places | {"device": device, "cache": {"chunk": 2}})
    plan, nothing = make_plan(settings), frozenset()
    schedule = Schedule(
        plan, settings, Request(nothing, 1, True, True, False, nothing, False, frozenset(tuned))
    )

    def inputs(job):
        named = {"": schedule.chain_inputs(job)} if job.rule == "chain" else schedule.inputs(job)
        return [JobId.making(file) for files in named.values() for file in files if "/models/" not in file]

    graph, waiting = {}, list(plan.final_jobs())
    while waiting:
        if (job := waiting.pop()) not in graph:
            waiting += graph.setdefault(job, inputs(job))
    order = TopologicalSorter(graph).static_order()
    own = [
        " ".join(each.name for each in schedule.stages_of(job)) for job in order if job.part.endswith("-2-4")
    ]
    assert own == expected


def test_neighbouring_chains_do_each_job_once(checkout):
    """``--jobs`` beside ``--cores`` passes for a cluster, here with three jobs at once."""
    config = {"input": "input/long", "cache": "{chunk: 3}", "device": "cpu", "cluster": "{threads: 1}"}
    slowly = "        __import__('time').sleep(0.5)\n        write_time("
    checkout.edit("uvos/io/decode.py", "        write_time(", slowly)
    assert re.search(r"\nchain +3\n", checkout.run("--resources", "turn=3", "--jobs", "3", **config))
    journal = (checkout.root / "results/cache/progress.txt").read_text().splitlines()
    finished = Counter(line for line in journal if line.endswith(".h5 1.000"))
    assert list(finished.values()) == [1] * 4 * 3
    assert read_masks(checkout.root / "results/masks/toy/long").any()


@pytest.mark.slurm
def test_a_cluster_gives_the_local_masks_though_a_job_is_cancelled(checkout, cluster):
    gate, console = checkout.root / "gate", checkout.root / "console"
    settings = {"toy": f"{{tracks.wait_for: {gate}}}", "cluster": "{threads: 2, gpu_partition: cards}"}
    command = checkout.command(*PROFILE, *POLLING, **CONFIG, **settings)
    with (
        console.open("w") as log,
        subprocess.Popen(command, cwd=checkout.root, stdout=log, stderr=log) as driver,
    ):
        waiting = gate.with_suffix(".waiting")
        wait_until(lambda: (waiting.exists() and waiting.read_text()) or driver.poll() is not None)
        assert driver.poll() is None, console.read_text()
        cancelled = waiting.read_text()
        run(["scancel", cancelled], checkout.root)
        wait_until(lambda: "CANCELLED" in run(["scontrol", "show", "job", cancelled], checkout.root))
        gate.touch()
    assert driver.returncode == 0, console.read_text()

    jobs = submitted()
    # The short clip's five stages in three submissions, three for each of the long clip's ranges and one to
    # publish it, and the retry.
    assert len(jobs) == 3 + 2 * 3 + 1 + 1
    on_gpus = [(job["Partition"], job["TresPerJob"]) for job in jobs if "TresPerJob" in job]
    assert on_gpus == [("cards", "gres:gpu:1")] * 3
    first, retry = [
        job for job in jobs if job["Comment"] == next(j for j in jobs if j["JobId"] == cancelled)["Comment"]
    ]
    assert (first["MinMemoryNode"], retry["MinMemoryNode"]) == ("2000M", "4000M")
    assert (first["TimeLimit"], retry["TimeLimit"]) == ("00:05:00", "00:10:00")

    checkout.run(input="input", results="local")
    for clip in ("short", "long"):
        masks = [read_masks(checkout.root / results / "masks/toy" / clip) for results in ("results", "local")]
        assert masks[0].any() and np.array_equal(*masks)


@pytest.mark.slurm
def test_a_long_recording_spreads_over_submissions_from_its_search_to_its_overlay(checkout, cluster):
    there, back = [*range(20)], [*range(19, -1, -1)]
    shown = [0] * 50 + there + [19] * 180 + back + there + back + [0] * 30
    encode(checkout.root / "yard.mp4", sliding_square(20)[0][shown])
    checkout.edit("uvos/pipeline/coverage.py", "_MOST_SPANS = 5,", "_MOST_SPANS = 2,")
    config = {"input": "yard.mp4", "toy": "{skips: true}"}
    checkout.run(*PROFILE, *POLLING, **config, cluster="{threads: 1}", cache="{chunk: 80}")
    # activity; frames with flow, speed and tracks for the short stretch and both ranges of the long one;
    # measure and draw for two spans; publish.
    assert len(submitted()) == 1 + 3 * 3 + 2 * 2 + 1
    checkout.run(**config, results="local")
    masks = [read_masks(checkout.root / results / "masks/toy/yard") for results in ("results", "local")]
    assert masks[0].any() and np.array_equal(*masks)


@pytest.mark.slurm
def test_real_methods_that_share_a_submission_share_one_gpu(checkout, cluster):
    car = Actor("car", 0.38, line((0.27, 0.71), (0.33, 0.71), 4))
    write_frames(checkout.root / "car", Scene([car], 4, size=(135, 240)).clip()[0])
    config = {"input": "car", "methods": "bnn,tmnet", "features": "{patches: 100}"}
    checkout.run(*PROFILE, *POLLING, **config, cluster="{threads: 1}")
    assert [job.get("TresPerJob") for job in submitted()].count("gres:gpu:1") == 1
    checkout.run("--cores", "1", **config, results="local")
    for method in ("bnn", "tmnet"):
        folders = [checkout.root / results / "masks" / method / "car" for results in ("results", "local")]
        assert read_masks(folders[0]).any() and np.array_equal(*map(read_masks, folders))
