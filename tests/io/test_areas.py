"""Areas to watch or ignore, from the command line to the pixels that are left out."""

import json

import numpy as np
import pytest
from PIL import Image

from uvos.cli import _overrides, _parser
from uvos.errors import UserError
from uvos.io import decode
from uvos.io.footage import Footage
from uvos.settings import parse

SHAPE = (90, 160)
Y, X = (np.indices(SHAPE) + 0.5) / np.reshape(SHAPE, (2, 1, 1))


@pytest.fixture
def left_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip").mkdir()
    Image.new("RGB", SHAPE[::-1]).save("clip/0.png")

    def mask(*words):
        settings = parse(_overrides(_parser().parse_args(["run", *words]), [])[0])
        assert parse(json.loads(settings.model_dump_json())) == settings
        footage = decode.probe(tmp_path / "clip", settings.frames)
        return Footage.model_validate_json(footage.model_dump_json()).blank(np.zeros(SHAPE, bool), True)

    return mask


def ring(x, y):
    return np.abs(np.hypot(x - 0.4, y - 0.5) - 0.3) < 0.1


def test_boxes_and_polygons_add_up(left_out):
    found = left_out("--watch", "0,0 1,0 0,1", "--ignore", "0,0,0.25,0.5", "--ignore", "[0.5, 0, 1, 0.1]")
    assert (found != ((X + Y > 1) | (X < 0.25) & (Y < 0.5) | (X > 0.5) & (Y < 0.1))).mean() < 0.01


@pytest.mark.parametrize("file", ["white.png", "bits.bmp", "red.jpg", "layer.png"])
def test_a_painted_picture_of_another_size_keeps_its_holes(left_out, file):
    y, x = (np.indices((360, 640)) + 0.5) / [[[360]], [[640]]]
    paint = np.uint8(255) * ring(x, y)
    planes = {"white": [1, 1, 1], "bits": [1, 1, 1], "red": [1, 0, 0], "layer": [0, 0, 0, 1]}[file[:-4]]
    picture = Image.fromarray(paint[..., None] * np.uint8(planes))
    (picture.convert("1") if file == "bits.bmp" else picture).save(file)
    assert (left_out("--ignore", file) != ring(X, Y)).mean() < 0.03


@pytest.mark.parametrize(
    ("area", "message"),
    [
        ("0,0,320,20", "fractions of the frame"),
        ("0,0,1", "each area is"),
        ("0,0 1,0 1", "each area is"),
        ("0,0 1,1 0,0", "three corners"),
        ("missing.png", "missing.png: cannot be read"),
        ("clip/0.png", "white on black"),
        ("photo.png", "white on black"),
    ],
)
def test_an_area_that_is_unclear_is_refused(left_out, area, message):
    Image.linear_gradient("L").save("photo.png")
    with pytest.raises(UserError, match=f"frames.ignore: .*{message}"):
        left_out("--ignore", area)


def test_flags_override_a_config_file(tmp_path):
    (tmp_path / "mine.yaml").write_text("frames: {start: 1, stride: 2}")
    words = "run --start 1:30 --end 100 --sensitivity 0.8 --export coco,yolo --export mot --config"
    settings = parse(_overrides(_parser().parse_args([*words.split(), str(tmp_path / "mine.yaml")]), [])[0])
    assert (settings.frames.start, settings.frames.end, settings.frames.stride) == (90, 100, 2)
    assert (settings.fusion.sensitivity, settings.outputs.exports) == (0.8, ("coco", "yolo", "mot"))
