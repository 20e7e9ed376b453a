# For tmnet.multicut.solver: nifty. Only conda-forge has it, and not for uvos's Python, so it runs in a
# process of its own. `make nifty` and `snakemake --sdm conda` both build this.
channels:
  - conda-forge
dependencies:
  - nifty=1.2.4
  - python=3.13
