# What users get. These rules' outputs are receipts: Snakemake deletes outputs, and must not delete a user's file.


rule publish:
    """Masks, the table of objects, the overlay and exports, for one method and clip."""
    input:
        inputs_of("publish"),
    output:
        "cache/publish/{key}/{clip}/{part}.json",
    log:
        "logs/publish/{key}/{clip}/{part}.log",
    priority: schedule.priority("publish", CORES)
    group:
        group_of("publish")
    conda:
        ENVIRONMENT
    threads: threads_of("publish")
    resources:
        **resources_of("publish"),
    params:
        job=FORKED_JOB,
    shell:
        "{params.job} {output} {log} {threads}"


rule score:
    input:
        inputs_of("score"),
    output:
        "cache/score/{key}/{clip}/{part}.json",
    log:
        "logs/score/{key}/{clip}/{part}.log",
    group:
        group_of("score")
    conda:
        ENVIRONMENT
    threads: threads_of("score")
    resources:
        **resources_of("score"),
    params:
        job=FORKED_JOB,
    shell:
        "{params.job} {output} {log} {threads}"


rule summarise:
    """run.yaml, videos.csv, scores/ and report.html."""
    input:
        lambda wildcards: undated(task.output for task in plan.final_tasks()),
    output:
        report(plan.summary, category="Summary", labels={"file": "objects found and scores"}),
    log:
        plan.log("summary"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=FORKED_JOB,
    shell:
        "{params.job} {output} {log} {threads}"
