# Which frames of a long clip the other rules see.


rule activity:
    """For each second, whether anything moves; and a picture of it."""
    input:
        unpack(inputs_of("activity", needs=["models"])),
    output:
        "cache/activity/{key}/{clip}/{part}.h5",
    log:
        "logs/activity/{key}/{clip}/{part}.log",
    priority: priority_of("activity")
    group:
        group_of("activity")
    conda:
        ENVIRONMENT
    threads: threads_of("activity")
    resources:
        **resources_of("activity"),
    params:
        job=command,
        gpus=gpus_of("activity"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


checkpoint stretches:
    """The active frames, with a margin."""
    input:
        unpack(inputs_of("stretches", needs=["activity"])),
    output:
        "cache/stretches/{key}/{clip}/{part}.json",
    log:
        "logs/stretches/{key}/{clip}/{part}.log",
    priority: priority_of("stretches")
    localrule: True
    conda:
        ENVIRONMENT
    threads: threads_of("stretches")
    resources:
        **resources_of("stretches"),
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"
