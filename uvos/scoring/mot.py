"""MOTChallenge's protocol: the box round each id's mask against the true boxes.

A frame without a line has no objects. Masks are numbered from 0 if there is one of that number, and else from
1. Any names do if there are as many masks as ``seqinfo.ini`` has frames.
"""

import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from uvos.errors import UserError
from uvos.io.clips import natural_order
from uvos.io.masks import read_mask
from uvos.outputs.objects import regions
from uvos.scoring.mot_truth import MotTruth
from uvos.scoring.tracking import Frame, match


def mask_names(
    masks: Path | zipfile.Path, truth: MotTruth, positions: Mapping[str, int] | None, is_part: bool
) -> tuple[dict[int, str], int]:
    """By frame, from 1; and the sequence's length.

    The truth names no files, so one mask too few would shift all that follow. Only a run knows where the
    masks of a part belong.
    """
    positions = positions or _positions(masks, truth)
    names = {position + 1: name for name, position in positions.items()}
    last = max(names, default=1)
    if truth.length and last > truth.length:
        raise UserError(
            f"{masks}: has masks up to frame {last}, but {truth.info} gives {truth.length} frames"
        )
    length = truth.length or max(last, truth.last_frame)
    if not is_part and (missing := next(frame for frame in count(1) if frame not in names)) <= length:
        after = f", after {names[missing - 1]}.png" if missing > 1 else ""
        raise UserError(
            f"{masks}: no mask for frame {missing} of {length}{after}; protocol mot scores every frame"
        )
    return dict(sorted(names.items())), length


def _positions(masks: Path | zipfile.Path, truth: MotTruth) -> dict[str, int]:
    """From the masks' names. A video's count from 0, and MOTChallenge's from 1."""
    files = (path for path in masks.iterdir() if path.suffix == ".png" and not path.name.startswith("."))
    names = sorted((path.stem for path in files), key=natural_order)
    numbers = [int(digits[-1]) for name in names if (digits := re.findall(r"\d+", name))]
    if len(names) == truth.length or len(set(numbers)) < len(names):
        return {name: position for position, name in enumerate(names)}
    first = 0 if 0 in numbers else 1
    return {name: number - first for name, number in zip(names, numbers, strict=True)}


def compare_boxes(masks: Path | zipfile.Path, names: Mapping[int, str], truth: MotTruth) -> Iterator[Frame]:
    """A box that matches a distractor counts for nothing, but one on any other ignored box is false."""
    size, source = truth.size, str(truth.info)
    for frame, name in names.items():
        labels = read_mask(path := masks / f"{name}.png", crisp=True)
        if size is None:
            size, source = labels.shape, str(path)
        if labels.shape != size:
            ours, theirs = ("{1}x{0}".format(*shape) for shape in (labels.shape, size))
            raise UserError(f"{path}: is {ours}, but {source} has {theirs}")
        found = [(each.id, each.left + 1, each.top + 1, each.width, each.height) for each in regions(labels)]
        predicted, rows = np.array(found, int).reshape(-1, 5), truth.rows(frame)
        similarity = box_iou(truth.boxes[rows], predicted[:, 1:])
        matched, columns = match(similarity)
        ids, scored, distractor = truth.ids[rows], truth.scored[rows], truth.distractor[rows]
        on_distractor = distractor[matched]
        kept = np.ones(len(predicted), bool)
        kept[columns[on_distractor]] = False
        yield Frame(ids[scored], predicted[kept, 0], similarity[scored][:, kept])


def box_iou(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(G, P) from (G, 4) and (P, 4) boxes, each as left, top, width and height."""
    start, other_start = true[:, None, :2], predicted[:, :2]
    end, other_end = start + true[:, None, 2:], other_start + predicted[:, 2:]
    shared = (np.minimum(end, other_end) - np.maximum(start, other_start)).clip(0).prod(-1)
    union = (end - start).prod(-1) + (other_end - other_start).prod(-1) - shared
    return np.divide(shared, union, out=np.zeros(shared.shape), where=shared > 0)
