"""The ``edges`` stage: RCF's edges of each frame and of its flow, on the flow's grid."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from uvos import weights
from uvos.cues import checkpoints
from uvos.cues.colours import flow_picture
from uvos.cues.fields import flows_around
from uvos.cues.rcf import COMPACT, RCF, STRIDE, VGG16
from uvos.cues.settings import EdgeSettings
from uvos.cues.views import VIEW_EVERY
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.stage import Job


class EdgeDetector:
    def __init__(self, settings: EdgeSettings, files: Mapping[str, Path]) -> None:
        """``files`` names the weights: ``rcf`` for the compact form, ``rcf_vgg16`` for the official one."""
        if settings.model == "vgg16":
            self.network = checkpoints.load(RCF(VGG16), files["rcf_vgg16"])
        else:
            self.network = weights.load(RCF(COMPACT), files["rcf"])

    def of_frames(self, frames: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """RGB frames with their (h, w, 2) flows to (B, 2, h, w) uint8: the image's edges, then the flow's."""
        edges = self.of_pictures(np.concatenate([edge_pictures(*frame) for frame in frames]))
        return np.rint(edges * 255).astype(np.uint8).reshape(len(frames), 2, *edges.shape[1:])

    def of_pictures(self, pictures: np.ndarray) -> np.ndarray:
        """(B, H, W, 3) uint8 RGB to (B, H, W) float32 in 0..1."""
        return devices.array(self.strengths(devices.tensor(pictures)))

    def strengths(self, pictures: Tensor) -> Tensor:
        """``of_pictures`` for tensors on the device."""
        height, width = pictures.shape[1:3]
        # RCF takes a partly filled last cell for an edge, and its fourth pool needs two cells.
        below, right = (max(2 * STRIDE - side, -side % STRIDE) for side in (height, width))
        padded = F.pad(pictures.movedim(3, 1).float(), (0, right, 0, below), "replicate").movedim(1, 3)
        with devices.inference():
            return self.network(padded.contiguous())[:, -1, :height, :width].sigmoid()


def edge_pictures(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """(2, h, w, 3) uint8: the frame and its (h, w, 2) flow, as RCF sees them."""
    return np.stack([resize(image, flow.shape), flow_picture(_less_pan(flow))])


def _less_pan(flow: np.ndarray) -> np.ndarray:
    """A fast pan would paint everything one saturated colour, and hide the steps in the flow."""
    sampled = flow[::4, ::4]
    pan = np.median(sampled, axis=(0, 1))
    return flow - pan


def read_edges(job: Job, frame: int) -> np.ndarray:
    """(2, h, w) uint8, as ``EdgeDetector.of_frames`` gives them."""
    return np.stack([job.inputs["edges"].get(field, frame) for field in ("image", "flow")])


def run(job: Job, settings: EdgeSettings) -> None:
    detector = EdgeDetector(settings, job.weights)

    def detect(frames: list[int]) -> np.ndarray:
        return detector.of_frames([(read_frame(job, t), flows_around(job, t, 1)[0][0]) for t in frames])

    for frame, (image_edges, flow_edges) in devices.batched(detect, job.progress()):
        job.out.put("image", frame, image_edges)
        job.out.put("flow", frame, flow_edges)
        if frame % VIEW_EVERY == 0:
            job.out.put("view_edges", frame, np.dstack([flow_edges, image_edges, image_edges]))
