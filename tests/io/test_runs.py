"""Footage as devices write it, through the whole workflow."""

import csv

import numpy as np
import pytest

from tests.io.samples import encode, packets_of
from tests.io.test_damage import overwrite
from tests.io.test_devices import folder_of, scenery, stack
from tests.pipeline.checkout import Checkout, read_masks, sliding_square

FRAMES, TRUTH = sliding_square(12)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    checkout = Checkout.copy(tmp_path_factory.mktemp("devices"))
    card = folder_of(checkout.root / "card", [scenery(seed) for seed in range(13)], "jpg")
    halves = [encode(card / "joined.ts", half).read_bytes() for half in (FRAMES[:6], FRAMES[6:])]
    (card / "joined.ts").write_bytes(b"".join(halves))
    (card / "cut.ts").write_bytes(halves[0] + halves[1][: len(halves[1]) // 2])
    fifth = sorted(packets_of(encode(card / "damaged.mp4", FRAMES)), key=lambda packet: packet.pts)[5]
    overwrite(card / "damaged.mp4", fifth.pos, fifth.pos + fifth.size)
    stack(card / "thermal.tif", 28_500 + 4 * np.uint16(FRAMES[..., 1]))
    checkout.run(input="card")
    return checkout.root / "results"


def rows(results):
    with (results / "videos.csv").open(encoding="utf-8-sig") as table:
        return {row["video"]: row for row in csv.DictReader(table)}


def test_each_recording_gets_its_masks_and_the_photographs_none(results):
    masks = {name: read_masks(results / "masks/toy" / name) > 0 for name in rows(results)}
    assert {name: len(each) for name, each in masks.items()} == {
        "cut": 6,
        "damaged": 12,
        "joined": 12,
        "thermal": 12,
    }
    for name, each in masks.items():
        truth = TRUTH[: len(each)] > 0
        assert each[truth].all(), name
        assert truth.sum() / each.sum() > 0.4, name  # The toy method draws wide.


def test_the_table_says_what_happened_to_each(results):
    notes = {name: row["uvos_notes"] for name, row in rows(results).items()}
    assert "frame 00005 damaged" in notes["damaged"]
    assert "stops short, after frame 00005" in notes["cut"]
    assert "another begins at frame 00006" in notes["joined"]
    assert "stretched" in notes["thermal"]
