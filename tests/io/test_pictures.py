import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.io.samples import COLOURS, colours_of, counting, number_of, numbered, read_all
from uvos.errors import UserError
from uvos.io import decode
from uvos.io.footage import Footage, FrameSettings, check_size, working_shape
from uvos.io.frames import unpack_image
from uvos.stage import Job

SUFFIXES = ["jpg", "JPEG", "png", "bmp", "tif", "webp", "ppm"]


@pytest.mark.parametrize("seed", range(12))
def test_frames_come_in_natural_order_among_stray_files(tmp_path, seed):
    rng = np.random.default_rng(seed)
    numbers = sorted(rng.choice(256, rng.integers(1, 9), replace=False))
    size, stride = tuple(rng.integers(32, 90, 2)), int(rng.integers(1, 3))
    for number in numbers:
        Image.fromarray(numbered(number, size)).save(tmp_path / f"v1.2 frame_{number}.{rng.choice(SUFFIXES)}")
    for stray in (".DS_Store", "._frame_1.jpg", "Thumbs.db", "notes.txt", "png"):
        (tmp_path / stray).write_text("stray")
    (tmp_path / "folder.png").mkdir()
    footage, pictures = read_all(tmp_path, stride=stride, rate=10)
    assert [number_of(rgb) for rgb in pictures] == numbers[::stride]
    assert footage.names == [f"v1.2 frame_{number}" for number in numbers[::stride]]
    assert footage.times == pytest.approx(np.arange(0, len(numbers), stride) / 10)
    assert Footage.model_validate_json(footage.model_dump_json()) == footage


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_every_exif_orientation_comes_out_upright(tmp_path, suffix):
    rgb = numbered(77, (96, 128))
    turned = rgb.swapaxes(0, 1)
    stored = (
        rgb,
        rgb[:, ::-1],
        rgb[::-1, ::-1],
        rgb[::-1],
        turned,
        turned[::-1],
        turned[::-1, ::-1],
        turned[:, ::-1],
    )
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(pixels).save(tmp_path / f"{orientation}.{suffix}", exif=exif)
    footage = decode.probe(tmp_path, FrameSettings(start=0.2))
    assert footage.size == (96, 128)
    for picture in decode.read_frames(tmp_path, decode.probe(tmp_path, FrameSettings()), range(8), (45, 60)):
        assert (picture.shape, number_of(picture)) == ((45, 60, 3), 77)
        assert np.abs(colours_of(picture) - COLOURS).max() < 12


@pytest.mark.parametrize(
    "kind",
    ["L.png", "LA.png", "P.png", "RGBA.png", "CMYK.tif", "16.png", "16.tif", "12.tif", "L.pgm", "12.pgm"],
)
def test_grey_alpha_and_deep_frames_read_as_plain_rgb(tmp_path, kind):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    mode = kind.split(".")[0]
    if mode.isdigit():
        image = Image.fromarray(np.rint(grey / 255 * (2 ** int(mode) - 1)).astype(np.uint16))
    else:
        image = Image.fromarray(grey).convert(mode)
    image.save(tmp_path / kind)
    assert np.array_equal(read_all(tmp_path)[1], [np.dstack([grey] * 3)])


def test_frames_that_share_a_stem_keep_separate_masks(tmp_path):
    for name in ("a.jpg", "a.png", "b.png"):
        Image.fromarray(numbered(0)).save(tmp_path / name)
    assert read_all(tmp_path)[0].names == ["a.jpg", "a.png", "b"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(b""), "empty"),
        (lambda file: file.write_text("not a picture"), "not a JPEG"),
        (lambda file: file.write_bytes(file.read_bytes()[:-200]), "[Tt]runcated"),
        (lambda file: Image.new("RGB", (48, 64)).save(file), r"48x64, but 0\.jpg is 64x48"),
        (lambda file: file.unlink() or file.symlink_to("gone"), "No such file"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, spoil, cause):
    for number in range(3):
        Image.fromarray(numbered(number + 80)).save(tmp_path / f"{number}.jpg")
    spoil(tmp_path / "1.jpg")
    with pytest.raises(UserError, match=rf"1\.jpg: .*{cause}"):
        read_all(tmp_path)


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((480, 854), (480, 854)),
        ((480, 910), (480, 910)),
        ((67, 101), (67, 101)),
        ((1080, 1920), (480, 854)),
        ((4320, 7680), (480, 854)),
        ((1920, 1080), (854, 480)),
    ],
)
def test_working_shape(size, shape):
    assert working_shape(size, 480) == shape


@pytest.mark.parametrize("size", [(15, 100), (100, 15), (100, 16385), (16385, 100), (9000, 9000)])
def test_each_limit_on_size_is_guarded(tmp_path, size):
    check_size(tmp_path, 4320, 8192)
    with pytest.raises(UserError, match="outside the limits"):
        check_size(tmp_path, *size)


@pytest.mark.parametrize(
    "bad", [{"start": 2, "end": 1}, {"ignore": [[0.5, 0, 0.2, 1]]}, {"ignore": [[0, 0, 9, 9]]}]
)
def test_senseless_settings_are_refused(bad):
    with pytest.raises(ValueError, match="validation error"):
        FrameSettings(**bad)


def test_the_stage_stores_its_range_shrunk_and_blanks_what_is_ignored(tmp_path):
    class Stored(dict):
        def put(self, field, frame, value):
            if field == "image":
                self[frame] = unpack_image(value)

    path = counting(tmp_path / "a.mp4", 12, (180, 320))
    settings, stored = FrameSettings(resolution=90, stride=2, ignore=[[0.5, 0.5, 1, 1]]), Stored()
    decode.run(Job(range(2, 5), 6, {}, stored), settings, path, decode.probe(path, settings))
    assert {frame: number_of(rgb) for frame, rgb in stored.items()} == {2: 4, 3: 6, 4: 8}
    assert stored[2].shape == (90, 160, 3)
    assert np.abs(colours_of(stored[2]) - [*COLOURS[:2], [128] * 3, [128] * 3]).max() < 8
