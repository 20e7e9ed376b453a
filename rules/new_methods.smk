# A method that you add runs as it is: each of its stages that has no rule yet gets one here.

for name, needs in STAGES.items():
    with suppress(WorkflowError):
        getattr(rules, name)
        continue

    rule:
        name:
            name
        input:
            unpack(inputs_of(name, needs)),
        output:
            f"cache/{name}/{{key}}/{{clip}}/{{part}}.h5",
        log:
            f"logs/{name}/{{key}}/{{clip}}/{{part}}.log",
        priority: priority_of(name)
        group:
            group_of(name)
        conda:
            ENVIRONMENT
        threads: threads_of(name)
        resources:
            **resources_of(name),
        params:
            job=command,
            gpus=gpus_of(name),
        shell:
            "{params.job} {output} {log} {threads} --gpus {params.gpus}"
