"""The rules as a Snakemake user meets them."""

import re
import sys

from tests.pipeline.checkout import REPOSITORY, Checkout, read_masks, run, sliding_square, write_frames
from uvos.pipeline.stages import needs_by_name
from uvos.settings import parse


def test_each_stage_has_a_rule_that_names_what_it_reads():
    text = "".join(file.read_text() for file in REPOSITORY.glob("rules/*.smk"))
    listed = re.findall(r'inputs_of\(\s*"(\w+)",?(?:\s*needs=\[(.*?)\])?', text, re.DOTALL)
    declared = {name: set(re.findall(r"\w+", needs)) - {"models"} for name, needs in listed}
    lined = {"lined": {"method": "fusion", "fusion.lines": True}}
    stages = needs_by_name(parse({"methods": "fusion,bnn,tmnet,lined", "variants": lined}))
    assert {name: declared.get(name) for name in stages} == stages


def test_the_manual_draws_only_what_the_rule_graph_has(tmp_path):
    clip = write_frames(tmp_path / "clip", sliding_square(3)[0])
    config = [f"input={clip}", f"results={tmp_path / 'results'}", "methods=fusion,bnn,tmnet"]
    graph = run([sys.executable, "-m", "snakemake", "--rulegraph", "--config", *config], REPOSITORY)
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[first], names[second]) for first, second in re.findall(r"(\d+) -> (\d+)", graph)}
    picture = (REPOSITORY / "docs/extending.md").read_text().partition("```mermaid")[2].partition("```")[0]
    drawn = set(re.findall(r"(?=\b(\w+) --> (\w+))", picture))
    assert drawn <= edges and {name for edge in drawn for name in edge} >= {*names.values()} - {
        "download_model",
        "all",
    }


def test_a_clip_that_kills_its_batch_costs_no_other_and_targets_combine(tmp_path):
    checkout = Checkout.copy(tmp_path)
    for name, length in (("fatal", 5), ("good", 4)):
        write_frames(tmp_path / "input" / name, sliding_square(length)[0])
    checkout.edit(
        "uvos/toy/speed.py",
        "    gain =",
        "    if job.length == 5:\n        os.kill(os.getpid(), 9)\n    gain =",
    )
    console = checkout.run("--cores", "1", input="input", status=1)
    assert re.search("FAILED fatal: .*a job was killed", console)
    assert read_masks(tmp_path / "results/masks/toy/good").any()

    before = {file: file.stat().st_ino for file in tmp_path.glob("results/cache/flow/*/good_*/*.h5")}
    checkout.run("all", "prune", input="input/good", toy="{tracks.threshold: 99}")
    assert not read_masks(tmp_path / "results/masks/toy/good").any()
    assert {file: file.stat().st_ino for file in tmp_path.glob("results/cache/flow/**/*.h5")} == before
    assert len(list(tmp_path.glob("results/cache/tracks/**/*.h5"))) == 1
