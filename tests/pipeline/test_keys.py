"""Whatever can change a result must change the name of its file, or a stale cache would pass for it.

Only plans are made here. ``test_rerun.py`` shows that the workflow follows them.
"""

import shutil
from dataclasses import replace
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from pydantic import BaseModel

from tests.io.samples import counting
from tests.pipeline.checkout import write_frames
from uvos import weights
from uvos.cues.checkpoints import OFFICIAL
from uvos.models import HubModel
from uvos.pipeline import code, stages
from uvos.pipeline.content import Contents
from uvos.pipeline.plan import JobId
from uvos.pipeline.planning import make_plan
from uvos.settings import Settings, WeightSettings, parse
from uvos.stage import Stage

NOT_IN_THE_MASKS = {
    *("results", "methods", "variants", "split", "sequences", "device", "download", "cache", "cluster"),
    "training",
    *("input", "truth", "protocol", "stability", "weights"),  # These have tests of their own below.
}
METHODS = {"fusion", "bnn", "tmnet"}
SHAPED_BY = {method: {method} for method in METHODS} | {
    "quality": {"fusion"},
    "activity": {"fusion"},
    "edges": {"tmnet"},
    "objects": {"fusion", "tmnet"},
}
"""The other sections shape every method."""
OTHER_VALUES = {
    "frames.ignore": [[0, 0, 0.5, 0.5]],
    "frames.watch": [[0, 0, 0.5, 0.5]],
    "outputs.exports": ["mot"],
    "outputs.filters.kinds": ["animal"],
    "outputs.unit": "cm",
}


def other_values(section, prefix=""):
    """Each setting's dotted name, with a value that is not its default."""
    for name, default in section:
        key, kind = prefix + name, type(section).model_fields[name].annotation
        if key in NOT_IN_THE_MASKS:
            continue
        if isinstance(default, BaseModel):
            yield from other_values(default, f"{key}.")
        elif key in OTHER_VALUES:
            yield key, OTHER_VALUES[key]
        elif get_origin(kind) is Literal:
            yield key, next(value for value in get_args(kind) if value != default)
        elif kind is bool:
            yield key, not default
        else:
            yield key, 0.75 * default if kind is float and default else (default or 0) + 1


SETTINGS = dict(other_values(Settings()))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A clip that is long enough to be searched for idle frames, and labels for it."""
    folder = tmp_path_factory.mktemp("keys")
    for name in OFFICIAL:
        (folder / name).write_text(name)
    return {
        "input": counting(folder / "cam.mp4", 201),
        "truth": write_frames(folder / "truth", np.ones((3, 48, 64), np.uint8)),
        "results": folder / "results",
        "methods": sorted(METHODS),
        "weights": {name: str(folder / name) for name in OFFICIAL},
    }


def files(*layers, rule="publish"):
    return {job.output for job in make_plan(parse(*layers)).final_jobs() if job.rule == rule}


@pytest.fixture(scope="module")
def before(base):
    return files(base)


@pytest.mark.parametrize("key", SETTINGS)
def test_every_setting_is_in_the_keys_of_just_the_methods_that_it_shapes(base, before, key):
    changed = {JobId.making(file).key for file in files(base, {key: SETTINGS[key]}) - before}
    assert changed == SHAPED_BY.get(key.partition(".")[0], METHODS)


def test_settings_that_only_schedule_are_in_none(base, before):
    assert files(base, {"cache.chunk": 7, "device": "cpu", "cluster.threads": 2}) == before


@pytest.mark.parametrize("name", sorted(WeightSettings.model_fields.keys() - set(OFFICIAL)))
def test_the_content_of_every_weights_file_is_in_a_key_and_its_path_is_not(base, tmp_path, name):
    with_lines = base | {"fusion.lines": True}
    own = tmp_path / "own.safetensors"
    shutil.copy(weights.shipped(name), own)
    shipped = files(with_lines)
    assert files(with_lines, {f"weights.{name}": str(own)}) == shipped
    content = own.read_bytes()
    own.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert files(with_lines, {f"weights.{name}": str(own)}) != shipped


@pytest.mark.parametrize("change", [{"protocol": "cdnet"}, {"stability": False}, {"frames.stride": 2}])
def test_a_score_follows_its_protocol_and_its_masks(base, change):
    assert files(base, change, rule="score").isdisjoint(files(base, rule="score"))


def test_the_names_of_frames_and_the_user_s_corrections_are_in_a_key(base, tmp_path):
    clip = write_frames(tmp_path / "walk", np.zeros((2, 48, 64, 3), np.uint8))
    settings = base | {"input": clip, "truth": None, "methods": "bnn"}
    first = files(settings)
    (clip / "00001.png").rename(clip / "00002.png")
    renamed = files(settings)
    assert renamed != first
    plan = make_plan(parse(settings))
    [video] = plan.videos.values()
    # `publish` is held against the manifest's corrections instead, so that `uvos edit` leaves it standing.
    long = video.model_copy(update={"id": "long", "length": 10_000})
    corrected = long.model_copy(update={"corrections": {"bnn": "some"}})
    assert plan.score_job("bnn", corrected) != plan.score_job("bnn", long)
    assert not {*plan.span_jobs("draw", "bnn", corrected)} & {*plan.span_jobs("draw", "bnn", long)}
    assert plan.span_jobs("measure", "bnn", corrected) == plan.span_jobs("measure", "bnn", long) != []


@pytest.mark.parametrize(
    "change",
    [
        {"run": "uvos.io.decode:other"},
        {"overlap": 1},
        {"carry": "forward"},
        {"whole_clip": True},
        {"originals": True},
        {"models": (HubModel("model", "newer"),)},
        {"models": (HubModel("another", "revision"),)},
        {"needs": (Stage("earlier", "uvos.io.decode:run"),)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_all_that_a_stage_declares_is_in_its_key(base, change):
    contents = Contents(base["results"] / "cache/contents.json")
    stage = Stage("stage", "uvos.io.decode:run", models=(HubModel("model", "revision"),))
    assert stages.add(stage, {}, contents).key != stages.add(replace(stage, **change), {}, contents).key


SOURCES = {
    "uvos/own/stage.py": """
from uvos.other import helpers
from uvos.other.front import forwarded
from uvos.own.sibling import used

def run():
    from uvos.other.late import imported_late
    return helpers.by_attribute(), forwarded(), used(), imported_late()
""",
    "uvos/own/sibling.py": "def used(): return 10\ndef unused(): return 11",
    "uvos/other/helpers.py": """
LIMIT = 20
LIMIT *= 21
def by_attribute(): return _inner()
def _inner(): return LIMIT + 22
def unused(): return 23
""",
    "uvos/other/front.py": "from uvos.other.behind import forwarded",
    "uvos/other/behind.py": "def forwarded(): return 30",
    "uvos/other/late.py": "def imported_late(): return 40",
}


@pytest.mark.parametrize("number", [10, 11, 20, 21, 22, 23, 30, 40])
def test_code_is_in_a_key_however_a_stage_reaches_it(tmp_path, monkeypatch, number):
    def fingerprint(root, edit):
        for name, text in SOURCES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(edit(text))
        monkeypatch.setattr(code, "SOURCE", root)
        code.fingerprint.cache_clear()
        return code.fingerprint("uvos.own.stage")

    monkeypatch.setattr(code, "_source", code._source.__wrapped__)  # It remembers the real tree.
    original = fingerprint(tmp_path / "original", str)
    edited = fingerprint(tmp_path / "edited", lambda text: text.replace(str(number), "99"))
    assert (edited == original) == (number == 23)  # Only what is unused in another package does not count.
