# Snakemake applies this profile to every run. The command line overrides it.

# One bad video must not stop the others.
keep-going: true
# Outputs are renamed into place when whole, so a killed job leaves none that is incomplete.
ignore-incomplete: true
# Code, settings and content are in the files' names, so Snakemake need not track them too.
rerun-triggers: mtime
# The default scheduler starts a solver whenever a job ends, which takes longer than the small jobs.
scheduler: greedy
# A failed job prints its own line. Add `--quiet host` to see each job as it starts.
quiet: [rules, host]
