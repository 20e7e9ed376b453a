"""What the network says about one frame, and how it is stored. Reading it needs no PyTorch."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from uvos.cues.views import VIEW_EVERY
from uvos.stage import Job, Writer

_LOGIT_STEP = 1 / 12


class Evidence(NamedTuple):
    """One frame of ``network.Prediction``."""

    affinities: np.ndarray
    """(2, H, W) logits"""
    foreground: np.ndarray
    """(H, W) logits"""
    identity: np.ndarray
    """(H / 4, W / 4, C)"""


def distant_affinity(first: Any, second: Any) -> Any:
    """The logit that two identities, arrays or tensors of (..., C), belong to one object.

    An identity is a unit vector, then the x and y of its object's centre, then that object's radius.
    """
    cosine = (first[..., :-3] * second[..., :-3]).sum(-1)
    distance = (((first[..., -3:-1] - second[..., -3:-1]) ** 2).sum(-1) + 1e-4) ** 0.5
    return 5 * cosine + 1 - 4 * distance / (first[..., -1] + second[..., -1])


def write_evidence(out: Writer, frame: int, evidence: Evidence) -> None:
    logits = np.concatenate([evidence.affinities, evidence.foreground[None]])
    out.put("logits", frame, np.rint(logits / _LOGIT_STEP).clip(-127, 127).astype(np.int8))
    out.put("identity", frame, evidence.identity.astype(np.float16))
    if frame % VIEW_EVERY == 0:
        out.put("view_affinities", frame, (255 * expit(evidence.affinities.min(0))).astype(np.uint8))


def read_evidence(job: Job, frame: int) -> Evidence:
    stored = job.inputs["affinities"]
    logits = stored.get("logits", frame) * np.float32(_LOGIT_STEP)
    return Evidence(logits[:2], logits[2], stored.get("identity", frame).astype(np.float32))
