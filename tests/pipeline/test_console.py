"""What someone at a terminal types and sees."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from tests.pipeline.checkout import Checkout, run, sliding_square, videos, write_frames

UVOS = [sys.executable, "-m", "uvos", "run", "--method", "toy"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for seed, place in enumerate(["mon/cam", "tue/cam", "tue/gate"]):
        write_frames(tmp_path / place, sliding_square(seed=seed)[0])
    return Checkout.copy(tmp_path)


def on_a_terminal(command, folder):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    with (
        subprocess.Popen(command, cwd=folder, stdout=theirs, stderr=theirs),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while more := screen.read(4096):
                shown += more
    return shown.decode()


def test_one_bar_counts_the_frames_of_several_paths_and_the_last_lines_say_what_to_open(checkout):
    checkout.edit(
        "uvos/toy/speed.py", "job.progress():", "job.progress():\n        __import__('time').sleep(0.3)"
    )
    shown = on_a_terminal([*UVOS, "mon/cam", "tue", "tue/gate", "--cores", "1"], checkout.root)
    assert list(videos(checkout.root / "results")) == ["gate", "mon_cam", "tue_cam"]
    counts = [int(count) for count in re.findall(r"(\d+)/18 frames \[[\d:]+, about [\d:]+ left\]", shown)]
    assert len(set(counts)) > 2 and counts == sorted(counts)
    lines = [line for line in re.split(r"[\r\n]+", shown) if line.strip() and "/18 frames" not in line]
    assert [line.split(":")[0] for line in lines[:3]] == ["gate", "mon_cam", "tue_cam"]
    assert len(lines) == 5 and lines[-1].endswith(f"open {checkout.root}/results/report.html")


def test_a_dry_run_does_nothing_and_loose_frames_are_refused(checkout):
    assert "publish" in run([*UVOS, "mon", "--dry-run"], checkout.root)
    assert not (checkout.root / "results/masks").exists()
    assert "give the folder" in run(
        [*UVOS, "mon/cam/00000.png", "mon/cam/00001.png"], checkout.root, status=1
    )


def test_an_error_of_snakemakes_own_is_not_passed_over_in_silence(checkout):
    checkout.edit("rules/outputs.smk", "cache/summary/", "cache/elsewhere/")
    assert "--verbose" in run([*UVOS, "mon"], checkout.root, status=1)
    assert "MissingInputException" in run([*UVOS, "mon", "--verbose"], checkout.root, status=1)
