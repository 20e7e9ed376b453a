# These run where Snakemake does, since a cluster's nodes may have no internet.


rule download_model:
    output:
        "cache/models/{model}.txt",
    log:
        "logs/models/{model}.log",
    priority: 1000  # Or every core would come to wait for it.
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=command,
    shell:
        "{params.job} {output} {log} {threads}"


# Having no output, each of these runs whenever it is asked for.
rule download:
    """The datasets that the setting `download` lists."""
    log:
        f"logs/download/{RUN_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=command,
    shell:
        "{params.job} download {log} {threads}"


rule prune:
    """Deletes the cache files that this run would not read, after any other target is made."""
    input:
        results_if_asked,
    log:
        f"logs/prune/{RUN_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=command,
    shell:
        "{params.job} prune {log} {threads}"


rule tables:
    """The papers' tables, from a run of their variants."""
    input:
        results_if_asked,
    log:
        f"logs/tables/{RUN_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=command,
    shell:
        "{params.job} tables {log} {threads}"
