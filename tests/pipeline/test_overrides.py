"""Every setting, through every way in, read back from inside the real Snakefile."""

import json
import os
import shutil
import subprocess
import sys
from functools import reduce
from typing import get_args

import pytest
import yaml
from pydantic import ValidationError

import uvos
from tests.pipeline.checkout import REPOSITORY, run
from uvos.errors import UserError
from uvos.methods import Methods
from uvos.overrides import read_assignment, read_file
from uvos.settings import Settings, parse
from uvos.stage import Section

# The target `download` plans nothing, so the settings need not name real files.
SNAKEMAKE = [sys.executable, "-m", "snakemake", "download", "--cores", "1"]
UVOS = [sys.executable, "-m", "uvos", "run"]
TELL = """
if {when}:
    Path(workflow.basedir, "told.json").write_text(settings.model_dump_json())
    sys.exit(0)
"""


def nested(flat):
    tree = {}
    for path, value in flat.items():
        *sections, name = path.split(".")
        reduce(lambda section, key: section.setdefault(key, {}), sections, tree)[name] = value
    return tree


def values_of(settings, paths):
    tree = settings.model_dump(mode="json")
    return {path: reduce(dict.get, path.split("."), tree) for path in paths}


def other_values(section, prefix=""):
    """For each setting, a value that it takes as it is, and that is not its default."""
    for name, default in section:
        path = prefix + name
        if isinstance(default, Section):
            yield from other_values(default, f"{path}.")
            continue
        kind = type(section).model_fields[name].annotation
        choices = [
            word for part in (kind, *get_args(kind)) for word in get_args(part) if isinstance(word, str)
        ]
        near = [default + 1, default / 2] if type(default) in (int, float) else []
        general = [True, False, 7, f"{name}:1", f"/nowhere/{name}", "cpu", ["bnn"], [[0, 0.5, 1, 1]]]
        candidates = [*near, *choices, *([word] for word in choices), *general, {"v": {"method": "bnn"}}]
        found = [value for value in candidates if is_a_change(path, value)]
        assert found, f"add a candidate for {path}"
        yield path, found[0]


def is_a_change(path, value):
    try:
        changed = Settings.model_validate(nested({path: value}))
    except ValidationError:
        return False
    return value == values_of(changed, [path])[path] != values_of(Settings(), [path])[path]


@pytest.fixture(scope="module")
def every(tmp_path_factory):
    return dict(other_values(Settings())) | {"results": str(tmp_path_factory.mktemp("results").resolve())}


@pytest.fixture
def home(tmp_path):
    for folder in ("workflow", "rules", "envs"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "config.yaml", tmp_path)
    (tmp_path / "uvos").symlink_to(REPOSITORY / "uvos")
    return tmp_path


def append(path, text):
    path.write_text(path.read_text() + text)


def saved(path, settings):
    path.write_text(settings if isinstance(settings, str) else yaml.safe_dump(settings))
    return path.name


def told(home):
    return Settings.model_validate(json.loads((home / "workflow/told.json").read_text()))


def settings_of(command, home):
    append(home / "workflow/Snakefile", TELL.format(when=True))
    run(command, home)
    return told(home)


def typed(value):
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


def entries(flat):
    """As after --config, where only what follows the = may hold dots."""
    for path, value in flat.items():
        section, _, rest = path.partition(".")
        yield f"{section}={typed({rest: value} if rest else value)}"


def edited(home, flat):
    saved(home / "config.yaml", nested(flat))
    return SNAKEMAKE


WAYS = {
    "--set": lambda home, flat: [
        *UVOS,
        *(f"--set={path}={typed(value)}" for path, value in flat.items()),
        *["--", "download"],
    ],
    "--config, dotted": lambda home, flat: [*SNAKEMAKE, "--config", *entries(flat)],
    "--config, nested": lambda home, flat: [*SNAKEMAKE, "--config", *entries(nested(flat))],
    "file, dotted": lambda home, flat: [*SNAKEMAKE, "--configfile", saved(home / "a.yaml", flat)],
    "file, nested": lambda home, flat: [*SNAKEMAKE, "--configfile", saved(home / "a.yaml", nested(flat))],
    "file, for uvos run": lambda home, flat: [
        *UVOS,
        *["--", "download", "--configfile", saved(home / "a.yaml", flat)],
    ],
    "config.yaml": edited,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_setting_arrives(way, every, home):
    assert values_of(settings_of(WAYS[way](home, every), home), every) == every


def test_every_setting_of_a_variant_arrives(every, home):
    shared = ("quality", "stability", "weights", "flow", "features", "edges")
    changes = {
        method: {path: value for path, value in every.items() if path.split(".")[0] in (*shared, method)}
        for method in Methods.model_fields
    }
    variants = {f"{method}-0.5": {"method": method} | flat for method, flat in changes.items()}
    settings = settings_of([*UVOS, "--set", f"variants={typed(variants)}", "--", "download"], home)
    for method, flat in changes.items():
        assert values_of(settings.chosen()[f"{method}-0.5"][1], flat) == flat
    assert settings.bnn == Settings().bnn


def test_every_setting_of_segment_arrives(every, monkeypatch):
    def stop(settings, *_, **__):
        raise InterruptedError(settings)

    monkeypatch.setattr("uvos.api.make_plan", stop)
    refused = ("input", "results", "methods", "device", "variants", "outputs", "cluster", "truth")
    flat = {path: value for path, value in every.items() if path.split(".")[0] not in refused}
    for keywords in (flat, nested(flat)):
        with pytest.raises(InterruptedError) as stopped:
            uvos.segment("clip.mp4", **keywords)
        assert values_of(stopped.value.args[0], flat) == flat
    with pytest.raises(UserError, match="outputs: a setting of the workflow"):
        uvos.segment("clip.mp4", **{"outputs.overlays": False})


def test_every_setting_reaches_a_job_on_a_cluster(every, home):
    """The stand-in for sbatch runs the job at once, but the user has deleted their file by then."""
    flat = every | {"input": """/Anna's "best" $(clips)"""}
    in_file = {path: value for path, value in flat.items() if path != "input"}
    scripts = {
        "sbatch": f'rm {home}/a.yaml; for word; do case $word in --wrap=*) sh -c "${{word#*=}}";; esac; done',
        **dict.fromkeys(["srun", "sacct", "sacctmgr", "scontrol", "sinfo", "squeue", "scancel"], ""),
    }
    (home / "bin").mkdir()
    for name, script in scripts.items():
        (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\nexit {int(name == 'sbatch')}\n")
        (home / "bin" / name).chmod(0o755)
    append(home / "workflow/Snakefile", TELL.format(when="workflow.remote_exec"))
    append(home / "workflow/Snakefile", 'rule job:\n    output: "done"\n    shell: "true"\n')
    command = [sys.executable, "-m", "snakemake", "download", "job", "--until", "job"]
    command += ["--profile", "workflow/profiles/slurm", "--retries", "0", "--slurm-no-account"]
    command += ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1"]
    command += ["--configfile", saved(home / "a.yaml", in_file), "--config", f"input={flat['input']}"]
    console = run(command, home, 1, {"PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"})
    assert (home / "workflow/told.json").exists(), console
    assert values_of(told(home), flat) == flat


@pytest.mark.parametrize("program", ["snakemake", "uvos"])
def test_the_later_source_wins_however_each_spells_its_keys(program, home):
    """Source n sets the settings from the nth on to n, so each must show in just one."""
    names = ["window", "weight", "embedding_weight", "motion_weight", "embedding_variance", "motion_variance"]
    cuts = [dict.fromkeys(names[n:], n + 1) for n in range(len(names))]
    dotted = [{f"cut.{name}": value for name, value in cut.items()} for cut in cuts]
    saved(home / "config.yaml", {"bnn": dotted[0]})
    first, second = saved(home / "a.yaml", {"bnn.cut": cuts[1]}), saved(home / "b.yaml", {"bnn": dotted[2]})
    words = [f"bnn={typed(bnn)}" for bnn in ({"cut": cuts[3]}, dotted[4], {"cut": cuts[5]})]
    if program == "snakemake":
        command = [*SNAKEMAKE, "--config", *words, "--configfile", first, second]
    else:
        command = [*UVOS, "--set", words[0], "--", "download", "--config", words[1], "--configfile", first]
        command += ["-C", words[2], "--configfile", second, saved(home / "empty.yaml", "")]
    cut = settings_of(command, home).bnn.cut
    assert [getattr(cut, name) for name in names] == [1, 2, 3, 4, 5, 6]


def test_snakemake_reads_files_and_names_as_they_were_typed(home):
    saved(home / "config.yaml", "# Nothing yet\n")
    file = saved(home / "a.yaml", "frames:\n  start: 010\nbnn:\nframes:\n  end: 00:01:30\n")
    words = ["--configfile", file, "--config", "input=2024_01", "sequences=001", "truth=take #2"]
    settings = settings_of([*SNAKEMAKE, *words], home)
    assert (settings.frames.start, settings.frames.end) == (10, 90)
    assert (settings.input.name, settings.sequences, settings.truth.name) == ("2024_01", ("001",), "take #2")


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (
            [*SNAKEMAKE, "--config", "quality=fast", "-C", "split=train"],
            "--config: Snakemake would heed only",
        ),
        ([*SNAKEMAKE, "--configfile", "/dev/stdin"], "/dev/stdin: --configfile takes a file"),
        ([*UVOS, "--set", "frame rate=3"], "frame rate: no such setting"),
        ([*UVOS, "--set", "fast"], "fast: expected KEY=VALUE"),
        ([*UVOS, "--", "--configfile", "lost.yaml"], "lost.yaml: No such file"),
    ],
)
def test_a_setting_that_would_be_lost_stops_the_run(command, line, home):
    done = subprocess.run(command, cwd=home, input="{}", capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"uvos: {line}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("---\n# frames:\n", {}),
        ("frames:\nbnn:\n  cut:\nvariants:\noutputs:\n  exports:\n", {}),
        ("frames: {start: 2}\nframes: {end: 3}\nframes:\n", {"frames.start": 2, "frames.end": 3}),
        ("frames: {stride: 2}\nframes.stride: 2", {"frames.stride": 2}),
        (
            "frames: {start: 010, stride: 010, rate: 1e1}",
            dict.fromkeys(["frames.start", "frames.stride", "frames.rate"], 10),
        ),
        ("frames:\n  start: 1:30\n  end: 01:02:03.5", {"frames.start": 90, "frames.end": 3723.5}),
        ("frames: {start: 00:01:30, end: '90:00'}", {"frames.start": 90, "frames.end": 5400}),
        ("stability: no\nbnn.cut.causal: On", {"stability": False, "bnn.cut.causal": True}),
        ("sequences: [001, no, 2024-01-31, 'null']", {"sequences": ["001", "no", "2024-01-31", "null"]}),
        (
            "cluster.partition: 2080\noutputs.exports: mot, cutouts",
            {"cluster.partition": "2080", "outputs.exports": ["mot", "cutouts"]},
        ),
        ('{\n\t"frames": {"stride": 2, "end": null}\n}', {"frames.stride": 2}),
    ],
)
def test_a_file_means_what_was_typed(text, expected, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    assert parse(read_file(tmp_path / "a.yaml")) == Settings.model_validate(nested(expected))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("frames:\n  stride: yes", "frames.stride: should be a valid integer"),
        ("frames:\n  stride:", "frames.stride: should be a valid integer"),
        ("frames:\n  start: 1:75", "frames.start: should be seconds, minutes:seconds or"),
        ("frames:\n  start: 1,5", "frames.start: should be a valid number"),
        ("framez:", "framez: no such setting"),
        ("frames.end: 2\nframes:\n  end: null", "a.yaml: frames.end is set twice, to 2 and to null"),
        ("frames:\n\tstride: 2", "a.yaml, line 2: holds a tab"),
        ("split:\xc2\xa0val\nquality: fast", "a.yaml, line 1: holds a tab or a no-break space"),
        ("split: val\nframes: {end: 2]", "a.yaml, line 2: not valid YAML"),
        ("quality=fast", "a.yaml: expected settings such as"),
        ("input: caf\xe9.mp4", "a.yaml: not text in UTF-8"),
    ],
)
def test_a_mistake_in_a_file_is_named_in_one_line(text, words, tmp_path):
    (tmp_path / "a.yaml").write_text(text, "latin-1")
    with pytest.raises(UserError) as caught:
        parse(read_file(tmp_path / "a.yaml"))
    assert words in str(caught.value) and "\n" not in str(caught.value)


def test_a_variant_may_build_on_another_and_be_changed_later(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "variants:\n"
        "  base: &base {method: bnn, bnn.cut.window: 2, bnn.cut.weight: 1}\n"
        "  w0.5: {bnn: {cut: {weight: 0.5}}, <<: *base}\n"
    )
    later = ["variants.base.bnn.cut.window=3", "variants.w0.5={bnn.cut.causal: true}"]
    chosen = parse(read_file(tmp_path / "a.yaml"), *map(read_assignment, later)).chosen()
    cuts = {name: settings.bnn.cut for name, (_, settings) in chosen.items()}
    assert {name: (cut.window, cut.weight, cut.causal) for name, cut in cuts.items()} == {
        "base": (3, 1, False),
        "w0.5": (2, 0.5, True),
    }


def test_null_on_the_command_line_takes_a_value_back():
    earlier = {"frames.end": 2, "truth": "labels"}
    assert parse(earlier, *map(read_assignment, ["frames={end: null}", "truth=null"])) == Settings()
    assert parse(read_assignment("input=[2024] lake.mp4")).input.name == "[2024] lake.mp4"
