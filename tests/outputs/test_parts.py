"""Publishing a clip in parts, and being cut off while at it."""

import errno
import json
import os
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from tests.io.samples import counting, number_of, read_all
from tests.outputs.test_publish import Tracks, boxes, masks, publish, table
from tests.pipeline.checkout import contents
from uvos.errors import UserError
from uvos.io.decode import probe
from uvos.io.footage import FrameSettings
from uvos.io.masks import open_masks, read_mask
from uvos.outputs import publish as publisher
from uvos.outputs.draft import undo_unfinished
from uvos.outputs.manifest import Part, pick, reopen
from uvos.outputs.settings import OutputSettings
from uvos.pipeline.content import Contents

LENGTH = 12
EXPORTS = ["mot", "youtube_vis", "cutouts"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return counting(tmp_path_factory.mktemp("parts") / "in.mp4", LENGTH)


def publish_part(results, video, frames, labels, kinds=None, **settings):
    footage = reopen(video, pick(probe(video, FrameSettings()), frames))
    tracks = Tracks(labels, {}, frames, kinds)
    source, outputs = Contents(results / "none").snapshot(video), OutputSettings(**settings)
    return publisher.publish(results, "m", "a {b}", source, Part(footage=footage), tracks, tracks, outputs)


def test_each_object_keeps_its_kind_as_parts_are_added(tmp_path, video):
    publish_part(tmp_path, video, range(4), boxes(), kinds={900: 2, 7: 1})
    publish_part(tmp_path, video, range(4, 8), boxes(), kinds={900: 3, 7: 0})
    heading, *rows = table(tmp_path)
    assert heading[-1] == "kind"
    assert sorted({(row[2], row[-1]) for row in rows}) == [
        ("1", "vehicle"),
        ("2", "person"),
        ("3", "animal"),
        ("4", "other"),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_any_parts_add_up_in_every_output(tmp_path, video, seed):
    """Each run's objects are told by the column that they stand in, which no other run uses."""
    random, expected = np.random.default_rng(seed), {}
    for run in range(5):
        start, stop = sorted(random.choice(LENGTH + 1, 2, replace=False))
        frames = range(start, stop, random.integers(1, 3))
        labels = np.zeros((len(frames), 48, 64), np.uint16)
        for id_ in (1, 2):
            labels[random.random(len(frames)) < 0.7, 40:44, 10 * run + 4 * id_] = id_
        storage = random.choice(["png", "zip"])
        manifest = publish_part(tmp_path, video, frames, labels, masks=storage, exports=EXPORTS)
        expected |= dict(zip(frames, labels, strict=True))

    stored = open_masks(tmp_path / "masks/m/a {b}")
    found = {int(file.stem): read_mask(file) for file in stored.iterdir()}
    assert found.keys() == expected.keys() and len(list((tmp_path / "masks/m").iterdir())) == 1
    assert all(np.array_equal(found[frame] > 0, expected[frame] > 0) for frame in expected)
    seen = sorted(
        (t, int(mask[40, x]), int(x)) for t, mask in found.items() for x in np.flatnonzero(mask[40])
    )
    pairs = {(id_, column) for _, id_, column in seen}
    assert manifest.objects == len(pairs) == len(dict(pairs)) == len({column for _, column in pairs})

    assert [(int(row[0]), int(row[2]), int(row[3])) for row in table(tmp_path)[1:]] == seen
    mot = [line.split(",") for line in (tmp_path / "exports/mot/m/a {b}.txt").read_text().split()]
    assert [(int(row[0]) - 1, int(row[1]), int(row[2]) - 1) for row in mot] == seen
    tracks = json.loads((tmp_path / "exports/youtube_vis/m/a {b}.json").read_text())["annotations"]
    boxed = [
        (t, each["id"], box[0])
        for each in tracks
        for t, box in zip(sorted(found), each["bboxes"], strict=True)
        if box
    ]
    assert sorted(boxed) == seen
    cutouts = sorted(
        (int(file.stem), int(file.parent.name)) for file in tmp_path.glob("exports/cutouts/**/*.png")
    )
    assert cutouts == [row[:2] for row in seen]
    assert [number_of(rgb) for rgb in read_all(tmp_path / "overlays/m/a {b}.mp4")[1]] == sorted(found)


def test_parts_that_pass_254_objects_together_all_get_16_bits(tmp_path, video):
    labels = np.zeros((1, 48, 64), np.uint16)
    labels.flat[:200] = np.arange(1, 201)
    for frame in (0, 1):
        publish_part(tmp_path, video, [frame], labels, overlays=False)
    assert [sorted(mask.flat[:200]) for mask in masks(tmp_path)] == [[*range(1, 201)], [*range(201, 401)]]
    with Image.open(tmp_path / "masks/m/a {b}/00000.png") as first:
        assert first.mode == "I;16"


def test_exports_go_only_when_their_masks_change(tmp_path, video):
    publish_part(tmp_path, video, range(4), boxes(), exports=EXPORTS)
    before = contents(tmp_path / "exports") | contents(tmp_path / "overlays")
    publish_part(tmp_path, video, range(4), boxes(), overlays=False, masks="zip")
    assert contents(tmp_path / "exports") | contents(tmp_path / "overlays") == before
    publish_part(tmp_path, video, range(4, 8), boxes(), overlays=False)
    assert len((tmp_path / "exports/mot/m/a {b}.txt").read_text().split()) == 10
    assert len(contents(tmp_path / "exports/cutouts")) == 10
    publish_part(tmp_path, video, range(8), boxes(8)[::-1], overlays=False)
    assert not contents(tmp_path / "exports") and not contents(tmp_path / "overlays")


def test_an_earlier_part_keeps_its_rows_though_its_table_and_masks_were_taken_away(tmp_path, video):
    publish_part(tmp_path, video, range(4), boxes(), masks="zip")
    rows, overlay = table(tmp_path), (tmp_path / "overlays/m/a {b}.mp4").read_bytes()
    (tmp_path / "objects/m/a {b}.csv").unlink()
    (tmp_path / "masks/m/a {b}.zip").unlink()
    publish_part(tmp_path, video, range(4, 6), boxes(2), masks="zip")
    assert table(tmp_path)[:6] == rows and [row[2] for row in table(tmp_path)[6:]] == ["3", "3", "4"]
    assert ZipFile(tmp_path / "masks/m/a {b}.zip").namelist() == ["00004.png", "00005.png"]
    assert list(contents(tmp_path / "kept").values()) == [overlay]


def test_a_part_whose_export_was_deleted_is_no_longer_up_to_date(tmp_path, video):
    footage, tracks = reopen(video, pick(probe(video, FrameSettings()), range(4))), Tracks(boxes(), {})
    source, first = Contents(tmp_path / "none").snapshot(video), Part(key="first", footage=footage)
    publisher.publish(tmp_path, "m", "a {b}", source, first, tracks, tracks, OutputSettings(exports=["mot"]))
    assert "first" in publish_part(tmp_path, video, range(4, 8), boxes()).job_keys()
    (tmp_path / "exports/mot/m/a {b}.txt").unlink()
    assert "first" not in publish_part(tmp_path, video, range(4, 8), boxes()).job_keys()


def fail_at(monkeypatch, turn, failure):
    """Have one of the calls that need room on the disk fail."""
    calls = count()
    for owner, name in ((os, "rename"), (os, "replace"), (os, "mkdir"), (os, "fsync"), (Path, "write_bytes")):
        real = getattr(owner, name)

        def counted(*arguments, name=name, real=real, **options):
            if not (name == "mkdir" and Path(arguments[0]).exists()) and next(calls) == turn:
                failure()
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)


def test_a_disk_that_fills_at_any_moment_leaves_the_last_results(tmp_path, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    publish(tmp_path, 0 * boxes(2), exports=["mot"], overlays=False)
    before = contents(tmp_path)
    for turn in range(100):
        with monkeypatch.context() as patch:
            fail_at(patch, turn, full)
            try:
                publish(tmp_path, boxes(3), overlays=False)
                break
            except UserError as error:
                assert "No space left on device" in str(error) and contents(tmp_path) == before
    assert turn > 15 and len(masks(tmp_path)) == 3 and masks(tmp_path).any((1, 2)).all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_moment_is_undone(tmp_path, monkeypatch):
    publish(tmp_path, 0 * boxes(2), exports=["mot"], overlays=False)
    before = contents(tmp_path)
    for turn in range(100):
        if not (child := os.fork()):
            try:
                fail_at(monkeypatch, turn, lambda: os._exit(9))
                publish(tmp_path, boxes(3), overlays=False)
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        undo_unfinished(tmp_path)
        if not killed:
            break
        assert contents(tmp_path) == before
    assert turn > 15 and len(masks(tmp_path)) == 3 and masks(tmp_path).any((1, 2)).all()


def test_masks_unpacked_beside_the_zip_do_not_hide_the_rest_from_the_next_part(tmp_path, video):
    archive = tmp_path / "masks/m/a {b}.zip"
    publish_part(tmp_path, video, range(4), boxes(), masks="zip", overlays=False)
    ZipFile(archive).extract("00001.png", archive.with_suffix(""))
    publish_part(tmp_path, video, range(4, 6), boxes(2), masks="zip", overlays=False)
    assert ZipFile(archive).namelist() == [f"{frame:05d}.png" for frame in range(6)]


def test_a_mask_that_was_taken_away_can_be_put_back_between_parts(tmp_path, video):
    mask = tmp_path / "masks/m/a {b}/00000.png"
    publish_part(tmp_path, video, range(2), boxes(2), overlays=False)
    away = mask.rename(tmp_path / "away.png")
    publish_part(tmp_path, video, range(2, 4), boxes(2), overlays=False)
    away.rename(mask)
    publish_part(tmp_path, video, range(4, 6), boxes(2), overlays=False)
    assert np.array_equal(masks(tmp_path) > 0, np.concatenate([boxes(2)] * 3) > 0)
