"""A private copy of the repository with the toy method added, and small clips to run it on."""

import csv
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import save_file

from tests.pipeline import forked_snakemake
from uvos.io.masks import read_mask

REPOSITORY = Path(__file__).parents[2]


@dataclass
class Checkout:
    root: Path

    @classmethod
    def copy(cls, root):
        for folder in ("uvos", "workflow", "rules", "envs"):
            shutil.copytree(REPOSITORY / folder, root / folder)
        shutil.copy(REPOSITORY / "config.yaml", root)
        shutil.copytree(Path(__file__).with_name("toy"), root / "uvos/toy")
        checkout = cls(root)
        checkout.set_gain(1.0)
        checkout.edit(
            "uvos/methods.py",
            "\n\nclass Methods",
            "from uvos.toy.stages import ToySettings\n\n\nclass Methods",
        )
        checkout.edit("uvos/methods.py", "    bnn:", "    toy: ToySettings = ToySettings()\n    bnn:")
        return checkout

    def edit(self, file, old, new):
        text = (self.root / file).read_text()
        assert old in text
        (self.root / file).write_text(text.replace(old, new, 1))

    def set_gain(self, gain):
        record = {"record": '{"cues": {"features": {"patches": 858}}}'}
        save_file({"gain": np.float32([gain])}, self.root / "uvos/toy/gain.safetensors", record)

    def command(self, *arguments, **config):
        entries = [f"{key}={value}" for key, value in ({"methods": "toy"} | config).items()]
        return [*forked_snakemake.COMMAND, "--cores", "2", *arguments, "--config", *entries]

    def run(self, *arguments, status=0, environment=(), **config):
        """Returns all that the console shows."""
        return run(self.command(*arguments, **config), self.root, status, environment)

    def pending(self, *arguments, **config):
        """The jobs that a run would start, as "rule:clip"."""
        console = self.run("--dry-run", "--quiet", "host", *arguments, **config)
        outputs = re.findall(
            r"^    output: cache/(\w+)/(?:[^/]+/([^/]+)_[0-9a-f]{12}/)?", console, re.MULTILINE
        )
        return sorted(f"{rule}:{clip}" if clip else rule for rule, clip in outputs)


def run(command, folder, status=0, environment=()):
    """A command with an ``environment`` starts afresh, since imports may read it."""
    if command[:3] == forked_snakemake.COMMAND and not environment:
        ended, console = forked_snakemake.run(command, folder)
    else:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | dict(environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        ended, console = done.returncode, done.stdout
    assert ended == status, console
    return console


def sliding_square(length=6, seed=0, step=3):
    """(length, 64, 96, 3) frames of a textured square on a still, textured ground, and the square's masks."""
    random = np.random.default_rng(seed)
    ground, square = (
        cv2.GaussianBlur(random.integers(low, low + 150, shape, np.uint8), (0, 0), 0.8)
        for low, shape in ((0, (64, 96, 3)), (100, (28, 28, 3)))
    )
    frames, masks = np.stack([ground] * length), np.zeros((length, 64, 96), np.uint8)
    for frame in range(length):
        place = frame, slice(18, 46), slice(8 + step * frame, 36 + step * frame)
        frames[place], masks[place] = square, 1
    return frames, masks


def write_frames(folder, frames, suffix=".png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index:05d}{suffix}"), frame[..., ::-1] if frame.ndim == 3 else frame)
    return folder


def read_masks(folder):
    return np.stack([read_mask(path) for path in sorted(folder.glob("*.png"))])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def videos(results):
    return {row["video"]: row for row in rows(results / "videos.csv")}
