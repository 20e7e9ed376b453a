# Sets `config` from config.yaml, each --configfile and each entry of --config, in that order.
#
# This stands in for the `configfile:` directive, whose merging knows no dotted keys: it would put bnn.cut.weight
# beside bnn: {cut: {weight: ...}}, with no sign of which came later. Its YAML also drops a repeated section.

import sys

ROOT = Path(workflow.basedir).parent
sys.path.insert(0, str(ROOT))  # A checkout runs its own code, whatever copy is installed.

from uvos.errors import UserError
from uvos.overrides import merge, read_assignment, read_file


def read_config(given):
    for flags in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(word.partition("=")[0] in flags for word in sys.argv) > 1:
            raise UserError(f"{flags[0]}: Snakemake would heed only the last; put all their values after one")
    if spent := [path for path in given.configfiles if not path.is_file()]:
        raise UserError(f"{spent[0]}: --configfile takes a file, not a pipe")
    defaults = [] if given.replace_workflow_config else [ROOT / "config.yaml"]
    return merge(*map(read_file, [*defaults, *given.configfiles]), *map(read_assignment, given.config_args))


if not workflow.remote_exec:
    try:
        config = read_config(workflow.config_settings)
    except UserError as error:
        sys.exit(f"uvos: {error}")
    # Jobs on a cluster take their settings from the plan. Snakemake would have them open the files again,
    # hours later, and would put the entries on a command line where a quote or a $ in a name is shell code.
    workflow.config_settings.configfiles = workflow.config_settings.config_args = []
