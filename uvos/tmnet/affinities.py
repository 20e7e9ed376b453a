"""The ``affinities`` stage: the network's prediction for every frame."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from uvos import weights
from uvos.cues.edges import read_edges
from uvos.cues.fields import flows_around
from uvos.cues.pooling import Patches, patches_of, pooled
from uvos.errors import UserError
from uvos.io.frames import read_frame
from uvos.nn import devices
from uvos.stage import Job
from uvos.tmnet.evidence import Evidence, write_evidence
from uvos.tmnet.inputs import Inputs, prepare
from uvos.tmnet.network import TMNet
from uvos.tmnet.stages import FLOWS, POOLING, NetworkSettings

POOLED_SHARE = 0.7
"""Pooling in full would wipe out thin parts, whose patches are mostly background."""


def load_network(path: Path, settings: NetworkSettings, may_differ: Collection[str] = ()) -> TMNet:
    """The network in ``path``, which must have been trained with ``settings``, aggregation aside."""
    trained = NetworkSettings(
        **weights.record(path).get("settings", {}) | {"aggregation": settings.aggregation}
    )
    for name, value in trained:
        if value != getattr(settings, name) and name not in may_differ:
            raise UserError(
                f"{path}: trained with tmnet.network.{name}={value}, not {getattr(settings, name)}; "
                "train weights with these settings and give them as weights.tmnet. The shipped ablations "
                "need tmnet.network.heads=false"
            )
    return weights.load(TMNet(trained), path)


def as_batch(inputs: Sequence[Inputs[np.ndarray]]) -> Inputs[Tensor]:
    return Inputs(*(devices.tensor(np.stack(field)) for field in zip(*inputs, strict=True)))


def read_inputs(job: Job, frame: int, settings: NetworkSettings) -> Inputs[np.ndarray]:
    return prepare(
        read_frame(job, frame),
        job.inputs["features"].get("features", frame) if settings.backbone == "dinov2" else None,
        *flows_around(job, frame, FLOWS),
        read_edges(job, frame) if settings.refinement else None,
    )


def run(job: Job, settings: NetworkSettings) -> None:
    network = load_network(job.weights["tmnet"], settings)
    calibration = np.zeros(0, np.float32) if settings.heads else devices.array(network.decoder.calibration)

    def predict(frames: list[int]) -> Iterable[tuple[Evidence, Patches]]:
        inputs = as_batch([read_inputs(job, frame, settings) for frame in frames])
        with devices.inference():
            maps = network.evidence(inputs)
        evidence = map(Evidence, *map(devices.array, maps), strict=True)
        return zip(evidence, patches_of(maps[1], inputs.features), strict=True)

    for frame, evidence, correction in pooled(job, predict, POOLING[settings.backbone]):
        foreground = evidence.foreground + POOLED_SHARE * devices.array(correction)
        write_evidence(job.out, frame, evidence._replace(foreground=foreground), calibration)
