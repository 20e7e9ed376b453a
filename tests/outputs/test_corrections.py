"""``uvos edit``, against the same changes made to arrays."""

import shutil

import numpy as np
import pytest

from tests.io.samples import read_all
from tests.outputs.scenes import RATE, Scene, squares
from tests.pipeline.checkout import contents, videos
from uvos.errors import UserError
from uvos.outputs.corrections import fingerprints

LABELS = squares(
    120,
    (1, range(120), (2, 4), (0.6, 0)),
    (2, range(20, 110), (80, 30), (-0.7, 0)),
    (3, range(60, 90), (4, 55), (2, 0)),
)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path, LABELS)


def outputs(results):
    """Less the pictures, which a correction draws from the footage instead of the cache."""
    found = {str(file.relative_to(results)): content for file, content in contents(results).items()}
    return {
        name: content for name, content in found.items() if name.startswith(("masks", "objects", "exports"))
    }


def renamed(labels, changes, since=0):
    result = labels.copy()
    for old, new in changes.items():
        result[since:][labels[since:] == old] = new
    return result


@pytest.mark.parametrize(("storage", "more"), [("png", ["coco", "movement"]), ("zip", [])])
def test_corrections_build_on_each_other_and_are_undone_to_the_byte(scene, storage, more):
    scene.run(masks=storage, exports=["mot", "cutouts", *more])
    steps = [
        ("split 1 --at 2", {1: 4}, 2 * RATE),
        ("swap 4 2 --at 0:03", {4: 2, 2: 4}, 3 * RATE),
        ("merge 3 4", {4: 3}, 0),
        ("drop 1", {1: 0}, 0),
        ("kind 3 animal", {}, 0),
    ]
    expected, history = LABELS, []
    for words, changes, since in steps:
        history.append(outputs(scene.results))
        results, expected = scene.edit(words), renamed(expected, changes, since)
        assert np.array_equal(scene.masks(), expected)
    assert results.tracks[["object", "kind"]].to_numpy().tolist() == [[2, "other"], [3, "animal"]]
    assert list(results.events.kinds) == ["animal other"] and videos(scene.results)["cam"]["objects"] == "2"
    for row in results.objects.itertuples():
        y, x = np.nonzero(expected[int(row.frame)] == row.object)
        measures = row.left, row.height, row.area, row.centroid_x
        assert measures == pytest.approx((x.min(), np.ptp(y) + 1, len(x), x.mean()), abs=0.01)
    mot = [line.split(",")[:2] for line in (scene.results / "exports/mot/m/cam.txt").read_text().split()]
    cutouts = {
        (int(file.stem), int(file.parent.name)) for file in scene.results.glob("exports/cutouts/*/*/*/*")
    }
    assert (
        {(int(t) - 1, int(i)) for t, i in mot}
        == cutouts
        == {(t, i) for t in range(120) for i in (2, 3) if i in expected[t]}
    )
    for before in reversed(history):
        scene.edit("undo")
        assert outputs(scene.results) == before
    assert fingerprints(scene.results, "cam", ["m"]) == {}


def test_the_overlay_is_drawn_again_only_near_the_change(scene):
    scene.run()
    _, before = read_all(scene.results / "overlays/m/cam.mp4")
    scene.edit("drop 3")
    footage, after = read_all(scene.results / "overlays/m/cam.mp4")
    assert footage.times == pytest.approx(np.arange(120) / RATE)
    assert np.array_equal(after[:50] + after[100:], before[:50] + before[100:])
    tinting = [
        np.abs(each[70] - 0.72 * scene.pictures[70])[LABELS[70] == 3].mean() for each in (before, after)
    ]
    assert 3 * tinting[1] < tinting[0]


def test_corrections_follow_their_objects_through_a_rerun_or_say_that_they_cannot(scene):
    scene.run()
    scene.edit("drop 2")
    scene.edit("kind 3 vehicle")
    shifted = np.roll(LABELS, 1, 2)
    results = scene.run(shifted, confidence={1: 0.1, 2: 0.2})
    assert np.array_equal(scene.masks(), renamed(shifted, {3: 1, 2: 0, 1: 3}))
    assert list(results.tracks.kind) == ["vehicle", "other"]
    scene.run(renamed(LABELS, {2: 0}))
    assert np.array_equal(scene.masks(), renamed(LABELS, {2: 0, 3: 2}))
    assert "line 3 of corrections/cam.txt cannot be applied" in videos(scene.results)["cam"]["uvos_notes"]


def test_parts_are_merged_across_their_seam_and_a_later_part_keeps_that(scene):
    only = renamed(LABELS, {2: 0, 3: 0})
    for start in (0, 1.6):
        scene.run(only, frames={"start": start, "end": start + 1.6})
    scene.edit("merge 1 2")
    scene.run(only, frames={"start": 3.2})
    assert np.array_equal(scene.masks(), renamed(only, {1: 3}, 80))


def test_the_file_can_be_changed_by_hand(scene):
    scene.run()
    scene.edit("drop 3")
    file = scene.results / "corrections/cam.txt"
    file.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\nm\tdrop  0@2, 4, 10, 10 # the first\r\n")
    with pytest.raises(UserError, match="changed by hand"):
        scene.edit("drop 2")
    scene.edit("apply")
    scene.edit("drop 2")
    assert np.array_equal(scene.masks(), renamed(LABELS, {1: 0, 2: 0})) and "# the first" in file.read_text()
    file.write_text("m drop 3\n")
    with pytest.raises(UserError, match=r"cam\.txt: line 1: expected METHOD drop OBJECT"):
        scene.edit("apply")


def test_what_cannot_be_done_is_refused_and_changes_nothing(scene):
    scene.run()
    before = contents(scene.results)
    refusals = {
        "drop 9": "no object 9",
        "merge 1 1": "two different",
        "split 3 --at 1": r"only from 2\.4 to 3\.56 s",
        "swap 1 2 --at 60": "neither object",
        "undo": "no correction",
        "drop 1 --method other": "has results of m",
    }
    for words, message in refusals.items():
        with pytest.raises(UserError, match=message):
            scene.edit(words)
    shutil.move(scene.source, scene.source.with_name("away.mp4"))
    with pytest.raises(UserError, match="footage is needed"):
        scene.edit("drop 1")
    assert contents(scene.results) == before | {scene.results / "cache/run.lock": b""}
