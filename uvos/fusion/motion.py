"""The ``motion`` stage: the motion network on every frame, its answers pooled over time."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from uvos import weights
from uvos.cues.fields import flows_around
from uvos.cues.instances import sigmoid
from uvos.cues.pooling import Patches, patches_of, pooled
from uvos.cues.views import VIEW_EVERY
from uvos.fusion.close_ups import SpeckFinder
from uvos.fusion.evidence import EMBEDDING_STEP, LOGIT_STEP
from uvos.fusion.network import MotionNetwork, prepare
from uvos.fusion.stages import MotionSettings
from uvos.io.frames import read_frame
from uvos.nn import devices
from uvos.nn.quantisation import quantised
from uvos.stage import Job

_LIMIT = 10


def run(job: Job, settings: MotionSettings) -> None:
    network = weights.load(MotionNetwork(), job.weights["fusion"])

    def judge(frames: list[int]) -> Iterable[tuple[tuple[Tensor, Tensor], Patches]]:
        inputs = [
            prepare(
                read_frame(job, frame),
                job.inputs["features"].get("features", frame),
                job.inputs["scan"].get("change", frame),
                *flows_around(job, frame, settings.reach),
            )
            for frame in frames
        ]
        with devices.inference():
            outputs = network(inputs)
        logits = torch.stack([outputs.moving, outputs.objectness, outputs.contact], 1).clamp(-_LIMIT, _LIMIT)
        patches = patches_of(outputs.moving, devices.tensor(np.stack([each.features for each in inputs])))
        return zip(zip(logits, outputs.embedding, strict=True), patches, strict=True)

    with_specks = SpeckFinder(job, network)
    for frame, (alone, embedding), correction in pooled(job, judge, settings.pooling):
        logits = devices.array(torch.stack([alone[0] + correction, *alone[1:]]))
        logits[0] = with_specks(frame, logits[0])
        job.out.put("logits", frame, quantised(logits, LOGIT_STEP))
        job.out.put("embedding", frame, quantised(devices.array(embedding.permute(1, 2, 0)), EMBEDDING_STEP))
        if frame % VIEW_EVERY == 0:
            job.out.put("view_motion", frame, (255 * sigmoid(logits[0])).astype(np.uint8))
