"""events.csv and tracks.csv, against motion that is known."""

import zipfile
from pathlib import Path
from typing import get_args

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

import uvos
from tests.io.samples import encode, number_of, numbered, read_all
from tests.outputs.scenes import RATE, SIZE, Scene, filmed, squares, texture
from tests.pipeline.checkout import rows, write_frames
from uvos.errors import UserError
from uvos.outputs import storage, writing
from uvos.outputs.kinds import Kind
from uvos.tracking.kinds import KINDS

VISITS = squares(
    250,
    (5, range(40, 60), (4, 40), (3, 0)),
    (6, range(70, 80), (60, 50), (-2, 0)),
    (7, range(180, 190), (10, 40), (4, 1)),
)
COUNTING = np.array([numbered(frame, SIZE) for frame in range(250)])
NAMES = {5: "person", 6: "animal", 7: "animal"}


def shown(file):
    with av.open(file) as container:
        return [number_of(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_the_kinds_are_the_tracker_s():
    assert get_args(Kind) == KINDS


@pytest.mark.parametrize(("codec", "suffix"), [("libx264", "mp4"), ("libx264", "ts"), ("mpeg4", "avi")])
def test_each_event_has_its_clip_and_picture(tmp_path, codec, suffix):
    source = encode(tmp_path / f"in.{suffix}", COUNTING, codec, audio=10 * (suffix == "mp4"))
    scene = Scene(tmp_path, VISITS, COUNTING, source)
    events = scene.run(kinds=NAMES, confidence={6: 0.95}).events
    assert events[["event", "start", "end", "objects", "kinds", "ids", "confidence"]].to_numpy().tolist() == [
        [1, 1.6, 3.16, 2, "animal person", "1 2", 0.95],
        [2, 7.2, 7.56, 1, "animal", "3", 0.9],
    ]
    for event, frames in zip(events.itertuples(), (range(15, 105), range(155, 215)), strict=True):
        numbers = shown(scene.results / event.clip)
        assert numbers[: len(frames)] == list(frames) and len(numbers) <= len(frames) + 3
        with av.open(scene.results / event.clip) as clip:
            assert len(clip.streams.audio) == (suffix == "mp4")
        picture = np.asarray(Image.open(scene.results / event.picture))
        frame = int(Path(event.picture).stem)
        assert event.start <= frame / RATE <= event.end and number_of(picture[:8]) == frame
        assert np.abs(picture.astype(int) - COUNTING[frame]).max() > 100


def test_the_gap_and_the_margin_are_settings_and_old_clips_go(tmp_path):
    scene = Scene(tmp_path, VISITS, COUNTING)
    assert len(scene.run(events={"gap": 0.3}).events) == 3
    (event,) = scene.run(events={"gap": 5, "margin": 0}).events.itertuples()
    assert shown(scene.results / event.clip)[0] == 40
    assert len(list(scene.results.glob("events/*/*/*"))) == 2


def test_the_clock_is_the_recording_s_own(tmp_path):
    def dated(stream):
        stream.container.metadata["creation_time"] = "2026-03-01T23:59:55Z"

    clocks = Scene(tmp_path, VISITS, prepare=dated).run().events.clock
    assert list(clocks) == ["2026-03-01 23:59:56+00:00", "2026-03-02 00:00:02+00:00"]


def test_photographs_give_their_own_time_and_an_event_from_end_to_end_takes_the_overlay(tmp_path):
    labels = squares(3, (1, range(3), (4, 4), (9, 0)))
    (tmp_path / "trap").mkdir()
    for frame, rgb in enumerate(filmed(labels)):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2025:10:31 04:05:0{frame}"
        Image.fromarray(rgb).save(tmp_path / f"trap/{frame}.jpg", exif=exif)
    (event,) = Scene(tmp_path, labels, source=tmp_path / "trap").run().events.itertuples()
    assert (event.clock, event.clip) == ("2025-10-31 04:05:00", "overlays/m/cam.mp4")


def test_a_walk_is_measured_and_a_rest_with_jitter_adds_nothing(tmp_path):
    """30 px in a second, eight seconds of rest, and 40 px in a second. The other only trembles."""
    random = np.random.default_rng(0)
    path = np.array(
        [np.interp(range(251), [0, 25, 225, 250], ends) for ends in ([8, 8, 8, 48], [8, 38, 38, 38])]
    )
    places = {1: path.T, 2: np.full((251, 2), [75, 20])}
    paths = [(i, [t], p[t] + random.normal(0, 0.7, 2), 0) for i, p in places.items() for t in range(251)]
    scene = Scene(tmp_path, squares(251, *paths, side=14))
    results = scene.run(confidence={2: 0.5}, scale=2, unit="cm", events={"rest": 3})
    walker, sleeper = results.tracks.itertuples()
    assert (walker.first_time, walker.last_time, walker.size, walker.unit) == (0, 10, 7, "cm")
    assert walker.path_length == pytest.approx(35, rel=0.08)
    assert (walker.moving_time, walker.mean_speed) == pytest.approx((2, 17.5), rel=0.15)
    assert 18 < walker.top_speed < 27
    assert (sleeper.path_length, sleeper.moving_time, sleeper.top_speed) == (0, 0, 0)
    assert results.events[["start", "end"]].to_numpy() == pytest.approx(np.array([[0, 1], [9, 10]]), abs=0.25)
    assert list(results.events.ids) == ["1 2", "1"]


def test_the_event_of_a_parked_car_is_its_drive(tmp_path):
    rests = (1, range(100), (4, 4), 0), (1, range(125, 225), (54, 4), 0)
    results = Scene(tmp_path, squares(225, *rests, (1, range(100, 125), (4, 4), (2, 0)))).run()
    assert results.events[["start", "end"]].to_numpy() == pytest.approx(np.array([[4, 5]]), abs=0.25)


def test_an_edit_does_not_uncover_what_was_ignored(tmp_path):
    scene = Scene(tmp_path, squares(5, (1, range(5), (4, 4), (3, 0)), (2, range(5), (4, 40), (3, 0))))
    scene.run(frames={"ignore": [[0.5, 0, 1, 1]]})
    scene.edit("drop 2")
    with av.open(scene.results / "overlays/m/cam.mp4") as overlay:
        picture = next(overlay.decode(video=0)).to_ndarray(format="gray")
    assert picture[:, 56:].std() < 2 < picture[:, :40].std()


def test_a_slow_creep_is_movement_all_along(tmp_path):
    labels = squares(200, (1, range(200), (4, 4), (0.1, 0)))
    (track,) = Scene(tmp_path, labels).run().tracks.itertuples()
    assert (track.path_length, track.moving_time) == pytest.approx((20, 8), rel=0.1)


def test_distances_are_over_the_ground_when_the_camera_pans(tmp_path):
    """The camera follows the large object, and passes the small one, which stands still."""
    ground, coat, labels = texture((160, 300)), texture((70, 70), 1), np.zeros((20, 160, 200), np.uint16)
    pictures = np.array([ground[:, 3 * t : 3 * t + 200] for t in range(20)])
    pictures[:, 60:130, 60:130], labels[:, 60:130, 60:130] = coat, 1
    for t in range(20):
        labels[t, 10:30, 150 - 3 * t : 170 - 3 * t] = 2
    scene = Scene(tmp_path, labels, pictures)
    for results in (scene.run(), scene.edit("kind 2 vehicle")):
        followed, passed = results.tracks.itertuples()
        assert (followed.path_length, followed.mean_speed) == pytest.approx((57, 75), rel=0.03)
        assert passed.path_length == 0


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"kinds": "animal"}, [2, 3]),
        ({"min_duration": 0.5}, [1]),
        ({"min_confidence": 0.92}, [2]),
        ({"min_size": 6}, [1]),
        ({"max_size": 6}, [2, 3]),
    ],
)
def test_filters_reach_every_output(tmp_path, filters, kept):
    labels = squares(30, (2, range(10), (60, 50), (-2, 0)), (3, range(20, 28), (4, 4), (2, 0)))
    labels += squares(30, (1, range(30), (4, 24), (2, 0)), side=16)
    scene = Scene(tmp_path, labels)
    about = {"kinds": {1: "person", 2: "animal", 3: "animal"}, "confidence": {2: 0.95}}
    results = scene.run(**about, filters=filters, scale=2, exports=["mot"])
    assert np.array_equal(scene.masks(), labels * np.isin(labels, kept))
    assert list(results.tracks.object) == sorted(set(results.objects.object)) == kept
    assert {
        int(row.split(",")[1]) for row in (scene.results / "exports/mot/m/cam.txt").read_text().split()
    } == {*kept}


def test_idle_frames_get_masks_and_the_overlay_keeps_its_timing(tmp_path):
    labels = squares(250, (1, range(100, 120), (4, 50), (3, 0)), (1, range(120, 250), (61, 50), 0))
    scene = Scene(tmp_path, labels, COUNTING)
    idle = {*range(90), *range(130, 250)}
    results = scene.run(idle=idle, events={"rest": 2})
    assert np.array_equal(scene.masks(), labels) and len(results.objects) == 150
    assert results.events[["start", "end"]].to_numpy() == pytest.approx(np.array([[4, 4.8]]), abs=0.15)
    pictured = [frame for frame in range(250) if frame not in idle or frame % RATE == 0]
    for words in ("apply", "split 1 --at 8"):
        scene.edit(words)
        footage, pictures = read_all(overlay := scene.results / "overlays/m/cam.mp4")
        assert [number_of(rgb) for rgb in pictures] == pictured
        assert footage.times == pytest.approx(np.array(pictured) / RATE)
        with av.open(overlay) as container:
            assert container.duration == 10 * av.time_base
    assert np.array_equal(scene.masks(), labels + (labels * (np.arange(250) >= 200)[:, None, None]))


def test_a_very_long_clip_keeps_its_masks_in_an_archive(tmp_path, monkeypatch):
    for module in (storage, writing):
        monkeypatch.setattr(module, "MOST_LOOSE_MASKS", 100)
    scene = Scene(tmp_path, VISITS)
    scene.run(masks="png")
    (archive,) = (scene.results / "masks/m").iterdir()
    assert zipfile.ZipFile(archive).getinfo("00000.png").file_size < 150
    assert np.array_equal(scene.masks() > 0, VISITS > 0)


@pytest.mark.parametrize("name", ["007", "NA", "=1+1"])
def test_names_stay_text_in_the_tables_and_in_python(tmp_path, name):
    labels = squares(4, (1, range(1, 4), (4, 4), (9, 0)))
    scene = Scene(tmp_path, labels, source=write_frames(tmp_path / "in", filmed(labels)), name=name)
    scene.run()
    results = uvos.load(scene.results)
    assert {*results.events.video, *results.tracks.video, *results.objects.video} == {name}
    assert not rows(scene.results / "events.csv")[0]["video"].startswith("=")
    masks = results.masks(name)[1:]
    assert list(results.objects.frame) == masks.names and np.array_equal(masks[-1], labels[-1])
    with pytest.raises(UserError, match="no such video"):
        results.masks("other")
