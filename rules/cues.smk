# What every method may draw on. A rule's `key` is the fingerprint of its code, settings and inputs.


rule frames:
    """The footage, decoded at the working resolution."""
    input:
        unpack(inputs_of("frames")),
    output:
        "cache/frames/{key}/{clip}/{part}.h5",
    log:
        "logs/frames/{key}/{clip}/{part}.log",
    priority: priority_of("frames")
    group:
        group_of("frames")
    conda:
        ENVIRONMENT
    threads: threads_of("frames")
    resources:
        **resources_of("frames"),
    params:
        job=command,
        gpus=gpus_of("frames"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule scan:
    """How each frame differs from the background of its view."""
    input:
        unpack(inputs_of("scan", needs=["frames"])),
    output:
        "cache/scan/{key}/{clip}/{part}.h5",
    log:
        "logs/scan/{key}/{clip}/{part}.log",
    priority: priority_of("scan")
    group:
        group_of("scan")
    conda:
        ENVIRONMENT
    threads: threads_of("scan")
    resources:
        **resources_of("scan"),
    params:
        job=command,
        gpus=gpus_of("scan"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule flow:
    """Optical flow both ways, and the cuts between shots."""
    input:
        unpack(inputs_of("flow", needs=["frames"])),
    output:
        "cache/flow/{key}/{clip}/{part}.h5",
    log:
        "logs/flow/{key}/{clip}/{part}.log",
    priority: priority_of("flow")
    group:
        group_of("flow")
    conda:
        ENVIRONMENT
    threads: threads_of("flow")
    resources:
        **resources_of("flow"),
    params:
        job=command,
        gpus=gpus_of("flow"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule features:
    """DINOv2's patch features."""
    input:
        unpack(inputs_of("features", needs=["frames", "scan", "flow", "models"])),
    output:
        "cache/features/{key}/{clip}/{part}.h5",
    log:
        "logs/features/{key}/{clip}/{part}.log",
    priority: priority_of("features")
    group:
        group_of("features")
    conda:
        ENVIRONMENT
    threads: threads_of("features")
    resources:
        **resources_of("features"),
    params:
        job=command,
        gpus=gpus_of("features"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule edges:
    """RCF edges of the picture and of the flow."""
    input:
        unpack(inputs_of("edges", needs=["frames", "flow"])),
    output:
        "cache/edges/{key}/{clip}/{part}.h5",
    log:
        "logs/edges/{key}/{clip}/{part}.log",
    priority: priority_of("edges")
    group:
        group_of("edges")
    conda:
        ENVIRONMENT
    threads: threads_of("edges")
    resources:
        **resources_of("edges"),
    params:
        job=command,
        gpus=gpus_of("edges"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
