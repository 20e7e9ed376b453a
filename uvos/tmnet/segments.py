"""The ``multicut`` stage of the paper's form, which has nothing to go by but affinities.

The first multicut is the paper's, between neighbours. The paper names no background, and its grid cannot
rejoin what an occluder has split or what shows through a hole. So a second multicut joins the segments by
the same cosine (equation 3) between their mean embeddings, and the one with most of the border is background.

This form has been trained only on drawn squares, in a test, and has no score.
"""

from functools import partial

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from uvos.io.frames import resize
from uvos.stage import Job
from uvos.tmnet.evidence import read_logits, write_logits
from uvos.tmnet.multicut import multicut
from uvos.tmnet.pieces import SMALLEST, boundaries, graph_nodes
from uvos.tmnet.stages import MulticutSettings
from uvos.tracking.detections import Detections, write_detections

_MOST_SEGMENTS = 200
"""The smallest beyond these are left to the background."""


def _affinity(calibration: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cosine = np.vecdot(first, second) / (np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1))
    return calibration[0] * cosine + calibration[1]


def _sums(regions: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """The embedding summed over each region. Cosines need no division by the area."""
    flat = regions.ravel()
    return csr_array((np.ones(flat.size, np.float32), (flat, np.arange(flat.size)))) @ embedding.reshape(
        flat.size, -1
    )


def find_segments(
    affinities: np.ndarray, embedding: np.ndarray, calibration: np.ndarray, settings: MulticutSettings
) -> np.ndarray:
    """(H, W) objects, numbered from 1. ``embedding`` is (H, W, C)."""
    nodes = graph_nodes(affinities, np.ones(affinities.shape[1:], int), settings)
    pairs, length, affinity = boundaries(nodes, affinities)
    bias = logit(settings.cut_below)
    segments = multicut(nodes.max() + 1, pairs, length * (affinity - bias), settings.solver)[nodes]

    areas, sums = np.bincount(segments.ravel()), _sums(segments, embedding)
    kept = np.argsort(-areas, kind="stable")[:_MOST_SEGMENTS]
    first, second = np.triu_indices(len(kept), 1)
    costs = (_affinity(calibration, sums[kept[first]], sums[kept[second]]) - bias) * areas[kept[second]]
    clusters = np.zeros(len(areas), int)
    clusters[kept] = 1 + multicut(len(kept), np.stack([first, second], 1), costs, settings.solver)
    joined = clusters[segments]
    is_object = np.bincount(joined.ravel()) >= SMALLEST * joined.size
    is_object[[0, np.bincount(np.r_[joined[[0, -1]].ravel(), joined[:, [0, -1]].ravel()]).argmax()]] = False
    return (np.cumsum(is_object) * is_object)[joined]


def _detect(job: Job, settings: MulticutSettings, frame: int) -> Detections:
    stored = job.inputs["affinities"]
    affinities, calibration = read_logits(stored, "affinities", frame), stored.get("calibration", frame)
    embedding = resize(stored.get("embedding", frame).astype(np.float32), affinities.shape[1:])
    objects = find_segments(affinities, embedding, calibration, settings)
    if frame in job.frames:
        soft = cv2.GaussianBlur(np.where(objects > 0, 4, -4).astype(np.float32), (3, 3), 0.6)
        write_logits(job.out, "margin", frame, soft)
    sums = _sums(objects, embedding)
    return Detections(
        objects.astype(np.uint16),
        (-_affinity(calibration, sums[1:], sums[0])).clip(0),
        lambda *masks: float(_affinity(calibration, *(embedding[mask].mean(0) for mask in masks))),
    )


def run(job: Job, settings: MulticutSettings) -> None:
    write_detections(job, partial(_detect, job, settings))
