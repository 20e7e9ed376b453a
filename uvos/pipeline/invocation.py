"""All that uvos takes from Snakemake beyond its documented API. The rules use nothing else of the kind.

A Snakefile has no documented way to learn how it was called, nor to set a resource's limit as it runs.
``tests/pipeline/test_rules.py`` tries each of these against the installed release.
"""

from pathlib import Path
from typing import Any

from uvos.pipeline.schedule import Request

_TARGETS = frozenset(["all", "tables", "prune", "download", "train"])


class Invocation:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    def take_config(self) -> tuple[list[Path], list[str], bool]:
        """The files of --configfile, the entries of --config, and whether they replace config.yaml.

        ``config`` has them already merged, with no sign of which came later. They are then withheld from a
        cluster's jobs, which have the plan: those would open the files again hours later, and get the entries
        on a command line where a quote or a $ in a name is shell code.
        """
        given = self._workflow.config_settings
        taken = list(given.configfiles), list(given.config_args), given.replace_workflow_config
        given.configfiles = given.config_args = []
        return taken

    @property
    def submits(self) -> bool:
        """Whether jobs go to a cluster. A profile could say so only in settings that --config replaces."""
        return self._workflow.resource_settings.nodes is not None

    def request(self, cores: int, on_cluster: bool) -> Request:
        """Known only once the rules are read.

        A dry run must take no lock, and a forced one must see the finished jobs that are otherwise hidden.
        """
        workflow = self._workflow
        dag, resources = workflow.dag_settings, workflow.resource_settings
        only_looks = workflow.execution_settings is None
        return Request(
            targets=_TARGETS.intersection(dag.targets) or frozenset(["all"]),
            cores=cores,
            on_cluster=on_cluster,
            executes=not (only_looks or workflow.output_settings.dryrun),
            lists_all=only_looks or dag.forceall,
            forced=frozenset(each.removeprefix("cache/").partition("/")[0] for each in dag.forcerun),
            by_rule=bool(dag.forceall or dag.forcerun or dag.until or dag.omit_from),
            tuned=frozenset([*resources.overwrite_resources, *resources.overwrite_threads]),
        )

    def limit(self, resource: str, amount: int) -> None:
        """Unless --resources does.

        A profile's limits cannot follow the settings, and --resources for any one would drop them all.
        """
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, amount)
