# What users get. From `publish` on, outputs are receipts: Snakemake deletes outputs, and must not delete a user's.


rule measure:
    """The objects' boxes and the camera's motion, in one span of a long clip."""
    input:
        unpack(inputs_of("measure", needs=["verdict", "tracks", "foreground"])),
    output:
        "cache/measure/{key}/{clip}/{part}.h5",
    log:
        "logs/measure/{key}/{clip}/{part}.log",
    priority: priority_of("measure")
    conda:
        ENVIRONMENT
    threads: threads_of("measure")
    resources:
        **resources_of("measure"),
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"


rule draw:
    """A span's masks and overlay, under the ids that all the measures give."""
    input:
        unpack(inputs_of("draw", needs=["verdict", "tracks", "foreground", "measure"])),
    output:
        "cache/draw/{key}/{clip}/{part}.h5",
    log:
        "logs/draw/{key}/{clip}/{part}.log",
    priority: priority_of("draw")
    conda:
        ENVIRONMENT
    threads: threads_of("draw")
    resources:
        **resources_of("draw"),
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"


rule publish:
    """Masks, tables, the overlay and exports, for one method and clip. A short one is measured and drawn here."""
    input:
        unpack(
            inputs_of("publish", needs=["stretches", "verdict", "tracks", "foreground", "measure", "draw"])
        ),
    output:
        "cache/publish/{key}/{clip}/{part}.json",
    log:
        "logs/publish/{key}/{clip}/{part}.log",
    priority: priority_of("publish")
    group:
        group_of("publish")
    conda:
        ENVIRONMENT
    threads: threads_of("publish")
    resources:
        **resources_of("publish"),
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"


rule score:
    """One clip's masks against its labels."""
    input:
        unpack(inputs_of("score", needs=["publish"])),
    output:
        "cache/score/{key}/{clip}/{part}.json",
    log:
        "logs/score/{key}/{clip}/{part}.log",
    priority: priority_of("score")
    group:
        group_of("score")
    conda:
        ENVIRONMENT
    threads: threads_of("score")
    resources:
        **resources_of("score"),
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"


rule summarise:
    """run.yaml, videos.csv, scores/ and report.html."""
    input:
        lambda wildcards: schedule().final_inputs(),
    output:
        report("cache/summary/{key}.txt", category="Summary", labels={"file": "objects found and scores"}),
    log:
        "logs/summary/{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"
