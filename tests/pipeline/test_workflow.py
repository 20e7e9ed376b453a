"""Real Snakemake runs of the toy method on small clips."""

import csv
import json
import os
import re
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
import yaml

from tests.io.samples import encode
from tests.pipeline import stand_in_torch
from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames
from uvos.io.cache import CacheReader
from uvos.pipeline.planning import make_plan
from uvos.pipeline.summary import summarise
from uvos.settings import parse

ODD_NAME = 'it\'s a {clip} [1] $HOME; "ü" 猫'
FRAMES, TRUTH = sliding_square(9)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = Checkout.copy(tmp_path_factory.mktemp("a checkout"))
    write_frames(checkout.root / "square", FRAMES)
    return checkout


@pytest.fixture(scope="module")
def batch(checkout):
    """An untidy folder that is also the results folder, run with a BOM and CRLF in the config."""
    folder = checkout.root / "batch"
    write_frames(folder / ODD_NAME, FRAMES)
    write_frames(checkout.root / "truth" / ODD_NAME, TRUTH)
    encode(folder / "still.MP4", [FRAMES[0]] * 3)
    (folder / "empty.mp4").touch()
    corrupt = write_frames(folder / "corrupt", FRAMES[:3]) / "00001.png"
    corrupt.write_bytes(corrupt.read_bytes()[:200])
    (folder / "masks/toy/still").mkdir(parents=True)
    (folder / "masks/toy/still/mine.txt").write_text("mine")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    (checkout.root / "saved.yaml").write_bytes("\ufeffinput: batch\r\n\r\nresults: batch\r\n".encode())
    console = checkout.run("--configfile", "saved.yaml", status=1, truth="truth", features="{patches: 100}")
    return folder, console, before


def environment_of(results):
    """What each job of the stage that stands for a network saw."""
    files = {int(path.stem.split("-")[1]): path for path in results.glob("cache/speed/*/*/*.h5")}
    reader = CacheReader({range(start, start + 1): path for start, path in files.items()})
    return [json.loads(reader.get("environment", start).tobytes()) for start in files]


def test_good_clips_get_masks_overlays_and_scores(batch):
    folder, console, _ = batch
    masks = read_masks(folder / "masks/toy" / ODD_NAME) > 0
    assert (masks & TRUTH).sum() / (masks | TRUTH).sum() > 0.4
    assert (folder / "overlays/toy" / f"{ODD_NAME}.mp4").stat().st_size
    (scores,) = csv.DictReader((folder / "scores/toy/summary.csv").read_text().splitlines())
    assert float(scores["j_mean"]) > 40
    assert f"{float(scores['j_mean']):.1f}" in console
    assert "still: no moving object" in console


def test_bad_clips_are_named_last_and_listed(batch):
    folder, console, _ = batch
    last = console.splitlines()[-2:]
    assert "corrupt/00001.png" in last[0] and "empty.mp4" in last[1]
    assert "Traceback" not in console and len(console.splitlines()) < 70
    rows = {row["video"]: row for row in csv.DictReader((folder / "videos.csv").read_text().splitlines())}
    found = {name: (row["status"], row["frames"], row["objects"]) for name, row in rows.items()}
    assert found == {
        ODD_NAME: ("done", "9", "1"),
        "still": ("done", "3", "0"),
        "corrupt": ("failed", "3", ""),
        "empty": ("failed", "", ""),
    }
    assert "00001.png" in rows["corrupt"]["error"] and float(rows["still"]["seconds"]) > 0
    assert "empty.mp4" in (folder / "report.html").read_text()


def test_no_file_of_the_user_is_touched(batch):
    assert all(path.read_bytes() == content for path, content in batch[2].items())


def test_the_record_of_the_run_names_weights_trained_on_other_cues(batch):
    folder, console, _ = batch
    record = yaml.safe_load((folder / "run.yaml").read_text())
    assert record["settings"]["features"]["patches"] == 100
    assert [len(digest) for digest in record["weights"].values()] == [64]
    (note,) = record["notes"]
    assert "features.patches=858" in note and note in console
    assert any(note in log.read_text() for log in folder.glob("logs/batch/*.log"))


def test_a_job_records_its_memory(batch):
    (file,) = batch[0].glob("benchmarks/publish/toy/still_*/*")
    (row,) = csv.DictReader(file.read_text().splitlines(), delimiter="\t")
    assert float(row["max_rss"]) > 40


def test_jobs_keep_to_their_share_of_the_cores(batch):
    assert [(seen["OMP_NUM_THREADS"], seen["opencv"]) for seen in environment_of(batch[0])] == [("1", 1)]


@pytest.fixture
def stalled(checkout, tmp_path):
    """A run, in a process group of its own, whose tracker has begun a job that never ends."""
    results, gate = tmp_path / "results", tmp_path / "gate"
    command = checkout.command(input="square", results=results, toy=f"{{tracks.wait_for: {gate}}}")
    process = psutil.Popen(
        [*command, "cache={chunk: 3}"],
        cwd=checkout.root,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `pytest &` ignores it.
    )
    while not gate.with_suffix(".waiting").exists():
        assert process.poll() is None
        time.sleep(0.1)
    return process


def test_a_job_that_is_killed_is_named(stalled):
    family = stalled.children(recursive=True)
    living = [each for each in family if each.status() != psutil.STATUS_ZOMBIE]
    (job,) = [each for each in living if "uvos.pipeline.job" in each.cmdline()]
    job.kill()
    console = stalled.communicate(timeout=60)[1]
    assert stalled.returncode == 1 and re.search("FAILED square: .*a job was killed", console)
    assert not psutil.wait_procs(family, timeout=5)[1]


def test_a_second_run_hears_that_one_is_going_on(checkout, stalled, tmp_path):
    console = checkout.run(status=1, input="square", results=tmp_path / "results")
    assert "publish:square" in checkout.pending(input="square", results=tmp_path / "results")
    (tmp_path / "gate").touch()
    stalled.communicate(timeout=60)
    assert "another run is going on" in console.splitlines()[-1] and "unlock" not in console
    assert stalled.returncode == 0


def test_ctrl_c_ends_a_run_without_tracebacks(stalled):
    os.killpg(stalled.pid, signal.SIGINT)
    console = stalled.communicate(timeout=60)[1]
    assert "FAILED square: the run was interrupted" in console
    assert "Traceback" not in console and "CalledProcessError" not in console


def test_many_failures_do_not_flood_the_console(tmp_path):
    for number in range(25):
        (tmp_path / f"{number}.mp4").touch()
    results = tmp_path / "results"
    lines = summarise(make_plan(parse({"input": tmp_path, "results": results})), results).splitlines()
    assert lines[0].startswith("25 of 25") and lines[21:] == ["videos.csv lists the rest"]
    assert (results / "videos.csv").read_text().count("the file is empty") == 25


def test_a_killed_run_in_chunks_resumes_to_the_masks_of_a_whole_one(checkout, batch, tmp_path):
    results, gate = tmp_path / "results", tmp_path / "gate"
    config = {"input": "square", "results": results, "toy": f"{{tracks.wait_for: {gate}}}"}
    config["cache"] = "{chunk: 3, keep: false}"
    with (tmp_path / "console").open("w") as console:
        process = subprocess.Popen(
            checkout.command(**config), cwd=checkout.root, stderr=console, start_new_session=True
        )
    while not gate.with_suffix(".waiting").exists():
        assert process.poll() is None, (tmp_path / "console").read_text()
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert len(list(results.glob("cache/tracks/*/*/*.h5"))) == 1
    assert list(results.glob("cache/tracks/*/*/.*.partial"))

    gate.touch()
    assert "\ntracks           2\n" in checkout.run(**config)
    assert np.array_equal(
        read_masks(results / "masks/toy/square"), read_masks(batch[0] / "masks/toy" / ODD_NAME)
    )
    assert not list(results.glob("cache/**/*.h5"))
    assert checkout.pending(**config) == []


def test_a_lone_clip_takes_every_core_and_a_gpu_and_can_be_reported(checkout, tmp_path):
    config = {"input": "square", "results": tmp_path / "results"}
    cards = [["aa", 7000, True], ["bb", 7000, True]]
    machine = stand_in_torch.install(tmp_path, cards) | {"CUDA_VISIBLE_DEVICES": "GPU-bb"}
    console = checkout.run(environment=machine, **config)
    assert re.search(r"Provided resources: .*gpu_slots=\D*1\b", console)
    assert environment_of(config["results"]) == [
        {"CUDA_VISIBLE_DEVICES": "GPU-bb", "UVOS_DEVICE": "auto", "OMP_NUM_THREADS": "2", "opencv": 2}
    ]
    assert "Nothing to be done" in checkout.run(**config)
    checkout.run("--report", tmp_path / "workflow.html", **config)
    assert "tracks" in (tmp_path / "workflow.html").read_text()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"input": "2024_01"}, "2024_01: no such file"),
        ({"input": "nowhere"}, "nowhere: no such file"),
        ({"input": "square", "flow": "{model: flownet2}"}, "weights.flownet2 is not set"),
        ({"input": "square", "results": "."}, "videos.csv: not written by uvos"),
    ],
)
def test_a_bad_start_is_one_line_and_no_job(checkout, config, words):
    (checkout.root / "videos.csv").write_text("mine")
    console = checkout.run(status=1, **config)
    assert words in console.splitlines()[-1]
    assert "Traceback" not in console and "Job stats" not in console
    assert (checkout.root / "videos.csv").read_text() == "mine"


def test_scores_that_a_user_put_there_survive_and_little_memory_stops_nothing(checkout, tmp_path):
    checkout.run("--resources", "mem_mb=100", "--cores", "2", input="square", results=tmp_path)
    mine = tmp_path / "scores/toy/summary.csv"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    (tmp_path / "report.html").unlink()
    checkout.run(input="square", results=tmp_path)
    assert (tmp_path / "report.html").exists()
    assert mine.read_text() == "mine"


def test_an_overlay_given_as_input_is_not_overwritten(batch):
    overlay = batch[0] / "overlays/toy/still.mp4"
    (video,) = make_plan(parse({"input": overlay, "results": batch[0], "methods": "bnn"})).videos.values()
    assert "lies among the files that this run replaces" in video.error


@pytest.mark.parametrize(
    ("frames", "labels", "truth"),
    [
        ("clip", "clip/labels", "clip/labels"),
        ("in/clip", "in/labels/clip", "in/labels"),
        ("in/clip", "clip", "."),
    ],
)
def test_labels_inside_the_input_are_no_clip(tmp_path, frames, labels, truth):
    write_frames(tmp_path / frames, FRAMES, ".jpg")
    write_frames(tmp_path / labels, TRUTH)
    places = {"input": frames.split("/")[0], "truth": truth, "results": "results"}
    (video,) = make_plan(parse({name: tmp_path / path for name, path in places.items()})).videos.values()
    assert (video.name, video.truth.path) == ("clip", tmp_path / labels)


def test_an_unreachable_hub_is_one_line(checkout, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    config = {"input": "square", "results": tmp_path / "results", "methods": "bnn"}
    console = checkout.run(status=1, environment=offline, **config)
    assert "cannot download facebook/dinov2-small" in console.splitlines()[-1]
    assert "Traceback" not in console


def test_snakemake_finds_nothing_to_lint(checkout):
    checkout.run("--lint", input="square")
