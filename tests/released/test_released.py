"""What users stored with release 0.1.0 opens whole. Never regenerate the files beside this one.

Commit 4e8fd86 wrote them, on Python 3.11: ``results/`` (less its caches and the jobs' logs) from
``footage.py`` with ``config.yaml``, that release's own with five values changed; and ``bnn.safetensors``.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.pipeline.checkout import REPOSITORY, run
from tests.released.footage import CLIPS, LENGTH, write_footage
from uvos import weights
from uvos.bnn.bilateral import load_filters
from uvos.io.masks import read_mask
from uvos.outputs.manifest import is_published
from uvos.settings import parse

RELEASED = Path(__file__).parent
RESULTS = RELEASED / "results"


def uvos(*arguments, folder):
    return run(
        [sys.executable, "-m", "uvos", *arguments], folder, environment={"PYTHONPATH": str(REPOSITORY)}
    )


def leaves(settings, where=()):
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from leaves(value, (*where, key))
        else:
            yield (*where, key), value


@pytest.mark.parametrize("clip", CLIPS)
def test_masks_hold_the_objects_that_the_table_lists(clip):
    objects = pd.read_csv(RESULTS / f"objects/fusion/{clip}.csv", dtype={"frame": str})
    assert len(objects) == LENGTH
    for row in objects.itertuples():
        rows, columns = np.nonzero(read_mask(RESULTS / f"masks/fusion/{clip}/{row.frame}.png") == row.object)
        assert (columns.min(), rows.min(), len(rows)) == (row.left, row.top, row.area)


def test_masks_score_as_they_did(tmp_path):
    write_footage(tmp_path)
    uvos("score", RESULTS / "masks/fusion", "truth", "--cores", "1", "--csv", "scores.csv", folder=tmp_path)
    then = pd.read_csv(RESULTS / "scores/fusion/sequences.csv", index_col="sequence")
    now = pd.read_csv(tmp_path / "scores.csv", index_col="sequence").loc[then.index, then.columns]
    np.testing.assert_allclose(now.astype(float), then, atol=1e-3)


@pytest.mark.parametrize("clip", CLIPS)
def test_manifests_still_vouch_for_their_files(tmp_path, clip):
    results = shutil.copytree(RESULTS, tmp_path / "results")
    assert is_published(results, "fusion", clip)
    (results / f"masks/fusion/{clip}/00003.png").unlink()
    assert not is_published(results, "fusion", clip)


def test_every_setting_that_a_run_recorded_keeps_its_value():
    recorded = yaml.safe_load((RESULTS / "run.yaml").read_bytes())["settings"]
    expected = dict(leaves(recorded)) | {("results",): str(Path(recorded["results"]).resolve())}
    assert dict(leaves(parse(recorded).model_dump(mode="json"))).items() >= expected.items()


def test_the_config_file_still_plans_its_run(tmp_path):
    write_footage(tmp_path)
    shutil.copy(RELEASED / "config.yaml", tmp_path)
    options = "--set", "quality=balanced", "--", "--configfile", "config.yaml", "--dry-run"
    jobs = [line.split() for line in uvos("run", *options, folder=tmp_path).splitlines()]
    assert ["score", "2"] in jobs
    assert ["lines", "2"] in jobs  # That release's default, which the file spells out.


def test_weights_load_with_their_record():
    path = RELEASED / "bnn.safetensors"
    assert weights.record(path) == {
        "data": {"generated": 1},
        "recipe": "tap i is i / 64",
        "score": {"held-back loss": None},
        "licence": "MIT",
        "cues": {"flow": "dis"},
        "seed": 0,
    }
    filters = {axis: (64 * taps).tolist() for axis, taps in load_filters(path).items()}
    assert filters == {axis: list(range(n)) for axis, n in {"dx": 21, "dy": 21, "x": 37, "y": 37}.items()}
