# One rule for each stage of the chosen methods. The stages are declared in uvos/*/stages.py.

for name, gpu in dict.fromkeys((step.name, step.gpu) for step in plan.steps.values()):
    keys = [step.key for step in plan.steps.values() if (step.name, step.gpu) == (name, gpu)]
    cached = f"cache/{name}/{{key}}/{{clip}}/{{part}}.h5"

    rule:
        # Variants can make one stage run with a network and without, as with flow.
        name:
            f"{name}_{'gpu' if gpu else 'cpu'}" if workflow.is_rule(name) else name
        input:
            inputs_of(name),
        output:
            cached if settings.cache.keep else temp(cached),
        log:
            f"logs/{name}/{{key}}/{{clip}}/{{part}}.log",
        wildcard_constraints:
            key="|".join(keys),
        priority: schedule.priority(name, CORES)
        group:
            group_of(name)
        conda:
            ENVIRONMENT
        threads: threads_of(name)
        resources:
            **resources_of(name, gpu),
        params:
            job=FORKED_JOB,
            seats=SEATS if gpu else [],
        shell:
            "{params.job} {output} {log} {threads} {params.seats}"
