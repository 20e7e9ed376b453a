"""Random videos in CDnet's layout, and their measures counted one pixel at a time."""

from collections import Counter
from statistics import fmean

import numpy as np
from PIL import Image

SHAPE = (16, 20)
LEVELS = np.uint8([0, 50, 85, 170, 255])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_video(folder, labels, region, span, frames=None):
    for number, greys in enumerate(labels, 1):
        save(folder / f"input/in{number:06}.jpg", greys if frames is None else frames[number - 1])
        save(folder / f"groundtruth/gt{number:06}.png", greys)
    save(folder / "ROI.bmp", region)
    (folder / "temporalROI.txt").write_text("{} {}".format(*span))


def random_video(folder, rng, length=6):
    """Returns its labels, its region, and masks whose quality differs from video to video."""
    labels, region = rng.choice(LEVELS, (length, *SHAPE)), rng.random(SHAPE) > 0.2
    write_video(folder, labels, region, (2, length - 1))
    return labels, region, (labels == 255) ^ (rng.random(labels.shape) < rng.uniform(0.05, 0.5))


def brute_force(labels, masks, region=None):
    inside = np.ones(labels[0].shape, bool) if region is None else region
    seen = Counter(
        (bool(greys[place] == 255), bool(mask[place]))
        for greys, mask in zip(labels, masks, strict=True)
        for place in np.ndindex(inside.shape)
        if inside[place] and greys[place] not in (85, 170)
    )
    tp, fp, fn, tn = seen[True, True], seen[False, True], seen[True, False], seen[False, False]
    recall, precision = 100 * tp / (tp + fn), 100 * tp / (tp + fp)
    return {
        "recall": recall,
        "specificity": 100 * tn / (tn + fp),
        "fpr": 100 * fp / (fp + tn),
        "fnr": 100 * fn / (tp + fn),
        "pwc": 100 * (fn + fp) / (tp + fp + fn + tn),
        "precision": precision,
        "f_measure": 2 * recall * precision / (recall + precision),
    }


def mean(rows):
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def figures(row, like):
    return {name: row[name] for name in like}
