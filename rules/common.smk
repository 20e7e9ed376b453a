# Plans the run, and puts the plan's answers in the form that rules take.

import atexit
import gc
import os
import re
import shlex
import sys

gc.set_threshold(100_000)  # The graph of a thousand clips is millions of objects, none of them garbage.
atexit.register(gc.freeze)  # Collecting them on the way out would take a quarter of a dry run.

from snakemake.settings.types import DeploymentMethod, Quietness
from snakemake.utils import available_cpu_count

from uvos import machine
from uvos.errors import UserError
from uvos.pipeline import forks, gpus, session
from uvos.pipeline.plan import Task, model_file
from uvos.pipeline.schedule import Schedule

# The plan depends on the target, which Snakemake tells only after it has read the rules.
TARGETS = {"tables", "train", "download", "prune"} & set(sys.argv)
ON_CLUSTER = workflow.remote_exec or workflow.resource_settings.nodes is not None
CORES = workflow.resource_settings.cores or 1
if not ON_CLUSTER and CORES == available_cpu_count():
    # That is what Snakemake makes of `--cores all`, and it knows of no container's or allocation's limit.
    CORES = machine.cores()
    workflow.register_resource("_cores", CORES)
machine.share_cores()

SEARCH_PATH = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
# By default glibc hands every large block back to the kernel, and each tensor pays for fresh pages.
PYTHON = (
    f"MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000 PYTHONPATH={shlex.quote(SEARCH_PATH)} "
    f"{shlex.quote(sys.executable)} -P -m"
)

settings, plan = session.open_run(config, TARGETS, workflow.remote_exec, workflow.output_settings.dryrun)
try:
    schedule = Schedule(plan, settings)
    SEATS = [] if ON_CLUSTER or TARGETS & {"download", "prune"} else gpus.seats(settings.device, PYTHON)
except UserError as error:
    sys.exit(f"uvos: {error}")
workflow.overwrite_workdir = None  # Under --directory too, the jobs' paths are relative to the results.

if SEATS:
    workflow.register_resource("gpu_seats", len(SEATS))
if ON_CLUSTER:
    # Stages that share a submission take turns. Side by side, their GPUs, cores and memory would add up.
    workflow.register_resource("turn", 1)

if not ON_CLUSTER and "mem_mb" not in workflow.global_resources:
    # A laptop may have more cores than memory for jobs on all of them.
    workflow.register_resource("mem_mb", machine.free_megabytes())

ENVIRONMENT = "../envs/nifty.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
JOB = f"{PYTHON} uvos.pipeline.job {plan.file}"
FORKED_JOB = f"{PYTHON} uvos.pipeline.relay {plan.file}"

# What Snakemake prints even when quiet. A job that exits with status 1 has already said why.
CHATTER = re.compile(r"Select jobs|Execute \d|Finished jobid|RuleException.*exit status 1\.$", re.DOTALL)
if Quietness.RULES in (workflow.output_settings.quiet or ()):
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(lambda record: not CHATTER.match(str(record.msg)))
    if workflow.output_settings.dryrun:
        # Stop at the table of jobs. Playing each one through, only to print nothing, takes as long again.
        workflow.output_settings.quiet = {Quietness.RULES, Quietness.PROGRESS}
        logger.info("This is a dry run. Add `--quiet host` to list its jobs one by one.")

if TARGETS != {"prune"} and workflow.is_main_process and not workflow.output_settings.dryrun:
    session.close_with_summary(plan, settings.results)


resource_scopes:
    turn="local",


wildcard_constraints:
    key="[^/]+",
    clip="[^/]+",
    part="[^/]+",


onstart:
    session.begin(plan, settings.results)
    if sys.platform == "linux" and not (ON_CLUSTER or IN_CONDA):
        forks.start(PYTHON, settings.results)
    if settings.cache.keep and not ON_CLUSTER:
        # Each choice of jobs sizes up the inputs of all that are ready, which can outweigh the jobs.
        # A sample blurs their order, and that matters only where caches are dropped clip by clip.
        workflow.scheduler.subsample = workflow.scheduler.subsample or 40 + CORES


onerror:
    if TARGETS <= {"tables"}:
        session.close_after_failure(plan, settings.results)


def undated(files):
    """A file's name already tells whether it is up to date, so its date is ignored.

    Not if jobs are forced: past an ancient file, Snakemake would overlook even the jobs that never ran.
    """
    dag = workflow.dag_settings
    return list(files if dag.forcerun or dag.force_incomplete else map(ancient, files))


def inputs_of(name):
    return lambda wildcards: undated(schedule.inputs(Task(name, *wildcards)))


def threads_of(name):
    return settings.cluster.threads if ON_CLUSTER else schedule.threads(name, CORES)


def group_of(name):
    return (lambda wildcards: schedule.group(Task(name, *wildcards))) if ON_CLUSTER else None


def resources_of(name, gpu=False):
    """On a cluster, each job's follow from its clip and grow on a retry. A workstation is spared the sums."""
    if not ON_CLUSTER:
        return {"mem_mb": schedule.most_megabytes(name), **placement(gpu)}
    return {
        "mem_mb": lambda wildcards, attempt: attempt * schedule.megabytes(Task(name, *wildcards)),
        "runtime": lambda wildcards, attempt: attempt * schedule.minutes(Task(name, *wildcards)),
        "turn": 1,
        **placement(gpu),
    }


def placement(gpu):
    """The resources that say where a job runs."""
    if not ON_CLUSTER:
        return {"gpu_seats": 1} if gpu and SEATS else {}
    return schedule.placement(gpu)
