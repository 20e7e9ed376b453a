"""Whatever befalls the footage, the cache or the disk, the same command ends with the right result."""

import json
import resource
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from tests.io.samples import encode
from tests.pipeline.checkout import Checkout, contents, read_masks, rows, sliding_square, videos, write_frames

FRAMES, TRUTH = sliding_square(8)
CONFIG = {"input": "cam", "truth": "truth", "cache": "{chunk: 4}"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """``MEANWHILE`` is a shell command that runs after the planning and before the first job."""
    run = Checkout.copy(tmp_path_factory.mktemp("finished"))
    run.edit(
        "rules/common.smk", "onstart:\n", 'onstart:\n    os.system(os.environ.get("MEANWHILE", "true"))\n'
    )
    write_frames(run.root / "cam", FRAMES)
    write_frames(run.root / "truth/cam", TRUTH)
    run.run(**CONFIG)
    return run


@pytest.fixture
def run(finished, tmp_path):
    return Checkout(shutil.copytree(finished.root, tmp_path / "copy"))


def published(run):
    results = run.root / "results"
    return {
        file.relative_to(results): content
        for kind in ("masks", "objects", "scores")
        for file, content in contents(results / kind).items()
    }


def test_footage_that_is_swapped_during_a_run_is_not_cached_and_one_that_grows_is_read(run, finished):
    swapped = encode(run.root / "swapped.mp4", FRAMES).read_bytes()
    encode(run.root / "other.mp4", FRAMES[:, :, ::-1])
    (run.root / "input").mkdir()
    (run.root / "swapped.mp4").rename(run.root / "input/swapped.mp4")
    write_frames(run.root / "input/growing", FRAMES)
    meanwhile = f"cd {run.root}/input; cp ../other.mp4 swapped.mp4; cp growing/00000.png growing/00008.png"
    console = run.run(input="input", status=1, environment={"MEANWHILE": meanwhile})
    assert console.splitlines()[-1].endswith(
        "swapped.mp4: changed during the run; run the same command again"
    )
    expected = read_masks(finished.root / "results/masks/toy/cam")
    assert np.array_equal(read_masks(run.root / "results/masks/toy/growing"), expected)

    (run.root / "input/swapped.mp4").write_bytes(swapped)
    run.run(input="input/swapped.mp4")
    found = read_masks(run.root / "results/masks/toy/swapped") > 0
    assert (found & TRUTH).sum() / (found | TRUTH).sum() > 0.4


def test_labels_and_weights_that_change_during_a_run_are_not_cached(run):
    (run.root / "truth/cam/00003.png").unlink()
    write_frames(run.root / "other", FRAMES[:2])
    for file, config in (("truth/cam/00004.png", CONFIG), ("uvos/toy/gain.safetensors", {"input": "other"})):
        swap = f"cd {run.root}; cp truth/cam/00000.png truth/cam/00004.png"
        if "gain" in file:
            shutil.copy(run.root / file, run.root / "gain")
            run.set_gain(0.0)
            swap = f"cd {run.root}; cp gain {file}"
        assert "changed during the run" in run.run(**config, status=1, environment={"MEANWHILE": swap})
    assert not list(run.root.glob("results/cache/speed/*/other_*/*.h5"))


def test_damaged_caches_are_made_again_by_the_job_that_meets_them(run, finished):
    cache = run.root / "results/cache"
    for file in cache.glob("speed/**/*.h5"):
        with h5py.File(file) as stored:
            datasets = [frame["speed"].id for frame in stored.values() if "speed" in frame]
            chunks = [dataset.get_chunk_info(0) for dataset in datasets]
        with file.open("r+b") as stream:
            for chunk in chunks:
                stream.seek(chunk.byte_offset + chunk.size // 4)
                stream.write(bytes(chunk.size // 2))
    next(cache.glob("flow/**/*.h5")).write_bytes(b"")
    shutil.rmtree(cache / "tracks")
    shutil.rmtree(run.root / "results/masks")
    assert "is damaged; making it again" in run.run(**CONFIG)
    assert published(run) == published(finished)


def test_files_that_a_power_cut_emptied_are_made_again(run, finished):
    results = run.root / "results"
    emptied = ["cache/contents.json", "cache/frames/*/*/*.json", "cache/publish/*/*/*", "cache/score/*/*/*"]
    emptied += [
        ".manifests/**/*.json",
        "benchmarks/**/*.tsv",
        "run.yaml",
        "videos.csv",
        "masks/*/*/00002.png",
    ]
    for file in (file for pattern in emptied for file in results.glob(pattern)):
        file.write_bytes(b"")
    assert "Traceback" not in run.run(**CONFIG)
    assert published(finished).items() <= published(run).items()
    assert videos(results)["cam"]["objects"] == "1"


@pytest.mark.parametrize("manifest", ["emptied", "of format 1"])
def test_the_cache_tells_which_footage_a_manifest_was_of(run, finished, manifest):
    results, file = run.root / "results", run.root / "results/.manifests/toy/cam.json"
    file.write_text("" if manifest == "emptied" else json.dumps(json.loads(file.read_text())["files"]))
    file.with_suffix(".csv").unlink()
    run.run(input="cam", frames="{start: 0.24}")
    assert [int(row["object"]) for row in rows(results / "objects/toy/cam.csv")] == [1] * 6 + [2] * 2
    assert list(videos(results)) == ["cam"] and len(read_masks(results / "masks/toy/cam")) == 8


def test_a_disk_that_is_full_from_the_start_is_one_line(run, finished):
    done = subprocess.run(
        run.command(**CONFIG, toy="{tracks.threshold: 2}"),
        cwd=run.root,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.endswith("results: File too large\n")
    assert "Traceback" not in done.stderr and published(run) == published(finished)
