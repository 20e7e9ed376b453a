# Short work goes through its stages in one process, which imports PyTorch once or is submitted once. Each stage
# still has its own cache file, and is passed over if that exists. A dry run lists the stages one by one, and
# so does a run that picks rules by name (--forcerun, --until, --omit-from).


rule batch:
    """Short clips, from their footage to their masks and scores."""
    input:
        lambda wildcards: schedule().model_inputs(schedule().plan.stages.values()),
    output:
        "cache/batch/{key}.txt",
    log:
        "logs/batch/{key}.log",
    retries: 3
    conda:
        ENVIRONMENT
    threads: threads_of("batch")
    resources:
        **resources_of("batch"),
    params:
        job=command,
        gpus=gpus_of("batch"),
        clips=lambda wildcards: [video.id for video in schedule().batches[wildcards.key]],
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus} --clips {params.clips}"


rule chain:
    """One range of a long clip, through the stages before `link` or through those after it.

    On a workstation it takes a stretch of one range. On a cluster it takes a range of a longer one, as far as
    the stages agree on taking a GPU.
    """
    input:
        lambda wildcards: schedule().chain_inputs(job_of("chain", wildcards)),
    output:
        "cache/chain/{key}/{clip}/{part}.json",
    log:
        "logs/chain/{key}/{clip}/{part}.log",
    priority: priority_of("chain")
    conda:
        ENVIRONMENT
    threads: threads_of("chain")
    resources:
        **resources_of("chain"),
    params:
        job=command,
        gpus=gpus_of("chain"),
        ends=lambda wildcards: schedule().chain_ends(job_of("chain", wildcards)),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus} --ends {params.ends}"
