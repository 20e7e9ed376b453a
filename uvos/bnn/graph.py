"""The ``cut`` stage: the embedding graph of a window of frames, and its minimum cut (equations 8 to 12).

With the paper's alpha = 1 and W = 1, the background swallows small objects whose flow DIS blurs.
"""

from functools import lru_cache

import numpy as np

from uvos.bnn.mincut import SOLVERS, Energy
from uvos.bnn.regions import Seeds, overlapping, read_seeds, squared_distances, touching
from uvos.bnn.stages import CutSettings
from uvos.cues.fields import shot_neighbours
from uvos.stage import Job

Links = tuple[np.ndarray, np.ndarray]
"""(m, 2) pairs of seeds, and (m,) theta."""


def unary_costs(seeds: Seeds) -> np.ndarray:
    """Equations 9 to 11: (n, 2), each seed's cost as background and as foreground."""
    return -np.log(np.stack([seeds.background, seeds.objectness], 1))


def _embedding_similarity(first: Seeds, second: Seeds, settings: CutSettings) -> np.ndarray:
    distances = squared_distances(first.embeddings, second.embeddings)
    return settings.embedding_weight * np.exp(-distances / settings.embedding_variance)


def spatial_links(seeds: Seeds, settings: CutSettings) -> Links:
    """Equation 12 between the seeds of one frame whose regions touch."""
    motion = np.exp(-squared_distances(seeds.motion, seeds.motion) / settings.motion_variance)
    theta = _embedding_similarity(seeds, seeds, settings) + settings.motion_weight * motion
    linked = np.triu(touching(seeds.regions), 1)
    return np.argwhere(linked), theta[linked]


def temporal_links(earlier: Seeds, later: Seeds, settings: CutSettings) -> Links:
    """Equation 12 between consecutive frames, where motion does not count."""
    theta = _embedding_similarity(earlier, later, settings)
    if settings.temporal_edges == "sparse":
        linked = overlapping(earlier.regions, later.regions)
    else:
        linked = np.full(theta.shape, settings.temporal_edges == "dense")
    return np.argwhere(linked), theta[linked]


def window_energy(
    unary: list[np.ndarray], spatial: list[Links], temporal: list[Links], weight: float
) -> Energy:
    """Equation 8 over consecutive frames, whose seeds are numbered on from frame to frame."""
    starts = np.cumsum([0, *map(len, unary)])
    edges = [pairs + starts[index] for index, (pairs, _) in enumerate(spatial)]
    edges += [pairs + starts[index : index + 2] for index, (pairs, _) in enumerate(temporal)]
    theta = np.concatenate([theta for _, theta in spatial + temporal])
    return Energy(np.concatenate(unary), np.concatenate(edges), weight * theta)


def run(job: Job, settings: CutSettings) -> None:
    remembered = lru_cache(2 * settings.window + 2)
    seeds = remembered(lambda frame: read_seeds(job, frame))
    spatial = remembered(lambda frame: spatial_links(seeds(frame), settings))
    temporal = remembered(lambda frame: temporal_links(seeds(frame - 1), seeds(frame), settings))

    for frame in job.progress():
        before = len(shot_neighbours(job, frame, -1, settings.window))
        after = 0 if settings.causal else len(shot_neighbours(job, frame, 1, settings.window))
        window = range(frame - before, frame + after + 1)
        unary = [unary_costs(seeds(other)) for other in window]
        energy = window_energy(unary, [*map(spatial, window)], [*map(temporal, window[1:])], settings.weight)
        labels = np.split(SOLVERS[settings.solver](energy), np.cumsum([*map(len, unary)]))
        job.out.put("foreground", frame, labels[before])
