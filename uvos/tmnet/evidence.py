"""What the network says about one frame, and how it is stored. Reading it needs no PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from uvos.cues.views import VIEW_EVERY
from uvos.nn.quantisation import quantised
from uvos.stage import Job, Reader, Writer

_LOGIT_STEP = 1 / 12
"""Logits are stored as int8, which then reaches about 10: beyond that, nothing changes."""
_LEAST_MARGIN = 0.25
"""A logit. It is a few steps from 0, so that a cell keeps its side when stored."""


def distant_affinity(first: Any, second: Any) -> Any:
    """The logit that two identities, arrays or tensors of (..., C), belong to one object.

    An identity is a unit vector, then the x and y of its object's centre, then that object's radius.
    """
    cosine = (first[..., :-3] * second[..., :-3]).sum(-1)
    distance = (((first[..., -3:-1] - second[..., -3:-1]) ** 2).sum(-1) + 1e-4) ** 0.5
    return 5 * cosine + 1 - 4 * distance / (first[..., -1] + second[..., -1])


def _embedding_affinity(calibration: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equation 3 between two mean embeddings."""
    cosine = np.vecdot(first, second) / (np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1))
    return calibration[0] * cosine + calibration[1]


class Evidence(NamedTuple):
    """One frame of ``network.Prediction``. Without heads, the embedding stands in for both."""

    affinities: np.ndarray
    """(2, H, W) logits"""
    foreground: np.ndarray
    """(H, W) logits"""
    identity: np.ndarray
    """(H / 4, W / 4, C)"""
    alike: Callable[[np.ndarray, np.ndarray], np.ndarray] = distant_affinity
    """The logit that two identities belong to one object."""


def write_logits(out: Writer, field: str, frame: int, logits: np.ndarray) -> None:
    out.put(field, frame, quantised(logits, _LOGIT_STEP))


def read_logits(stored: Reader, field: str, frame: int) -> np.ndarray:
    return stored.get(field, frame) * np.float32(_LOGIT_STEP)


def write_evidence(out: Writer, frame: int, evidence: Evidence, calibration: np.ndarray) -> None:
    """``calibration`` is the decoder's, or empty if the identities are a head's."""
    write_logits(out, "affinities", frame, evidence.affinities)
    if frame % VIEW_EVERY == 0:
        out.put("view_affinities", frame, (255 * expit(evidence.affinities.min(0))).astype(np.uint8))
    out.put("calibration", frame, calibration)
    write_logits(out, "foreground", frame, evidence.foreground)
    out.put("identity", frame, evidence.identity.astype(np.float16))


def read_evidence(job: Job, frame: int) -> Evidence:
    stored = job.inputs["affinities"]
    affinities, foreground = (read_logits(stored, field, frame) for field in ("affinities", "foreground"))
    calibration = stored.get("calibration", frame)
    alike = partial(_embedding_affinity, calibration) if len(calibration) else distant_affinity
    return Evidence(affinities, foreground, stored.get("identity", frame).astype(np.float32), alike)


def margin(objects: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """Logits that keep each cell on the side that the multicut chose, and place the outline between cells.

    This gains 0.4 J&F on the held-back sequences.
    """
    return np.where(objects > 0, foreground.clip(_LEAST_MARGIN), foreground.clip(max=-_LEAST_MARGIN))
