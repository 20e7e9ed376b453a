# The tracker that fusion and tmnet share.


rule link:
    """From a whole clip's tracklets to its objects."""
    input:
        unpack(inputs_of("link", needs=["detections", "multicut"])),
    output:
        "cache/link/{key}/{clip}/{part}.h5",
    log:
        "logs/link/{key}/{clip}/{part}.log",
    priority: priority_of("link")
    group:
        group_of("link")
    conda:
        ENVIRONMENT
    threads: threads_of("link")
    resources:
        **resources_of("link"),
    params:
        job=command,
        gpus=gpus_of("link"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
