"""The manual's commands. The recipes run as printed; the rest need data or hardware, and are parsed."""

import re
import shlex
import sys

import av
import cv2
import numpy as np
import pytest

import uvos
from tests.io.samples import encode
from tests.pipeline.checkout import REPOSITORY, run
from uvos.cli import _overrides, _parser
from uvos.overrides import read_assignment
from uvos.settings import parse

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SECTIONS = dict(
    re.findall(r"^#+ (.*)\n((?s:.)*?)(?=^#|\Z)", (REPOSITORY / "docs/recipes.md").read_text(), re.MULTILINE)
)


def commands(text):
    blocks = re.findall(r"^```\w*\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines if re.match("(uvos|snakemake|make) ", line)]


def follow(heading, folder, video, count):
    """On five frames, ten seconds apart, of so many dark animals on a bare floor."""
    frames = np.full((5, 120, 160, 3), 210, np.uint8)
    for time, frame in enumerate(frames):
        for place in range(count):
            cv2.ellipse(
                frame, (30 + 15 * (place % 2) + 4 * time, 14 + 23 * place), (9, 5), 0, 0, 360, (40,) * 3, -1
            )
    (folder / video).parent.mkdir(exist_ok=True)
    encode(folder / video, frames, times=range(0, 50_000, 10_000))
    for words in commands(SECTIONS[heading]):
        run([sys.executable, "-m", *words], folder)
    return uvos.load(folder / "results")


def test_screening_clips(tmp_path):
    results = follow("Screen a folder of camera clips", tmp_path, "clips/cam_03.mp4", 2)
    assert results.tracks.object.tolist() == [1]
    [event] = results.events.itertuples()
    assert (event.start, event.end) == (0, 40) and (tmp_path / "results" / event.picture).exists()


def test_measuring_animals(tmp_path):
    results = follow("Measure animals in a dish", tmp_path, "dish.mp4", 5)
    straight = results.tracks.set_index("object").loc[[1, 3, 5]]
    assert straight.path_length.tolist() == pytest.approx([16 / 12.5] * 3, rel=0.3)
    rows = results.objects.groupby("object").centroid_y
    assert (rows.max() - rows.min() > 10).tolist() == [False, True, False, True, False]
    assert (tmp_path / "results/exports/movement/fusion/dish.csv").exists()


def test_prelabelling(tmp_path):
    assert len(follow("Pre-label a video", tmp_path, "street.mp4", 1).tracks) == 1
    assert (tmp_path / "results/exports/cvat/fusion/street.zip").exists()


def test_cutting_out(tmp_path):
    masks = follow("Cut out a subject", tmp_path, "shot.mov", 2).masks("shot")
    with av.open(tmp_path / "results/exports/subject/fusion/shot.mov") as subject:
        opaque = next(subject.decode(video=0)).to_ndarray(format="rgba")[..., 3] > 127
    assert np.unique(masks[0]).tolist() == [0, 1]
    assert (opaque != (masks[0] > 0)).sum() < 0.3 * opaque.sum()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_name_real_flags_settings_and_targets(page):
    for program, *words in commands(page.read_text()):
        if program == "make":
            assert re.search(rf"^{words[0]}:", (REPOSITORY / "Makefile").read_text(), re.MULTILINE)
        elif program == "snakemake":
            settings = words[words.index("--config") + 1 :] if "--config" in words else []
            parse(*(read_assignment(word) for word in settings if re.match(r"\w+=", word)))
        else:
            arguments = _parser().parse_args(words[: words.index("--")] if "--" in words else words)
            if arguments.command == "run" and not arguments.config:
                parse(_overrides(arguments, [])[0])


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
