"""The ``motion`` stage: the motion network on every frame, its answers pooled over time."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from uvos import weights
from uvos.cues.batched.flows import Flows
from uvos.cues.instances import sigmoid
from uvos.cues.pooling import Patches, patches_of, pooled
from uvos.cues.views import VIEW_EVERY
from uvos.fusion.close_ups import SpeckFinder
from uvos.fusion.evidence import EMBEDDING_STEP, LOGIT_LIMIT, LOGIT_STEP
from uvos.fusion.network import MotionNetwork, motion_input, picture_inputs
from uvos.fusion.stages import MotionSettings
from uvos.io.frames import read_frame
from uvos.nn import devices
from uvos.nn.quantisation import quantised
from uvos.stage import Job


def run(job: Job, settings: MotionSettings) -> None:
    network, flows = weights.load(MotionNetwork(), job.weights["fusion"]), Flows(job, settings.reach)

    def judge(frames: list[int]) -> Iterable[tuple[tuple[Tensor, Tensor], Patches]]:
        features = devices.tensor(np.stack([job.inputs["features"].get("features", each) for each in frames]))
        grid, scan = features.shape[1:3], job.inputs["scan"]
        pictures = [picture_inputs(read_frame(job, each), scan.get("change", each), grid) for each in frames]
        image, change = (devices.tensor(np.stack(parts)) for parts in zip(*pictures, strict=True))
        motion = motion_input([flows.around(frame) for frame in frames], grid)
        with devices.inference():
            outputs = network.on_tensors(features, motion, image, change)
        logits = torch.stack([outputs.moving, outputs.objectness, outputs.contact], 1).clamp(
            -LOGIT_LIMIT, LOGIT_LIMIT
        )
        return zip(
            zip(logits, outputs.embedding, strict=True), patches_of(outputs.moving, features), strict=True
        )

    with_specks = SpeckFinder(job, network)
    for frame, (alone, embedding), correction in pooled(job, judge, settings.pooling):
        logits = devices.array(torch.stack([alone[0] + correction, *alone[1:]]))
        logits[0] = with_specks(frame, logits[0])
        job.out.put("logits", frame, quantised(logits, LOGIT_STEP))
        job.out.put("embedding", frame, quantised(devices.array(embedding.permute(1, 2, 0)), EMBEDDING_STEP))
        if frame % VIEW_EVERY == 0:
            job.out.put("view_motion", frame, (255 * sigmoid(logits[0])).astype(np.uint8))
