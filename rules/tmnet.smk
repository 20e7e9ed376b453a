# Muthu et al.'s method. Its `link` is in tracking.smk.


rule affinities:
    """Which neighbouring pixels move together."""
    input:
        unpack(inputs_of("affinities", needs=["frames", "flow", "features", "edges"])),
    output:
        "cache/affinities/{key}/{clip}/{part}.h5",
    log:
        "logs/affinities/{key}/{clip}/{part}.log",
    priority: priority_of("affinities")
    group:
        group_of("affinities")
    conda:
        ENVIRONMENT
    threads: threads_of("affinities")
    resources:
        **resources_of("affinities"),
    params:
        job=command,
        gpus=gpus_of("affinities"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule multicut:
    """From affinities to each frame's objects."""
    input:
        unpack(inputs_of("multicut", needs=["frames", "flow", "features", "affinities"])),
    output:
        "cache/multicut/{key}/{clip}/{part}.h5",
    log:
        "logs/multicut/{key}/{clip}/{part}.log",
    priority: priority_of("multicut")
    group:
        group_of("multicut")
    conda:
        ENVIRONMENT
    threads: threads_of("multicut")
    resources:
        **resources_of("multicut"),
    params:
        job=command,
        gpus=gpus_of("multicut"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule tracks:
    """The objects under the ids that they keep."""
    input:
        unpack(inputs_of("tracks", needs=["frames", "multicut", "link"])),
    output:
        "cache/tracks/{key}/{clip}/{part}.h5",
    log:
        "logs/tracks/{key}/{clip}/{part}.log",
    priority: priority_of("tracks")
    group:
        group_of("tracks")
    conda:
        ENVIRONMENT
    threads: threads_of("tracks")
    resources:
        **resources_of("tracks"),
    params:
        job=command,
        gpus=gpus_of("tracks"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
