# Retraining the shipped networks. A job that is stopped goes on from its last checkpoint.


rule train:
    """The networks that the setting `training.networks` lists, into results/trained."""
    input:
        lambda wildcards: [training.output for training in schedule().plan.trainings.values()],


rule build_examples:
    input:
        lambda wildcards: schedule().wanted(map(model_file, schedule().plan.models)),
    output:
        "cache/examples/{key}/{part}.h5",
    log:
        "logs/examples/{key}/{part}.log",
    benchmark:
        "benchmarks/examples/{key}/{part}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.cluster.threads if ON_CLUSTER else 1
    resources:
        **placement(needs_gpu=lambda wildcards: True),
        mem_mb=lambda wildcards, attempt: 6000 * attempt,
        runtime=lambda wildcards, attempt: 120 * attempt,
    params:
        job=command,
        gpus=lambda wildcards: gpu_slots(),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule train_network:
    input:
        lambda wildcards: schedule().wanted(schedule().plan.trainings[wildcards.network].inputs),
    output:
        "trained/{network}-{key}/{network}.safetensors",
    log:
        "logs/training/{network}-{key}.log",
    benchmark:
        "benchmarks/training/{network}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.cluster.threads if ON_CLUSTER else CORES
    resources:
        **placement(needs_gpu=lambda wildcards: True),
        mem_mb=lambda wildcards, attempt: 16000 * attempt,
        runtime=lambda wildcards, attempt: 240 * attempt,
    params:
        job=command,
        gpus=lambda wildcards: gpu_slots(),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
