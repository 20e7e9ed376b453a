"""A run replaces a result only with a newer one for the same frames of the same footage."""

import csv
import html
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.io.samples import encode, read_all
from tests.pipeline import checkout
from tests.pipeline.checkout import Checkout, contents, read_masks, rows, sliding_square, videos, write_frames
from tests.released.footage import write_footage

RELEASED = Path(__file__).parents[1] / "released/results"
FRAMES, TRUTH = sliding_square(8)


@pytest.fixture
def run(tmp_path):
    return Checkout.copy(tmp_path)


def overlap(masks, truth):
    return ((masks > 0) & (truth > 0)).sum() / ((masks > 0) | (truth > 0)).sum()


def report(results):
    body = re.search('id="videos".*?<tbody>(.*?)</tbody>', (results / "report.html").read_text(), re.S)[1]
    lines = (re.findall("<td.*?>(.*?)</td>", row) for row in body.split("</tr>")[:-1])
    cells = ([html.unescape(re.sub("<.*?>", "", text)) for text in line] for line in lines)
    return {name: rest for name, *rest in cells}


def test_the_parts_of_a_recording_add_up_while_it_grows(run):
    results, whole = run.root / "results", encode(run.root / "whole.ts", FRAMES, "mpeg2video").read_bytes()
    (run.root / "cam.ts").write_bytes(whole[: len(whole) * 7 // 8 // 188 * 188])
    first = {"input": "cam.ts", "frames": "{end: 0.16}", "outputs": "{exports: [mot]}"}
    run.run(**first)
    before, table = contents(results / "masks"), rows(results / "objects/toy/cam.csv")
    (run.root / "cam.ts").write_bytes(whole)
    console = run.run(input="cam.ts", frames="{start: 0.16}")

    assert before.items() <= contents(results / "masks").items()
    masks = read_masks(results / "masks/toy/cam")
    assert [mask.max() for mask in masks] == [1] * 4 + [2] * 4 and overlap(masks, TRUTH) > 0.4
    joined = rows(results / "objects/toy/cam.csv")
    assert joined[:4] == table and [int(row["area"]) for row in joined] == list((masks > 0).sum((1, 2)))
    mot = (results / "exports/mot/toy/cam.txt").read_text().split()
    assert [line[:3] for line in mot] == [f"{t + 1},{1 + t // 4}" for t in range(8)]
    assert len(read_all(results / "overlays/toy/cam.mp4")[1]) == 8
    assert [(row["frames"], row["objects"]) for row in videos(results).values()] == [("8", "2")]
    assert "cam: 2 objects (toy), counting 4 frames from earlier runs" in console


def test_each_day_s_footage_keeps_its_results_its_scores_and_the_user_s_notes(run):
    results, tuesday = run.root / "results", FRAMES[:6, :, ::-1]
    write_frames(run.root / "mon/cam", FRAMES)
    write_frames(run.root / "labels/cam", TRUTH)
    write_frames(run.root / "tue/cam", tuesday)
    (run.root / "mon/broken.mp4").touch()
    run.run(input="mon", truth="labels", outputs="{exports: [mot]}", status=1)
    monday = {
        kind: contents(results / kind) for kind in ("masks", "objects", "overlays", "exports", "scores")
    }
    # As a spreadsheet saves it in much of Europe.
    with (results / "videos.csv").open("r+", newline="", encoding="utf-8-sig") as file:
        table = [[*row, note] for row, note in zip(csv.reader(file), ["notes", "", "a fox; é"], strict=True)]
        file.seek(0)
        csv.writer(file, delimiter=";").writerows(table)
    (results / "logs/summary.log").write_text("my log")
    for name in ("report.html", "run.yaml"):
        (results / name).write_text("my " + (results / name).read_text())
    mine = [(results / name).read_bytes() for name in ("videos.csv", "report.html", "run.yaml")]

    assert "tue/cam is named tue_cam" in run.run(input="tue/cam")
    assert all(files.items() <= contents(results / kind).items() for kind, files in monday.items())
    assert overlap(read_masks(results / "masks/toy/tue_cam"), TRUTH[:6, :, ::-1]) > 0.4
    listed = {name: (row["status"], row["frames"], row["notes"]) for name, row in videos(results).items()}
    assert listed == {
        "broken": ("failed", "", ""),
        "cam": ("done", "8", "a fox; é"),
        "tue_cam": ("done", "6", ""),
    }
    assert report(results).keys() == listed.keys() and float(report(results)["cam"][3]) > 30
    assert (results / "logs/summary.log").read_text() == "my log"
    assert sorted(contents(results / "kept").values()) == sorted(mine)

    # Under one input, the clips would be mon_cam and tue_cam in an empty folder.
    (run.root / "week").mkdir()
    for day in ("mon", "tue"):
        (run.root / day).rename(run.root / "week" / day)
    (run.root / "week/mon/broken.mp4").unlink()
    write_frames(run.root / "more/tue_cam", TRUTH[:6, :, ::-1])
    assert "\ntracks " not in run.run(input="week", truth="more")
    assert monday["exports"] == contents(results / "exports")
    assert {name: row["notes"] for name, row in videos(results).items()} == {"cam": "a fox; é", "tue_cam": ""}
    assert [row["sequence"] for row in rows(results / "scores/toy/sequences.csv")] == ["cam", "tue_cam"]

    # Scores and exports of masks that have changed would be wrong.
    run.run(input="week/mon/cam", toy="{tracks.threshold: 99}")
    assert [row["sequence"] for row in rows(results / "scores/toy/sequences.csv")] == ["tue_cam"]
    assert not contents(results / "exports") and len(contents(results / "kept")) == 3


def test_a_card_that_is_used_again_moves_the_old_results_aside(run):
    results, card = run.root / "results", run.root / "cam.mp4"
    old = encode(card, FRAMES).read_bytes()
    run.run(input=card)
    first = read_masks(results / "masks/toy/cam")
    (results / "masks/toy/cam/mine.txt").write_text("mine")
    table = (results / "videos.csv").read_text().splitlines()
    (results / "videos.csv").write_text(f"{table[0]}\n{table[1]},a fox\n")

    encode(card, FRAMES[:5, :, ::-1])
    assert "masks/<method>/cam_earlier" in run.run(input=card)
    second = read_masks(results / "masks/toy/cam")
    assert overlap(second, TRUTH[:5, :, ::-1]) > 0.4
    assert np.array_equal(read_masks(results / "masks/toy/cam_earlier"), first)
    assert (results / "masks/toy/cam_earlier/mine.txt").exists() and len(
        list(results.glob("overlays/*/*"))
    ) == 2
    listed = {name: (row["frames"], row["notes"]) for name, row in videos(results).items()}
    assert listed == {"cam": ("5", ""), "cam_earlier": ("8", "a fox")}

    card.write_bytes(old)
    run.run(input=card)
    assert np.array_equal(read_masks(results / "masks/toy/cam"), first)
    assert np.array_equal(read_masks(results / "masks/toy/cam_earlier_2"), second)
    listed = {name: (row["frames"], row["notes"]) for name, row in videos(results).items()}
    assert listed == {"cam": ("8", "a fox"), "cam_earlier_2": ("5", "")}


def test_a_run_into_released_results_keeps_and_describes_them(run):
    results = shutil.copytree(RELEASED, run.root / "results")
    before = contents(results)
    write_footage(run.root)
    run.run(input="clips/east")
    after = contents(results)
    rewritten = {file.name for file in before if after.get(file) != before[file]}
    assert rewritten == {"videos.csv", "report.html", "run.yaml", "east.json", "west.json"}
    tracks = {row["video"]: (row["last_time"], row["path_length"]) for row in rows(results / "tracks.csv")}
    assert tracks["west"] == ("0.208333", "") and float(tracks["clips_east"][1]) > 5
    assert all(after[file] == before[file] for file in before if "exports" in file.parts)
    assert len(contents(results / "kept")) == 3
    listed = {name: (row["frames"], row["objects"], row["seconds"]) for name, row in videos(results).items()}
    assert (listed["east"], listed["west"]) == (("6", "1", "3.2"), ("6", "1", "2.9"))
    assert "clips_east" in listed and report(results)["west"][3:5] == ["1", "85.0"]

    # The old scores count beside a new one, but for the one that may be of the very same footage.
    shutil.copytree(run.root / "truth/east", run.root / "labels/clips_east")
    run.run(input="clips/east", truth="labels", methods="fusion", variants="{fusion: {method: toy}}")
    then, now = (rows(folder / "scores/fusion/sequences.csv") for folder in (RELEASED, results))
    (apart,) = results.glob("scores/fusion/*earlier*/sequences.csv")
    now[1:1] = rows(apart)
    assert [row.pop("sequence") for row in now] == ["clips_east", *(row.pop("sequence") for row in then)]
    for old, new in zip(then, now[1:], strict=True):
        assert {key: float(new[key]) for key in old} == pytest.approx(
            {key: float(old[key]) for key in old}, abs=2e-3
        )


def test_a_correction_needs_no_cache_outlasts_a_rerun_and_moves_aside_with_its_footage(run):
    results, card = run.root / "results", encode(run.root / "cam.mp4", FRAMES)
    run.run(input=card)
    record = (results / "run.yaml").read_bytes()
    shutil.rmtree(results / "cache")
    command = [sys.executable, "-m", "uvos", "edit", "cam", "split", "1", "--at", "0.16"]
    assert "object 1 is 2 from 0.16 s on" in checkout.run(command, run.root)
    assert (results / "run.yaml").read_bytes() == record and videos(results)["cam"]["objects"] == "2"
    corrected = read_masks(results / "masks/toy/cam")
    assert [mask.max() for mask in corrected] == [1] * 4 + [2] * 4
    run.run(input=card)
    assert np.array_equal(read_masks(results / "masks/toy/cam"), corrected)

    (results / "corrections/cam.txt").write_text("toy drop 0@0,0,2,2\n")
    console = run.run(input=card)
    assert "line 1 of corrections/cam.txt cannot be applied" in console
    assert read_masks(results / "masks/toy/cam").max() == 1

    encode(card, FRAMES[:5, :, ::-1])
    run.run(input=card)
    assert [file.name for file in (results / "corrections").iterdir()] == ["cam_earlier.txt"]
    events = rows(results / "events.csv")
    assert [Path(row["picture"]).parent.name for row in events] == ["cam", "cam_earlier"]
    assert all((results / row[column]).is_file() for row in events for column in ("clip", "picture"))


def test_doubts_and_notes_on_the_footage_reach_the_table_the_report_and_the_console(run):
    results = run.root / "results"
    write_frames(run.root / "input/faint", FRAMES)
    write_frames(run.root / "input/still", [28_500 + 4 * np.uint16(FRAMES[0, ..., 1])] * 3)
    console = run.run(input="input", toy="{tracks.doubt: 0.93}")
    faint, still = videos(results).values()
    assert [(row["status"], row["objects"], row["doubtful"]) for row in (faint, still)] == [
        ("done", "0", "2"),
        ("done", "0", "0"),
    ]
    (line,) = re.findall("^faint: doubt.*", console, re.M)
    for text in (faint["uvos_notes"], report(results)["faint"][-1], line):
        assert re.search("doubtful.*0.93.*a higher fusion.sensitivity", text) and "no moving" not in text
    note = still["uvos_notes"]
    assert "stretched" in note and f"still: {note}" in console
    assert report(results)["still"][-1] == f"no moving object; {note}"
    assert (results / "report.html").read_text().count("no moving object") == 2


def test_results_that_moved_aside_keep_their_name_when_their_footage_turns_up_elsewhere(run):
    results, card, copy = run.root / "results", run.root / "cam.mp4", run.root / "archive/cam.mp4"
    copy.parent.mkdir()
    shutil.copy(encode(card, FRAMES[:3]), copy)
    run.run(input=card)
    encode(card, FRAMES[:3, :, ::-1])
    run.run(input=card)
    run.run(input=copy)
    assert not run.pending(input=copy)
    listed = {name: (row["path"], row["uvos_notes"]) for name, row in videos(results).items()}
    assert listed == {"cam": (str(card), ""), "cam_earlier": (str(copy), "")}


def test_a_name_that_is_not_utf_8_runs_beside_results_whose_masks_and_manifest_are_gone(run):
    results = shutil.copytree(RELEASED, run.root / "results")
    shutil.rmtree(results / "masks/fusion/west")
    (results / ".manifests/fusion/west.json").write_text("")
    clip = encode(run.root / "cam.mp4", FRAMES[:3]).rename(run.root / os.fsdecode(b"caf\xe9.mp4"))
    command = [sys.executable, "-m", "uvos", "run", clip.name, "--method", "toy", "--cores", "1"]
    checkout.run(command, run.root)
    assert len(read_masks(results / "masks/toy/caf_")) == 3
    listed = {name: (row["status"], row["objects"]) for name, row in videos(results).items()}
    assert listed == dict.fromkeys(["caf_", "east", "west"], ("done", "1"))
