# These run where Snakemake does, since a cluster's nodes may have no internet.


rule download_model:
    output:
        "cache/models/{model}.txt",
    log:
        "logs/models/{model}.log",
    priority: 100  # Or every core would come to wait for it.
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=FORKED_JOB,
    shell:
        "{params.job} {output} {log} {threads}"


# Having no output, each runs whenever it is asked for.
for target, inputs in {"download": [], "prune": [], "tables": rules.all.input}.items():

    rule:
        name:
            target
        input:
            inputs,
        log:
            plan.log(target),
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=1000,
        params:
            job=f"{JOB} {target}",
        shell:
            "{params.job} {log} {threads}"
