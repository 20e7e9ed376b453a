# Plans the run, and puts the plan's answers in the form that rules take.

import atexit
import gc
import os
import shlex
import sys
from contextlib import chdir, suppress
from functools import cache

from snakemake.exceptions import WorkflowError
from snakemake.utils import available_cpu_count

from uvos import machine
from uvos.io.fingerprints import digest
from uvos.pipeline import gpus
from uvos.pipeline.plan import JobId, model_file
from uvos.pipeline.schedule import cluster_requests
from uvos.pipeline.stages import needs_by_name

gc.set_threshold(100_000)  # The graph of a thousand clips is millions of objects, none of them garbage.
atexit.register(gc.freeze)  # Collecting them on the way out would take a quarter of a dry run.

START = Path.cwd()
ON_CLUSTER = session.SUBMITTED or INVOCATION.submits
ENVIRONMENT = "../envs/nifty.yaml"
SEARCH_PATH = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
# By default glibc hands every large block back to the kernel, and each tensor pays for fresh pages.
PYTHON = (
    f"MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000 PYTHONPATH={shlex.quote(SEARCH_PATH)} "
    f"{shlex.quote(sys.executable)} -P -m"
)

settings = session.read_settings(config)
# Snakemake deletes logs, so this is no name that a user would give.
RUN_NAME = digest(repr(settings))
with session.exiting_in_one_line():
    STAGES = needs_by_name(settings)
    GPU_REQUESTS = cluster_requests(settings, gpu=True)

try:
    # Snakemake's `--cores all` knows of no container's or allocation's limit.
    CORES = machine.cores() if workflow.cores == available_cpu_count() else workflow.cores
except WorkflowError:  # Drawing the graph needs no --cores.
    CORES = 1

machine.share_cores()
if ON_CLUSTER:
    # Stages that share a submission take turns. Side by side, their GPUs, cores and memory would add up.
    INVOCATION.limit("turn", 1)
else:
    INVOCATION.limit("cpus", CORES)
    INVOCATION.limit("mem_mb", machine.free_megabytes())  # There may be too little for a job on every core.


resource_scopes:
    turn="local",


wildcard_constraints:
    key="[^/]+",
    clip="[^/]+",
    part="[^/]+",


onstart:
    session.begin(schedule().plan)


onerror:
    if schedule().plan.videos and schedule().request.targets != {"prune"}:
        session.close_after_failure(schedule().plan, settings.results)


@cache
def schedule():
    """The plan depends on the targets, which Snakemake tells only after it has read the rules."""
    with chdir(START):  # Paths to weights are relative to it.
        return session.open_run(settings, INVOCATION.request(CORES, ON_CLUSTER))


@cache
def gpu_slots():
    if ON_CLUSTER or not schedule().request.executes:
        return []
    with session.exiting_in_one_line():
        slots = gpus.slots(settings.device, PYTHON)
    if slots:
        INVOCATION.limit("gpu_slots", len(slots))
    return slots


def command(wildcards):
    return f"{PYTHON} uvos.pipeline.job {schedule().plan.file}"


def all_results(wildcards):
    return [*schedule().final_inputs(), schedule().plan.summary]


def results_if_asked(wildcards):
    return all_results(wildcards) if schedule().request.targets & {"all", "tables"} else []


def job_of(name, wildcards):
    return JobId(name, wildcards.key, wildcards.get("clip", ""), wildcards.get("part", ""))


def inputs_of(name, needs=()):
    """The files of the rules in `needs` that a job waits for, as far as its settings use them.

    A new method's stage may share a rule's name and need others, so those are added.
    """

    def inputs(wildcards):
        plan, job = schedule().plan, job_of(name, wildcards)
        deciding = name == "publish" and plan.stretches_job(job.key, plan.videos[job.clip])
        if deciding and schedule().wanted([deciding.output]):
            checkpoints.stretches.get(key=deciding.key, clip=deciding.clip, part=deciding.part)
        return {need: [] for need in needs} | schedule().inputs(job)

    return inputs


def priority_of(name):
    return lambda wildcards: schedule().priority(job_of(name, wildcards))


def threads_of(name):
    return lambda wildcards: schedule().threads(job_of(name, wildcards))


def group_of(name):
    return (lambda wildcards: schedule().group(job_of(name, wildcards))) if ON_CLUSTER else None


def gpus_of(name):
    return lambda wildcards: gpu_slots() if schedule().needs_gpu(job_of(name, wildcards)) else []


def resources_of(name):
    """On a cluster, memory and time grow on a retry."""
    place = placement(lambda wildcards: schedule().needs_gpu(job_of(name, wildcards)))
    if not ON_CLUSTER:
        return place | {"mem_mb": lambda wildcards: schedule().megabytes(job_of(name, wildcards))}
    return place | {
        "mem_mb": lambda wildcards, attempt: attempt * schedule().megabytes(job_of(name, wildcards)),
        "runtime": lambda wildcards, attempt: attempt * schedule().minutes(job_of(name, wildcards)),
        "turn": 1,
    }


def placement(needs_gpu):
    """The resources that say where a job runs."""
    if not ON_CLUSTER:
        return {
            "cpus": lambda wildcards, threads: threads,
            "gpu_slots": lambda wildcards: 1 if needs_gpu(wildcards) and gpu_slots() else None,
        }

    def asking(resource):
        return lambda wildcards: cluster_requests(settings, needs_gpu(wildcards)).get(resource)

    return {resource: asking(resource) for resource in GPU_REQUESTS}
