"""Preparing samples and batches in other processes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader


def prepared[Result](function: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
    """``function`` of each item in order, on all the job's cores. It must not touch a GPU."""
    cores, threads = torch.get_num_threads(), cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV's threads do not survive a fork.
    try:
        # Only forked workers can read the shards that are open here.
        yield from DataLoader(
            items,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=function,
            num_workers=cores if cores > 1 else 0,
            multiprocessing_context="fork" if cores > 1 else None,
            generator=torch.Generator(),
        )
    finally:
        cv2.setNumThreads(threads)
