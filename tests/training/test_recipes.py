"""From a dataset in its official layout, through a shard, to weights that the stages load."""

import numpy as np
import pytest
import torch
from PIL import Image

from tests.clips import WEIGHTS
from uvos import weights
from uvos.demo.scene import Actor, Scene, line
from uvos.fusion.affinity import affinity as logit_of
from uvos.fusion.line_network import LineNetwork
from uvos.fusion.network import MotionNetwork
from uvos.fusion.sam import Outliner, load_sam
from uvos.io.frames import resize_labels
from uvos.tracking.calibration import Evidence, probability
from uvos.training.data import shards
from uvos.training.data.examples import read_examples
from uvos.training.loop import TrainingSetup
from uvos.training.recipes import affinity, fusion, kinds, lines, outlines, riders, verdict


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """One clip under a held-back name and another, and as photographs of a "person" and a "car"."""
    davis, voc = tmp_path_factory.mktemp("davis"), tmp_path_factory.mktemp("voc")
    actors = [
        Actor("car", 0.3, line((0.3, 0.7), (0.4, 0.7), 7), label=1),
        Actor("ball", 0.2, (0.75, 0.5), label=2),
    ]
    listing = []
    for time, (frame, mask) in enumerate(zip(*Scene(actors, 7, (240, 427)).clip(), strict=True)):
        for name in ("bear", "bus"):
            listing.append(f"/JPEGImages/480p/{name}/{time:05d}.jpg")
            save(davis / listing[-1][1:], frame)
            save(davis / f"Annotations/480p/{name}/{time:05d}.png", (mask == 1) * np.uint8(255))
    for name in ("kept", "back8"):
        save(voc / f"JPEGImages/{name}.jpg", frame)
        save(voc / f"SegmentationObject/{name}.png", mask.astype(np.uint8))
        save(voc / f"SegmentationClass/{name}.png", np.array([0, 7, 15], np.uint8)[mask])
    (davis / "ImageSets/480p").mkdir(parents=True)
    (davis / "ImageSets/480p/train.txt").write_text("\n".join(listing))
    return {"davis2016": davis, "voc": voc}


@pytest.fixture(scope="module")
def every_shard(datasets):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARDS", dict.fromkeys(shards.SHARDS, 1))
        paths = [datasets["davis2016"] / f"{kind}-0.h5" for kind in shards.SHARDS]
        for path in paths:
            shards.build_shard(datasets, path.stem, path)
    return paths


def test_filmed_examples_move_as_the_clip_does_with_or_without_a_crowd(every_shard):
    filmed = [example for example in read_examples(every_shard) if example.kind == "filmed"]
    assert {(example.held_back, example.crowded) for example in filmed} == {
        (held_back, crowded) for held_back in (True, False) for crowded in (True, False)
    }
    for example in filmed:
        motion = example.motion()
        moving = motion.movers[example.instances()][::2, ::2] > 0
        own = np.median(motion.after[0][moving, 0]) - np.median(motion.after[0][~moving, 0])
        assert own == pytest.approx(0.1 / 6 * 427, abs=1)


@pytest.mark.parametrize(
    ("recipe", "name", "build"),
    [(fusion, "fusion", MotionNetwork), (outlines, "outlines", lambda: Outliner(load_sam()))],
)
def test_fine_tuning_changes_the_weights_and_keeps_the_skill(every_shard, tmp_path, recipe, name, build):
    output = tmp_path / "tuned.safetensors"
    examples = every_shard if recipe is fusion else every_shard[:2]
    recipe.train(
        TrainingSetup(output, tmp_path, examples, weights=WEIGHTS, start_from=WEIGHTS[name], steps=2, batch=1)
    )
    before, after = (weights.load(build(), path) for path in (WEIGHTS[name], output))
    assert not all(map(torch.equal, before.parameters(), after.parameters(), strict=False))
    assert weights.record(output)["score"]["J of held-back frames, filmed"] > 80


def test_the_affinity_is_learnt_from_parts_with_true_labels(every_shard, tmp_path):
    output, examples = tmp_path / "affinity.safetensors", read_examples(every_shard)
    affinity.train(TrainingSetup(output, tmp_path, every_shard, weights=WEIGHTS, steps=150))
    network, random = weights.load(MotionNetwork(), WEIGHTS["fusion"]), np.random.default_rng(0)
    verdicts = []
    for example in [each for each in examples if each.kind == "generated"]:
        maps = affinity._maps(network, example)
        parts = list(affinity._parts(maps, resize_labels(example.instances(), maps.motion.shape)))
        for (label, first), (other, second) in affinity._pairs(parts, random):
            verdicts.append((label == other, logit_of(output, maps, first, second) > 0))
    same, joined = np.transpose(verdicts)
    assert joined[same].mean() > 0.75 and joined[~same].mean() < 0.25


def test_the_line_network_is_tuned_on_the_datasets_themselves(datasets, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_SCORED_SAMPLES", 32)
    output = tmp_path / "lines.safetensors"
    lines.train(
        TrainingSetup(output, tmp_path, datasets=datasets, start_from=WEIGHTS["lines"], steps=2, batch=2)
    )
    before, after = (weights.load(LineNetwork(), path) for path in (WEIGHTS["lines"], output))
    assert not all(map(torch.equal, before.parameters(), after.parameters(), strict=False))
    record = weights.record(output)
    assert "from 1 clips" in record["recipe"]
    assert min(record["score"].values()) > 30


def test_the_verdict_is_learnt_from_real_tracks(datasets, tmp_path, monkeypatch):
    monkeypatch.setattr(verdict, "CLIPS", 2)
    monkeypatch.setattr(verdict, "_LONGEST", 5)
    verdict.train(
        TrainingSetup(
            tmp_path / "verdict.safetensors", tmp_path, datasets=datasets, weights=WEIGHTS, steps=200
        )
    )
    car = Evidence(
        strength=7,
        duration=np.log(5),
        size=np.log(0.04),
        upstaged=0,
        opportunity=np.log(5),
        rarity=0,
    )
    assert probability(np.array([car]), tmp_path / "verdict.safetensors") > 0.8


def test_the_layer_for_riders_learns_the_classes(datasets, tmp_path):
    riders.train(TrainingSetup(tmp_path / "riders.safetensors", tmp_path, datasets=datasets, steps=20))
    assert list(weights.record(tmp_path / "riders.safetensors")["score"].values()) == [100]


def test_the_layer_for_kinds_learns_the_classes(datasets, tmp_path):
    kinds.train(TrainingSetup(tmp_path / "kinds.safetensors", tmp_path, datasets=datasets, steps=40))
    assert list(weights.record(tmp_path / "kinds.safetensors")["score"].values()) == [[2, 2]]
