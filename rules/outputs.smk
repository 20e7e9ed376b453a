# What users get. These rules' outputs are receipts: Snakemake deletes outputs, and must not delete a user's file.


rule publish:
    """Masks, tables, the overlay and exports, for one method and clip."""
    input:
        unpack(inputs_of("publish", needs=["stretches", "verdict", "tracks", "foreground"])),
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
