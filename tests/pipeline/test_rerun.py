"""After one real run, a dry run must name exactly the jobs downstream of each change."""

import os
import shutil

import pytest

from tests.io.samples import encode
from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames

CHAIN = ["frames", "flow", "speed", "tracks", "publish"]


def onward(first, clips=("folder", "video")):
    """The jobs from ``first`` on. Only the folder has labels, so only it is scored."""
    jobs = [f"{rule}:{clip}" for rule in CHAIN[CHAIN.index(first) :] for clip in clips]
    return [*jobs, *["score:folder"] * ("folder" in clips), "summary"]


def keeping_its_date(path, write):
    before = path.stat()
    write()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_frame(run):
    """Not even its size changes."""
    path = run.root / "input/folder/00002.bmp"
    keeping_its_date(path, lambda: path.write_bytes(path.read_bytes()[:-1] + b"\x00"))


def replace_video(run):
    path = run.root / "input/video.mp4"
    keeping_its_date(path, lambda: encode(path, sliding_square(seed=5)[0]))


def use_another_input_of_the_same_name(run):
    write_frames(run.root / "elsewhere/folder", sliding_square(seed=6)[0], ".bmp")
    return {"input": "elsewhere"}


def make_harmless_edits(run):
    run.edit(
        "uvos/toy/speed.py", "def run(job, settings):\n", 'def run(job,settings):  # Why.\n    """What."""\n'
    )
    run.edit("uvos/bnn/graph.py", "\ndef run(", "\nUNRELATED = 1\n\n\ndef run(")
    run.edit("uvos/cues/fields.py", '"""', '"""Reworded. ')
    run.edit("uvos/stage.py", "\nclass Reader(", "\ndef unused():\n    pass\n\n\nclass Reader(")
    run.edit("uvos/cues/settings.py", '= "dis"', '= "flownet2"')  # config.yaml still says dis.
    run.edit("uvos/models.py", "ed25f3a3", "00000000")


def move_results(run):
    (run.root / "results").rename(run.root / "moved")
    shutil.rmtree(run.root / "moved/.snakemake")
    return {"results": "moved"}


NEW_SPEED = "uvos/toy/speed.py", "axis=-1).mean(0)", "axis=-1).max(0)"
CHANGES = {
    "a fresh copy of code, input and results": (lambda run: None, []),
    "moved results": (move_results, []),
    "comments, layout, defaults and unused code": (make_harmless_edits, []),
    "a tracker's setting": (lambda run: {"toy": "{tracks.threshold: 0.9}"}, onward("tracks")),
    "the resolution": (lambda run: {"frames": "{resolution: 64}"}, onward("frames")),
    "an output setting": (lambda run: {"outputs": "{overlays: false}"}, onward("publish")),
    "weights": (lambda run: run.set_gain(2.0), onward("speed")),
    "a stage's code": (lambda run: run.edit(*NEW_SPEED), onward("speed")),
    "code that a stage imports": (
        lambda run: run.edit("uvos/cues/dis.py", "\ndef halved_grey(", "\nNEW = 1\n\n\ndef halved_grey("),
        onward("flow"),
    ),
    "output code": (
        lambda run: run.edit("uvos/outputs/table.py", "round(time, 6)", "time"),
        onward("publish"),
    ),
    "the cache's format": (
        lambda run: run.edit("uvos/io/cache.py", "FORMAT = ", "FORMAT = 1 + "),
        onward("frames"),
    ),
    "an edited frame": (edit_frame, onward("frames", ["folder"])),
    "an added frame": (
        lambda run: os.link(run.root / "input/folder/00005.bmp", run.root / "input/folder/00006.bmp"),
        onward("frames", ["folder"]),
    ),
    "a removed frame": (
        lambda run: (run.root / "input/folder/00003.bmp").unlink(),
        onward("frames", ["folder"]),
    ),
    "a replaced video": (replace_video, onward("frames", ["video"])),
    "another input of the same name": (
        use_another_input_of_the_same_name,
        [job.replace(":", ":elsewhere-") for job in onward("frames", ["folder"])],
    ),
    "an added video": (
        lambda run: os.link(run.root / "input/video.mp4", run.root / "input/more.mp4"),
        onward("frames", ["more"]),
    ),
    "a removed video": (lambda run: (run.root / "input/video.mp4").unlink(), ["summary"]),
    "an added variant": (
        lambda run: {"methods": "toy,strict", "variants": "{strict: {method: toy, toy.tracks.threshold: 2}}"},
        onward("tracks"),
    ),
    "a label": (lambda run: (run.root / "truth/folder/00001.png").unlink(), ["score:folder", "summary"]),
    "a deleted mask": (
        lambda run: (run.root / "results/masks/toy/video/00001.png").unlink(),
        onward("publish", ["video"]),
    ),
}
CONFIG = {"input": "input", "truth": "truth"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = Checkout.copy(tmp_path_factory.mktemp("finished"))
    frames, masks = sliding_square()
    write_frames(run.root / "input/folder", frames, ".bmp")
    write_frames(run.root / "truth/folder", masks)
    encode(run.root / "input/video.mp4", sliding_square(seed=1)[0])
    # Forked runs share a hash seed, which would hide a key that depends on the order of a set.
    run.run(environment={"PYTHONHASHSEED": "1"}, **CONFIG)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return Checkout(shutil.copytree(finished.root, tmp_path / "copy", copy_function=shutil.copy))


@pytest.mark.parametrize("change", CHANGES)
def test_exactly_what_is_downstream_runs_again(run, change):
    make, expected = CHANGES[change]
    if change in ("an edited frame", "a replaced video", "a stage's code"):
        assert run.pending(**CONFIG) == []  # So that this copy's files are remembered as they were.
    assert run.pending(**CONFIG | (make(run) or {})) == sorted(expected)


def test_going_back_to_a_setting_brings_its_masks_back_and_prune_drops_the_other(run):
    masks, config = run.root / "results/masks/toy/folder", CONFIG | {"sequences": "folder"}
    first = read_masks(masks)
    assert "no moving object" in run.run(**config, toy="{tracks.threshold: 99}")
    assert first.any() and not read_masks(masks).any()

    assert "\ntracks " not in run.run(**config)
    assert (read_masks(masks) == first).all()

    (run.root / "results/cache/notes.h5").touch()
    run.run("prune", **CONFIG)
    kept = sorted(path.relative_to(run.root).parts[2] for path in run.root.glob("results/cache/**/*.h5"))
    assert kept == sorted([*CHAIN[:-1] * 2, "notes.h5"])
    assert "\nprune " in run.run("prune", "--dry-run", **CONFIG)


def test_a_forced_stage_takes_all_that_follows_with_it(run):
    assert run.pending("--forcerun", "speed", **CONFIG) == sorted(onward("speed"))
