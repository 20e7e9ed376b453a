import csv
import errno
import json
import tracemalloc
import zipfile
from typing import get_args

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.io.samples import counting, number_of, numbered, read_all
from tests.pipeline.checkout import contents
from uvos.errors import UserError
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import Footage
from uvos.io.frames import pack_image
from uvos.io.masks import read_mask
from uvos.outputs import overlay
from uvos.outputs import publish as publisher
from uvos.outputs.enlarge import enlarge
from uvos.outputs.exports.rle import run_length_code
from uvos.outputs.manifest import Part
from uvos.outputs.objects import regions
from uvos.outputs.settings import Export, OutputSettings
from uvos.pipeline.content import Contents


class Tracks:
    """Stands in for the caches of both the frames and a method."""

    def __init__(self, labels, confidence, positions=None, kinds=None):
        self.kinds = kinds
        self.labels, self.confidence, self.positions = labels, confidence, positions or range(len(labels))

    def fields(self, frame):
        return ["image", "labels", "confidence", *["kinds"] * bool(self.kinds)]

    def get(self, field, frame):
        labels = self.labels[frame]
        if field == "kinds":
            return np.array([(id_, self.kinds[id_]) for id_ in np.unique(labels) if id_]).reshape(-1, 2)
        if field == "image":
            return pack_image(numbered(self.positions[frame] % 256, labels.shape))
        rows = [(id_, self.confidence.get(id_, 0.5)) for id_ in np.unique(labels) if id_]
        return labels if field == "labels" else np.array(rows, np.float32).reshape(-1, 2)


def boxes(length=4):
    """Id 900 is in every frame, id 7 only in the second."""
    labels = np.zeros((length, 48, 64), np.uint16)
    labels[:, 30:40, 4:24] = 900
    labels[1:2, 28:44, 40:60] = 7
    return labels


def publish(results, labels, confidence=None, footage=None, source=None, **settings):
    count = range(len(labels))
    plain = {"names": [f"{t:05d}" for t in count], "times": [t / 25 for t in count], "positions": list(count)}
    footage = Footage(**{"size": labels[0].shape} | plain | (footage or {}))
    tracks = Tracks(labels, confidence or {})
    source = Contents(results / "none").snapshot(source) if source else Snapshot(path="nowhere")
    part, outputs = Part(footage=footage), OutputSettings(**settings)
    return publisher.publish(results, "m", "a {b}", source, part, tracks, tracks, outputs).objects


def masks(results):
    return np.array([read_mask(file) for file in sorted((results / "masks/m/a {b}").glob("*.png"))])


def table(results):
    return list(csv.reader((results / "objects/m/a {b}.csv").read_text().splitlines()))


def test_ids_are_ranked_and_tabled(tmp_path):
    assert publish(tmp_path, boxes(), {900: 0.75, 7: 1}) == 2
    assert np.array_equal(masks(tmp_path), (boxes() == 900) + 2 * (boxes() == 7))
    assert [",".join(row) for row in table(tmp_path)[2:4]] == [
        "00001,0.04,1,4,30,20,10,13.5,34.5,200,0.75,",
        "00001,0.04,2,40,28,20,16,49.5,35.5,320,1.0,",
    ]
    publish(tmp_path, boxes(), {900: 0.1, 7: 1})
    assert np.array_equal(masks(tmp_path), 2 * (boxes() == 900) + (boxes() == 7))


def test_nothing_moving_gives_empty_masks_and_exports(tmp_path):
    source = counting(tmp_path / "in.mp4", 4, (96, 128))
    footage, exports = dict(read_all(source)[0]), get_args(Export)
    assert publish(tmp_path, 0 * boxes(), footage=footage, source=source, exports=exports) == 0
    assert np.array_equal(masks(tmp_path), np.zeros((4, 96, 128)))
    assert json.loads((tmp_path / "exports/youtube_vis/m/a {b}.json").read_text())["annotations"] == []


def test_an_ignored_box_holds_no_object(tmp_path):
    assert publish(tmp_path, boxes(), footage={"ignore": [(0.5, 0, 1, 1)]}) == 1
    assert np.array_equal(masks(tmp_path), boxes() == 900)


@pytest.mark.parametrize(("count", "mode"), [(254, "P"), (255, "I;16"), (300, "I;16")])
def test_many_objects_keep_their_own_ids(tmp_path, count, mode):
    labels = np.zeros((2, 48, 64), np.uint16)
    labels[1].flat[:count] = 65535 - np.arange(count)
    assert publish(tmp_path, labels) == count
    assert sorted(masks(tmp_path)[1].flat[:count]) == list(range(1, count + 1))
    with Image.open(tmp_path / "masks/m/a {b}/00000.png") as first:
        assert first.mode == mode


@pytest.mark.parametrize("seed", range(5))
def test_regions_against_brute_force(seed):
    labels = np.random.default_rng(seed).choice([0, 3, 4, 700], (9, 13), p=[0.6, 0.3, 0.05, 0.05])
    assert [region.id for region in regions(labels)] == sorted(set(labels.flat) - {0})
    for region in regions(labels):
        y, x = np.nonzero(labels == region.id)
        assert region.window() == (slice(y.min(), y.max() + 1), slice(x.min(), x.max() + 1))
        assert (region.area, *region.centroid) == pytest.approx((len(x), x.mean(), y.mean()))


def test_enlarged_outlines_are_nearer_the_truth_than_blocks():
    def discs(height, width):
        y, x = (np.indices((height, width)) + 0.5) / height
        return np.where(np.hypot(x - 0.9, y - 0.7) < 0.35, 2, np.hypot(x - 0.5, y - 0.4) < 0.3).astype(
            np.uint8
        )

    small, truth = discs(60, 80), discs(270, 360)
    blocks = cv2.resize(small, (360, 270), interpolation=cv2.INTER_NEAREST_EXACT)
    assert (enlarge(small, truth.shape) != truth).sum() < 0.7 * (blocks != truth).sum()


def test_enlarging_keeps_thin_parts_and_opens_no_gaps():
    labels = np.zeros((20, 20), np.uint8)
    labels[3], labels[8, 8] = 1, 2
    large = enlarge(labels, (80, 80))
    assert (large[13:15] == 1).all() and large[33, 33] == 2
    assert enlarge(np.random.default_rng(0).integers(1, 5, (20, 20), np.uint8), (90, 90)).all()


@pytest.mark.parametrize("times", [[3.0], [1.0, 1.04, 1.05, 1.5, 1.75], [0, 60, 120]])
def test_the_overlay_keeps_the_timing_and_plays_in_browsers(tmp_path, times):
    publish(tmp_path, boxes(len(times))[:, :47, :63], footage={"times": times})
    file = tmp_path / "overlays/m/a {b}.mp4"
    footage, pictures = read_all(file)
    assert footage.times == pytest.approx(np.array(times) - times[0], abs=1e-4)
    assert [number_of(rgb) for rgb in pictures][-1] == len(times) - 1
    assert np.abs(pictures[0][36, 20].astype(int) - numbered(0)[36, 20]).max() > 50
    with av.open(file) as container:
        assert (container.streams[0].name, container.streams[0].pix_fmt) == ("h264", "yuv420p")
    assert file.read_bytes().index(b"moov") < file.read_bytes().index(b"mdat")


def test_a_time_lapse_of_days_gets_an_overlay(tmp_path):
    publish(tmp_path, boxes(3), footage={"times": [0, 86_400, 172_800]})
    assert len(read_all(tmp_path / "overlays/m/a {b}.mp4")[1]) == 3


def test_a_name_is_no_formula(tmp_path):
    publish(tmp_path, boxes(1), footage={"names": ['=SUM(1,"2")']})
    assert table(tmp_path)[1][0] == '\'=SUM(1,"2")'


def test_the_zip_holds_the_same_files_and_replaces_the_folder(tmp_path):
    publish(tmp_path, boxes())
    loose = {file.name: content for file, content in contents(tmp_path / "masks").items()}
    publish(tmp_path, boxes(), masks="zip")
    [file] = (tmp_path / "masks/m").iterdir()
    with zipfile.ZipFile(file) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == loose


def test_exports(tmp_path):
    source = counting(tmp_path / "in.mp4", 3)
    publish(
        tmp_path,
        boxes(3),
        footage=dict(read_all(source)[0]),
        source=source,
        exports=["mot", "youtube_vis", "cutouts"],
    )
    assert (tmp_path / "exports/mot/m/a {b}.txt").read_text().split()[2] == "2,2,41,29,20,16,0.500,-1,-1,-1"
    _, brief = json.loads((tmp_path / "exports/youtube_vis/m/a {b}.json").read_text())["annotations"]
    assert (brief["bboxes"], brief["areas"]) == ([None, [40, 28, 20, 16], None], [None, 320, None])
    assert brief["segmentations"][1] == {
        "size": [48, 64],
        "counts": "ll1`0P10000000000000000000000000000000000000T5",
    }
    cutout = np.asarray(Image.open(tmp_path / "exports/cutouts/m/a {b}/2/00001.png"))
    assert np.array_equal(cutout, np.dstack([read_all(source)[1][1][28:44, 40:60], np.full((16, 20), 255)]))


@pytest.mark.parametrize(
    ("runs", "code"),
    [
        ([5], "5"),
        ([0, 7], "07"),
        ([40000, 15, 16, 17, 600, 1, 2], "PRW1?`02Xb0@Z]O"),
        ([3, 1000, 2, 16, 18, 33], "3Xo02XQO`0a0"),
    ],
)
def test_run_lengths_are_coded_as_pycocotools_codes_them(runs, code):
    assert run_length_code(np.repeat(np.arange(len(runs)) % 2 == 1, runs)) == code


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    publish(tmp_path, boxes())
    notes, corrected = tmp_path / "masks/m/a {b}/notes.txt", tmp_path / "masks/m/a {b}/00003.png"
    notes.write_text("mine")
    corrected.write_text("mine")
    labels = boxes()
    labels[0] = 0
    publish(tmp_path, labels, overlays=False)
    assert notes.read_text() == corrected.read_text() == "mine"
    assert not read_mask(notes.with_name("00000.png")).any() and not contents(tmp_path / "overlays")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"00003\.png: not written by uvos"):
        publish(tmp_path, 0 * boxes())
    assert contents(tmp_path) == before


def test_a_full_disk_gets_one_line_and_leaves_the_last_results(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    publish(tmp_path, boxes())
    before = contents(tmp_path)
    monkeypatch.setattr(overlay, "write_video", full)
    with pytest.raises(UserError, match=r"m/a \{b\} \(No space left on device\)"):
        publish(tmp_path, 0 * boxes())
    assert contents(tmp_path) == before


def test_memory_does_not_hold_the_frames(tmp_path):
    frame = np.kron(boxes(1)[0], np.ones((3, 3), np.uint16))
    peaks = []
    for length in (10, 100):
        source = counting(tmp_path / f"{length}.mp4", length, frame.shape)
        footage = dict(read_all(source)[0])
        tracemalloc.start()
        publish(tmp_path / str(length), [frame] * length, None, footage, source, exports=["youtube_vis"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 90 * frame.size / 10
