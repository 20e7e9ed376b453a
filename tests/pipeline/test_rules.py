"""The rules as a Snakemake user meets them."""

import re
import sys

from tests.pipeline.checkout import REPOSITORY, Checkout, read_masks, run, sliding_square, write_frames
from uvos.pipeline.schedule import Request
from uvos.pipeline.stages import needs_by_name
from uvos.settings import parse


def test_each_stage_has_a_rule_that_names_what_it_reads():
    text = "".join(file.read_text() for file in REPOSITORY.glob("rules/*.smk"))
    listed = re.findall(r'inputs_of\(\s*"(\w+)",?(?:\s*needs=\[(.*?)\])?', text, re.DOTALL)
    declared = {name: set(re.findall(r"\w+", needs)) - {"models"} for name, needs in listed}
    lined = {"lined": {"method": "fusion", "fusion.lines": True}}
    stages = needs_by_name(parse({"methods": "fusion,bnn,tmnet,lined", "variants": lined}))
    assert {name: declared.get(name) for name in stages} == stages


def test_the_rules_use_only_what_snakemake_documents():
    files = [REPOSITORY / "workflow/Snakefile", *REPOSITORY.glob("rules/*.smk")]
    text = "".join(file.read_text() for file in files)
    assert set(re.findall(r"\bworkflow\.(\w+)", text)) == {"basedir", "cores"}


def test_what_snakemake_does_not_document_still_works(tmp_path):
    (tmp_path / "a.yaml").write_text("a: 1")
    (tmp_path / "Snakefile").write_text(
        "from uvos.pipeline.invocation import Invocation\n"
        "asked = Invocation(workflow)\n"
        "asked.limit('ours', 3), asked.limit('theirs', 3)\n"
        "def tell(wildcards):\n"
        "    request = asked.request(1, asked.submits)\n"
        "    print([file.name for file in asked.take_config()[0]], asked.take_config(), request)\n"
        "    return []\n"
        "rule prune:\n    input: tell\n    resources: ours=9, theirs=9\n    shell: 'true'\n"
    )
    words = "prune -n -c 1 -j 2 -R prune --resources theirs=5 --set-threads prune=1 --configfile a.yaml"
    console = run(
        [sys.executable, "-m", "snakemake", *words.split()], tmp_path, 0, {"PYTHONPATH": str(REPOSITORY)}
    )
    named = frozenset(["prune"])
    request = Request(
        named, 1, True, executes=False, lists_all=False, forced=named, by_rule=True, tuned=named
    )
    assert f"['a.yaml'] ([], [], False) {request}" in console and "ours=3, theirs=5" in console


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
