from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.clips import WEIGHTS
from uvos import weights
from uvos.cues.edges import EdgeDetector
from uvos.cues.settings import EdgeSettings
from uvos.io.memory import Memory
from uvos.nn import devices
from uvos.scoring.measures import jaccard
from uvos.stage import Job
from uvos.tmnet.affinities import as_batch, load_network
from uvos.tmnet.evidence import Evidence, read_evidence, write_evidence
from uvos.tmnet.inputs import prepare
from uvos.tmnet.pieces import find_objects
from uvos.tmnet.stages import FLOWS, MulticutSettings, NetworkSettings
from uvos.training.data.examples import Motion
from uvos.training.data.samples.tmnet import augmented, coarse_labels, load_samples
from uvos.training.loop import TrainingSetup
from uvos.training.recipes import tmnet as recipe

DINO = NetworkSettings()


def example(seed, held_back=False):
    """Two bright squares. The first moves to the right, and the second stands still."""
    random = np.random.default_rng(seed)
    instances = np.zeros((48, 64), np.uint8)
    for label, (top, left) in zip((2, 1), random.integers([8, 8], [24, 40], (2, 2)) // 4 * 4, strict=True):
        instances[top : top + 16, left : left + 16] = label
    flow = (instances[::2, ::2, None] == 1) * np.array([2, 0], np.float32)
    motion = Motion([-flow] * FLOWS, [flow] * FLOWS, np.array([0, 1, 0], np.uint8))
    return SimpleNamespace(
        source="squares",
        kind="animated",
        sequence="",
        separate=True,
        filmed=False,
        crowded=False,
        held_back=held_back,
        image=lambda: np.dstack([instances * 100] * 3),
        instances=lambda: instances,
        features=lambda: np.zeros((6, 8, 768), np.int8),
        motion=lambda: motion,
        movers=lambda: motion.movers,
    )


@pytest.fixture
def train(monkeypatch, tmp_path):
    monkeypatch.setattr(recipe, "read_examples", lambda _: [example(seed, seed < 4) for seed in range(16)])

    def train(settings, **options):
        setup = TrainingSetup(
            tmp_path / "tmnet.safetensors", tmp_path / "run", weights=WEIGHTS, batch=6, **options
        )
        recipe.train(setup, settings, EdgeSettings())
        return setup.output

    return train


def test_training_from_scratch_learns_what_moves(train):
    record = weights.record(train(DINO, steps=40))
    assert min(record["score"].values()) > 70


def test_the_papers_form_learns_what_moves_from_affinities_alone(train):
    settings = NetworkSettings(heads=False)
    network, unseen = load_network(train(settings, steps=40), settings), example(99)
    motion = unseen.motion()
    (edges,) = EdgeDetector(EdgeSettings(), WEIGHTS).of_frames([(unseen.image(), motion.before[0])])
    inputs = as_batch([prepare(unseen.image(), unseen.features(), motion.before, motion.after, edges)])
    with devices.inference():
        prediction, maps = network(inputs), network.evidence(inputs)
    assert prediction.foreground is prediction.identity is None
    stored = Memory()
    evidence = Evidence(*(devices.array(each[0]) for each in maps))
    write_evidence(stored, 0, evidence, devices.array(network.decoder.calibration))
    found = find_objects(read_evidence(Job(range(1), 1, {"affinities": stored}, None), 0), MulticutSettings())
    assert jaccard(unseen.instances() == 1, found > 0) > 0.7


def test_fine_tuning_may_drop_a_module_and_keeps_the_rest(train):
    settings = NetworkSettings(attention=False)
    tuned = load_network(train(settings, steps=1, start_from=WEIGHTS["tmnet"]), settings)
    shipped = load_network(WEIGHTS["tmnet"], DINO)
    assert not tuned.encoder.attention
    torch.testing.assert_close(tuned.decoder.head.weight, shipped.decoder.head.weight, atol=2e-3, rtol=0)


def test_samples_are_what_inference_would_prepare():
    detect, examples = EdgeDetector(EdgeSettings(), WEIGHTS), [example(seed) for seed in range(35)]
    samples, last = load_samples(examples, DINO, detect), examples[-1]
    motion = last.motion()
    (edges,) = detect.of_frames([(last.image(), motion.before[0])])
    expected = prepare(last.image(), last.features(), motion.before, motion.after, edges)
    for loaded, part in zip(samples.inputs, expected, strict=True):
        np.testing.assert_allclose(loaded[-1].float(), part, atol=2)


@pytest.mark.parametrize(("separate", "objects"), [(True, 2), (False, 1)])
def test_a_rider_is_parted_from_its_mount_only_where_labels_are_separate(separate, objects):
    together = example(0)
    together.separate = separate
    together.movers()[2] = 1
    samples = load_samples([together], NetworkSettings(refinement=False), detect=None)
    assert samples.labels.max() == objects
    assert (samples.trust == 1) == separate


def test_a_line_of_one_pixel_stays_unbroken_and_a_square_keeps_its_size():
    labels = np.zeros((90, 90), np.uint8)
    labels[30, :], labels[45:75, 45:75] = 1, 2
    coarse = coarse_labels(labels, (30, 30))
    assert (coarse == 1).sum(0).tolist() == [1] * 30
    assert (coarse == 2).sum() == 100


def test_augmentation_keeps_picture_motion_and_labels_together():
    samples = load_samples([example(0), example(1)], NetworkSettings(refinement=False), detect=None)
    samples.inputs.motion[..., 4] //= 2  # It slows down, which tells playing backwards from mirroring.
    torch.manual_seed(0)
    inputs, labels = augmented(samples, torch.arange(200) % 2, 0.72)
    alive = inputs.motion.flatten(1).any(1).bool()
    assert 0 < (~alive).sum() < 20 and not labels[~alive].any()
    image, motion, labels = inputs.image[alive, ..., 0], inputs.motion[alive, 0], labels[alive]
    assert torch.equal(motion[..., 2] > 30, labels[:, ::2, ::2] == 1)
    assert all(len(picture[mask == 1].unique()) <= 1 for picture, mask in zip(image, labels, strict=True))
    speeds = motion[..., 0].flatten(1)
    fastest = speeds.gather(1, speeds.abs().argmax(1, keepdim=True))
    assert {(bool(speed > 0), bool(abs(speed) > 40)) for speed in fastest if speed} == {
        *product([False, True], repeat=2)
    }
