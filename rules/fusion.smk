# The default method. Its `link` is in tracking.smk.


rule motion:
    """Which pixels belong to objects, and which of those move."""
    input:
        unpack(inputs_of("motion", needs=["frames", "scan", "flow", "features"])),
    output:
        "cache/motion/{key}/{clip}/{part}.h5",
    log:
        "logs/motion/{key}/{clip}/{part}.log",
    priority: priority_of("motion")
    group:
        group_of("motion")
    conda:
        ENVIRONMENT
    threads: threads_of("motion")
    resources:
        **resources_of("motion"),
    params:
        job=command,
        gpus=gpus_of("motion"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule detections:
    """Each frame's objects, and their matches in the frame before."""
    input:
        unpack(inputs_of("detections", needs=["frames", "flow", "features", "motion"])),
    output:
        "cache/detections/{key}/{clip}/{part}.h5",
    log:
        "logs/detections/{key}/{clip}/{part}.log",
    priority: priority_of("detections")
    group:
        group_of("detections")
    conda:
        ENVIRONMENT
    threads: threads_of("detections")
    resources:
        **resources_of("detections"),
    params:
        job=command,
        gpus=gpus_of("detections"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule outlines:
    """From tracked cells to masks."""
    input:
        unpack(inputs_of("outlines", needs=["frames", "flow", "features", "motion", "detections", "link", "models"])),
    output:
        "cache/outlines/{key}/{clip}/{part}.h5",
    log:
        "logs/outlines/{key}/{clip}/{part}.log",
    priority: priority_of("outlines")
    group:
        group_of("outlines")
    conda:
        ENVIRONMENT
    threads: threads_of("outlines")
    resources:
        **resources_of("outlines"),
    params:
        job=command,
        gpus=gpus_of("outlines"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule lines:
    """Ropes, poles and other thin parts."""
    input:
        unpack(inputs_of("lines", needs=["frames", "flow", "outlines"])),
    output:
        "cache/lines/{key}/{clip}/{part}.h5",
    log:
        "logs/lines/{key}/{clip}/{part}.log",
    priority: priority_of("lines")
    group:
        group_of("lines")
    conda:
        ENVIRONMENT
    threads: threads_of("lines")
    resources:
        **resources_of("lines"),
    params:
        job=command,
        gpus=gpus_of("lines"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule verdict:
    """The tracks that are probable enough."""
    input:
        unpack(inputs_of("verdict", needs=["motion", "detections", "link", "outlines", "lines"])),
    output:
        "cache/verdict/{key}/{clip}/{part}.h5",
    log:
        "logs/verdict/{key}/{clip}/{part}.log",
    priority: priority_of("verdict")
    group:
        group_of("verdict")
    conda:
        ENVIRONMENT
    threads: threads_of("verdict")
    resources:
        **resources_of("verdict"),
    params:
        job=command,
        gpus=gpus_of("verdict"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
