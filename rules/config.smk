# Sets `config` from config.yaml, each --configfile and each entry of --config, in that order.
#
# This stands in for the `configfile:` directive, whose merging knows no dotted keys: it would put bnn.cut.weight
# beside bnn: {cut: {weight: ...}}, with no sign of which came later. Its YAML also drops a repeated section.

import sys

ROOT = Path(workflow.basedir).parent
sys.path.insert(0, str(ROOT))  # A checkout runs its own code, whatever copy is installed.

from uvos.errors import UserError
from uvos.overrides import merge, read_assignment, read_file
from uvos.pipeline import session
from uvos.pipeline.invocation import Invocation

INVOCATION = Invocation(workflow)


def read_config(files, entries, replacing):
    for flags in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(word.partition("=")[0] in flags for word in sys.argv) > 1:
            raise UserError(f"{flags[0]}: Snakemake would heed only the last; put all their values after one")
    if spent := [path for path in files if not path.is_file()]:
        raise UserError(f"{spent[0]}: --configfile takes a file, not a pipe")
    defaults = [] if replacing else [ROOT / "config.yaml"]
    return merge(*map(read_file, [*defaults, *files]), *map(read_assignment, entries))


if not session.SUBMITTED:
    with session.exiting_in_one_line():
        config = read_config(*INVOCATION.take_config())
