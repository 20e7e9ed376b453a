"""The official measures of FBMS-59 (Ochs et al. 2014).

J has no official definition on FBMS. We merge every region of ``Def.dat`` but the background, including still
ones such as the chairs in the marple clips. Papers that threshold the label images, or average over all
frames at once, get somewhat different figures.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

EXTRACTED_ABOVE = 0.75


def official_measures(frames: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]]) -> dict[str, float]:
    """Precision and recall in 0..1, and objects extracted, from (true ids, predicted ids, weights) by frame.

    Overlaps are pooled over the frames, and the background is a region like any other.
    The merged figures take all objects as one, on both sides.
    """
    pooled: defaultdict[tuple[int, int], float] = defaultdict(float)
    for truth, predicted, weights in frames:
        clusters, columns = np.unique(predicted, return_inverse=True)
        pairs = truth.astype(np.intp) * len(clusters) + columns
        sums = np.bincount(pairs.ravel(), None if weights is None else weights.ravel())
        for pair in np.flatnonzero(sums):
            pooled[int(pair) // len(clusters), clusters[pair % len(clusters)]] += sums[pair]
    merged: defaultdict[tuple[int, int], float] = defaultdict(float)
    for (region, cluster), weight in pooled.items():
        merged[region > 0, cluster > 0] += weight
    precision, recall, extracted = _match_regions(pooled)
    merged_precision, merged_recall, _ = _match_regions(merged)
    return {
        "precision": precision,
        "recall": recall,
        "extracted": extracted,
        "merged_precision": merged_precision,
        "merged_recall": merged_recall,
    }


def _match_regions(pooled: defaultdict[tuple[int, int], float]) -> tuple[float, float, int]:
    regions, clusters = (np.unique(ids) for ids in zip(*pooled, strict=True))
    overlap = np.array([[pooled[region, cluster] for cluster in clusters] for region in regions], float)

    precision, recall = overlap / overlap.sum(0), overlap / overlap.sum(1, keepdims=True)
    f = 2 * overlap / (overlap.sum(0) + overlap.sum(1, keepdims=True))
    matches = linear_sum_assignment(f, maximize=True)
    unmatched = len(regions) - len(matches[0])  # Each has precision 1 and recall 0.
    extracted = max(0, int((f[matches] > EXTRACTED_ABOVE).sum()) - 1)  # Less the background.
    return (
        (precision[matches].sum() + unmatched) / len(regions),
        recall[matches].sum() / len(regions),
        extracted,
    )
