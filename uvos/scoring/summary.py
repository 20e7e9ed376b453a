"""Scoring a whole folder of masks, and combining its sequences' scores."""

import multiprocessing
import sys
from collections.abc import Collection, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import get_args

from uvos.errors import UserError
from uvos.io.cdnet import category_of
from uvos.io.datasets import OWN_LABELS, Protocol, open_labelled
from uvos.io.labels import clip_name
from uvos.scoring.cdnet_tables import cdnet_tables
from uvos.scoring.mot_tables import mot_tables
from uvos.scoring.object_tables import object_tables
from uvos.scoring.scores import CdnetScores, MotScores, Scores
from uvos.scoring.sequence import SequenceScore, score_sequence


def score(
    masks: Path,
    dataset: Path,
    protocol: Protocol | None = None,
    split: str = "val",
    sequences: Collection[str] = (),
    stability: bool = True,
    workers: int = 1,
) -> Scores:
    """Score ``masks/<sequence>/<frame>.png`` against a dataset's root, or labels of one's own."""
    masks, dataset = Path(masks), Path(dataset)
    if not masks.is_dir():
        raise UserError(f"{masks}: no such folder of masks")
    if protocol not in (None, *get_args(Protocol)):
        raise UserError(f"no protocol {protocol}; choose from {', '.join(get_args(Protocol))}")
    sequences = [sequences] if isinstance(sequences, str) else sequences
    title, protocol, truths = open_labelled(dataset, split, sequences, protocol)
    alone = len(truths) == 1 and any(masks.glob("*.png"))
    if title == OWN_LABELS and dataset in truths.values() and not alone and not sequences:
        truths = {_labelled_clip(masks, dataset): dataset}
    folders = [masks if alone else _masks_of(masks, name, truth) for name, truth in truths.items()]
    jobs = folders, truths.values(), repeat(protocol), truths, repeat(stability)
    if workers == 1:
        return combine(map(score_sequence, *jobs, strict=False), title)
    # Unless forked, each worker would run the caller's script again.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    with ProcessPoolExecutor(min(workers, len(truths)), context) as pool:
        return combine(pool.map(score_sequence, *jobs), title)


def _masks_of(masks: Path, name: str, truth: Path) -> Path:
    """Other tools keep their results on CDnet as ``<category>/<video>``."""
    category = category_of(truth)
    nested = masks / category / truth.parent.name
    return nested if category and nested.is_dir() else masks / name


def _labelled_clip(masks: Path, labels: Path) -> str:
    """Which clip in ``masks`` a bare folder of ``labels`` is for: its namesake, or the only one."""
    name = clip_name(labels)
    found = (path for path in masks.glob("[!.]*") if path.is_dir() or path.suffix == ".zip")
    clips = sorted({path.name.removesuffix(".zip") for path in found})
    if name in clips or not clips:
        return name
    if len(clips) > 1:
        raise UserError(
            f"{labels}: holds the labels of one clip, but {masks} has {', '.join(clips)}; "
            "choose with --sequences"
        )
    return clips[0]


def combine(results: Iterable[SequenceScore], title: str) -> Scores:
    results = list(results)
    protocol = results[0].protocol
    if left_out := sum(result.left_out for result in results):
        title += f", without {left_out:,} of the labelled frames"
    if protocol == "cdnet":
        return CdnetScores(**cdnet_tables(results, title))
    if protocol == "mot":
        return MotScores(**mot_tables(results, title))
    return Scores(**object_tables(results, title))
