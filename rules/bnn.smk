# Li et al.'s method.


rule embeddings:
    """Instance embeddings, objectness, and the bilateral network's background."""
    input:
        unpack(inputs_of("embeddings", needs=["frames", "flow", "features"])),
    output:
        "cache/embeddings/{key}/{clip}/{part}.h5",
    log:
        "logs/embeddings/{key}/{clip}/{part}.log",
    priority: priority_of("embeddings")
    group:
        group_of("embeddings")
    conda:
        ENVIRONMENT
    threads: threads_of("embeddings")
    resources:
        **resources_of("embeddings"),
    params:
        job=command,
        gpus=gpus_of("embeddings"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule seeds:
    """The pixels that become the graph's vertices."""
    input:
        unpack(inputs_of("seeds", needs=["flow", "embeddings"])),
    output:
        "cache/seeds/{key}/{clip}/{part}.h5",
    log:
        "logs/seeds/{key}/{clip}/{part}.log",
    priority: priority_of("seeds")
    group:
        group_of("seeds")
    conda:
        ENVIRONMENT
    threads: threads_of("seeds")
    resources:
        **resources_of("seeds"),
    params:
        job=command,
        gpus=gpus_of("seeds"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule cut:
    """The cut of the embedding graph."""
    input:
        unpack(inputs_of("cut", needs=["flow", "seeds"])),
    output:
        "cache/cut/{key}/{clip}/{part}.h5",
    log:
        "logs/cut/{key}/{clip}/{part}.log",
    priority: priority_of("cut")
    group:
        group_of("cut")
    conda:
        ENVIRONMENT
    threads: threads_of("cut")
    resources:
        **resources_of("cut"),
    params:
        job=command,
        gpus=gpus_of("cut"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"


rule foreground:
    """From the cut to pixels."""
    input:
        unpack(inputs_of("foreground", needs=["frames", "flow", "embeddings", "seeds", "cut"])),
    output:
        "cache/foreground/{key}/{clip}/{part}.h5",
    log:
        "logs/foreground/{key}/{clip}/{part}.log",
    priority: priority_of("foreground")
    group:
        group_of("foreground")
    conda:
        ENVIRONMENT
    threads: threads_of("foreground")
    resources:
        **resources_of("foreground"),
    params:
        job=command,
        gpus=gpus_of("foreground"),
    shell:
        "{params.job} {output} {log} {threads} --gpus {params.gpus}"
