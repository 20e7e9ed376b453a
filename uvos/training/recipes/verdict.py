"""Recipe for ``verdict.safetensors``: the tracker runs on clips that no network has seen, and a logistic
regression learns which of its tracks were moving objects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from tqdm import tqdm

from uvos.cues.regions import spread
from uvos.cues.settings import EdgeSettings, FeatureSettings, FlowSettings
from uvos.cues.stages import build_cues
from uvos.errors import UserError
from uvos.fusion.stages import FusionSettings, tracker
from uvos.io.frames import resize, resize_labels, write_frame, write_time
from uvos.io.memory import Memory
from uvos.nn import devices
from uvos.stage import Job, Stage
from uvos.tracking.calibration import LEARNT, LIKELY
from uvos.tracking.link import link_shot
from uvos.tracking.tracklets import read_shots
from uvos.training.data.animator.randomness import log_uniform
from uvos.training.data.datasets.davis import train_sequences
from uvos.training.data.footage import effects
from uvos.training.data.footage.recording import Backdrops, Recording, random_shape
from uvos.training.data.held_back import HELD_BACK
from uvos.training.data.photographs.scenes import Photo
from uvos.training.data.sprites import Stock
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit

STEPS = 1500
CLIPS = 90
"""Generated ones, at most; and never more than there are backdrops."""
_AUDIENCES = 6
"""One generated clip in this many has onlookers."""
_LONGEST = 40
"""Frames."""
_RATE = 25
"""Frames a second."""
_LEAST_PRECISION, _LEAST_RECALL = 0.5, 0.25
"""A true track lies mostly on movers. One that is only a scrap of a mover counts neither way."""
_TESTED = 4
"""One pair of clips in this many is kept for the score: a sequence and its degraded copy stay together."""
_WEIGHT_DECAY = 2e-3


def _clips(datasets: Mapping[str, Path], random: np.random.Generator) -> Iterator[list[Photo]]:
    """Frames with the labels of their movers: held-back DAVIS, sharp and degraded, then generated ones."""
    for name, frames in train_sequences(datasets["davis2016"]).items():
        if name in HELD_BACK:
            photos = [(frame.image(), frame.mask().view(np.uint8)) for frame in frames]
            shape = random_shape(random)
            sensor = effects.sensor(shape, True, random)
            yield photos[:_LONGEST]
            yield [(sensor(resize(image, shape), 0, random), mask) for image, mask in photos[-_LONGEST:]]
    backdrops, stock = Backdrops.find(datasets).held_back, Stock.for_training(datasets, random)
    for index in range(min(CLIPS, len(backdrops))):
        length = round(log_uniform(random, 3, _LONGEST))
        span = range(-(length // 2), length - length // 2)
        watched = index % _AUDIENCES == _AUDIENCES - 1
        recording = Recording(backdrops, stock, span, random, "audience" if watched else "scattered")
        yield [(image, recording.movers[labels]) for image, labels in map(recording.frame, span)]


def _tracked(clip: list[Photo], weights: Mapping[str, Path]) -> Memory:
    """What the ``detections`` stage makes of a clip."""
    cues = build_cues(Stage("frames", ""), FlowSettings(), FeatureSettings(), EdgeSettings(), {})
    done = defaultdict[str, Memory](Memory)
    for frame, (image, _) in enumerate(clip):
        write_frame(done["frames"], frame, image)
        write_time(done["frames"], frame, frame / _RATE)
    for stage in (cues.scan, cues.flow, *tracker(cues, FusionSettings(), weights)):
        job = Job(range(len(clip)), len(clip), done, done[stage.name], stage.weights)
        resolve_name(stage.run)(job, stage.settings)
    return done["detections"]


def _labelled_tracks(clip: list[Photo], tracked: Memory) -> list[tuple[float, ...]]:
    """A row for each track: its ``Evidence``, and whether it was a moving object."""
    found = [tracked.get("detections", frame) for frame in range(len(clip))]
    finer = 2 * found[0].shape[0], 2 * found[0].shape[1]
    movers = [spread(resize_labels(labels, finer), 2)[::2, ::2] for _, labels in clip]

    def is_true(rows: np.ndarray) -> bool | None:
        own = on_movers = whole_movers = 0
        for frame in np.unique(rows["frame"]).tolist():
            mask = np.isin(found[frame], rows["label"][rows["frame"] == frame])
            hits = np.bincount(movers[frame][mask], minlength=2)
            own, on_movers = own + int(hits.sum()), on_movers + int(hits[1:].sum())
            whole_movers += (movers[frame] == hits[1:].argmax() + 1).sum() * hits[1:].any()
        if on_movers <= _LEAST_PRECISION * own:
            return False
        return True if on_movers > _LEAST_RECALL * whole_movers else None

    return [
        (*each.evidence[:LEARNT], true)
        for shot in read_shots(tracked, range(len(clip)))
        for each in link_shot(shot, lambda evidence: np.ones(len(evidence)))
        if each.evidence and (true := is_true(each.track.rows)) is not None
    ]


def _table(clips: Iterable[list[tuple[float, ...]]]) -> torch.Tensor:
    rows = np.array([row for clip in clips for row in clip], np.float32)
    return devices.tensor(rows.reshape(-1, LEARNT + 1))


def train(setup: TrainingSetup) -> None:
    clips = tqdm(_clips(setup.datasets, np.random.default_rng(setup.seed)), "tracking", unit="clip")
    rows = [_labelled_tracks(clip, _tracked(clip, setup.weights)) for clip in clips]
    training, held_back = (
        _table(clip for index, clip in enumerate(rows) if (index // 2 % _TESTED == 1) == test)
        for test in (False, True)
    )
    if not len(training):
        raise UserError(
            f"{setup.weights['fusion']}: found no track in any clip, so there is no verdict to learn"
        )
    layer = setup.network(lambda: nn.Linear(LEARNT, 1))

    def loss_of(_: np.random.Generator) -> torch.Tensor:
        with devices.full_precision():
            error = F.binary_cross_entropy_with_logits(layer(training[:, :-1]), training[:, -1:])
        return error + _WEIGHT_DECAY * layer.weight.square().sum()

    steps = fit(setup, layer, loss_of, steps=STEPS, optimiser=torch.optim.Adam(layer.parameters(), 0.05))
    confidence, true = (
        devices.array(layer(held_back[:, :-1]).sigmoid()[:, 0]),
        devices.array(held_back[:, -1]),
    )
    bands = np.digitize(confidence, [0.1, LIKELY, 0.9])
    setup.save(
        layer,
        data=sorted(setup.datasets),
        recipe=f"{__name__}: {steps} steps on {len(training)} tracks",
        score={
            "held-back tracks, their mean confidence and the share that is true, by band of confidence": [
                [
                    int(band.sum()),
                    round(float(confidence[band].mean()), 2),
                    round(float(true[band].mean()), 2),
                ]
                for band in (bands == index for index in np.unique(bands))
            ]
        },
        licence=RESEARCH_ONLY,
        cues={"flow": FlowSettings().model},
    )
