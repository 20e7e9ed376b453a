"""The ``seeds`` stage: the few pixels that stand for a frame in the graph (section 3.2).

Seeds are spread in the image as well as in embedding space, since our loss draws all stuff to one embedding.
Each averages its region, since one pixel's flow is noisy.
"""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from uvos.bnn.evidence import read_evidence
from uvos.bnn.regions import Seeds
from uvos.bnn.stages import SeedSettings
from uvos.cues.fields import flows_around, pixel_grid
from uvos.cues.instances import read_embeddings
from uvos.io.frames import resize
from uvos.stage import Job

WINDOW = 5
"""Cells. A candidate has the most stable embedding in a window of this side, which keeps it off outlines."""
SPREAD = 5.3
"""The embedding distance that the side of a square frame counts for, when seeds are spread out."""
AREA_480P = 854 * 480


def discrepancy(embeddings: np.ndarray) -> np.ndarray:
    """(h, w, D) to (h, w): the mean distance to the four neighbours."""
    padded = np.pad(embeddings, ((1, 1), (1, 1), (0, 0)), "reflect")
    down, right = (
        np.sqrt(np.einsum("hwd,hwd->hw", step, step))
        for step in (np.diff(padded[:, 1:-1], axis=0), np.diff(padded[1:-1], axis=1))
    )
    return (down[1:] + down[:-1] + right[:, 1:] + right[:, :-1]) / 4


def choose_seeds(embeddings: np.ndarray, objectness: np.ndarray, count: int) -> np.ndarray:
    """Flat indices of up to ``count`` stable points: the most object-like, then always the farthest one."""
    strength = discrepancy(embeddings)
    candidates = np.flatnonzero(strength == cv2.erode(strength, np.ones((WINDOW, WINDOW), np.uint8)))
    positions = pixel_grid(objectness.shape) * (SPREAD / objectness.size**0.5)
    points = np.hstack(
        [values.reshape(objectness.size, -1)[candidates] for values in (embeddings, positions)]
    )
    chosen = [objectness.flat[candidates].argmax()]
    nearest = np.full(len(candidates), np.inf)
    for _ in range(min(count, len(candidates)) - 1):
        nearest = np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(1))
        chosen.append(nearest.argmax())
    return candidates[chosen]


def nearest_seed(seeds: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(h, w): which of ``seeds``, given as flat indices, lies nearest to each cell."""
    numbers = np.full(shape, -1, np.int16)
    numbers.flat[seeds] = np.arange(len(seeds))
    return numbers[tuple(distance_transform_edt(numbers < 0, return_distances=False, return_indices=True))]


def extract_seeds(
    embeddings: np.ndarray, objectness: np.ndarray, background: np.ndarray, motion: np.ndarray, count: int
) -> Seeds:
    """From (h, w, D) embeddings, two (h, w) probabilities and (h, w, 2) motion.

    Each seed takes the mean over its region, weighted by equation 7's similarity to it.
    """
    seeds = choose_seeds(embeddings, objectness, count)
    regions = nearest_seed(seeds, objectness.shape)
    anchors = embeddings.reshape(objectness.size, -1)[seeds]
    offsets = embeddings - anchors[regions]
    similarity = 1 - np.tanh(np.einsum("hwd,hwd->hw", offsets, offsets) / 2)

    def pool(values: np.ndarray) -> np.ndarray:
        sums, totals = (
            np.bincount(regions.ravel(), plane.ravel()) for plane in (values * similarity, similarity)
        )
        return (sums / totals).astype(np.float32)

    motion = np.stack([pool(motion[..., 0]), pool(motion[..., 1])], 1)
    return Seeds(anchors, pool(objectness), pool(background), motion, regions)


def run(job: Job, settings: SeedSettings) -> None:
    for frame in job.progress():
        background, objectness = read_evidence(job, frame)
        _, (flow,) = flows_around(job, frame, 1)
        motion = resize(flow, objectness.shape) * np.sqrt(AREA_480P / flow[..., 0].size)
        seeds = extract_seeds(read_embeddings(job, frame), objectness, background, motion, settings.count)
        for field, values in seeds._asdict().items():
            job.out.put(field, frame, values)
