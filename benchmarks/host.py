"""The CPU time a frame that a GPU run cannot hand to the card, measured without one.

python benchmarks/host.py FOLDER [--frames N]

The stages run as they do with a GPU, and the clock stops during each call to PyTorch. Those calls are
counted, since each costs a real run some microseconds, and so are the copies to and from the device.
"""

import argparse
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import pandas as pd
import torch
from torch.overrides import TorchFunctionMode

from uvos.cues import flow
from uvos.io import handover
from uvos.nn import devices
from uvos.nn.room import GPU_FRAMES
from uvos.pipeline.computing import perform
from uvos.pipeline.planning import make_plan
from uvos.settings import parse

_RATE = 24
_WARM_UP_FRAMES = 3
"""A first run pays for the imports and the models."""


class Tally(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.counts: dict[str, float] = defaultdict(float)

    def __torch_function__(
        self, function: Callable, _: object, arguments: Any = (), keywords: Any = None
    ) -> Any:
        start = time.thread_time()  # The cache is written meanwhile, and that counts.
        result = function(*arguments, **keywords or {})
        self.counts["CPU ms"] -= 1000 * (time.thread_time() - start)
        self.counts["PyTorch calls"] += 1
        return result

    def counting(self, column: str, function: Callable) -> Callable:
        def counted(*arguments: object) -> object:
            self.counts[column] += 1
            return function(*arguments)

        return counted


def in_batches(compute: Callable, items: Iterable) -> Iterator:
    """Of a GPU's size, but in this thread, where the tally is."""
    for batch in batched(items, GPU_FRAMES // 2, strict=False):
        yield from zip(batch, compute(list(batch)), strict=True)


def _totals(clip: Path, frames: int) -> pd.DataFrame:
    rows = defaultdict[str, Counter](Counter)
    with tempfile.TemporaryDirectory(prefix="uvos-bench-") as results, handover.in_memory():
        plan = make_plan(
            parse({"frames": {"end": frames / _RATE, "rate": _RATE}}, {"input": clip, "results": results})
        )
        (video,) = plan.videos.values()
        publishing = plan.publish_job("fusion", video)
        for job in [*plan.unfinished(plan.waits_for(publishing)), publishing]:
            tally, start = Tally(), time.process_time()
            copies = {
                "tensor": tally.counting("Copies to the card", devices.tensor),
                "array": tally.counting("Copies back", devices.array),
            }
            with patch.multiple(devices, **copies), tally:
                perform(plan, job, plan.results, threads=1)
            tally.counts["CPU ms"] += 1000 * (time.process_time() - start)
            rows[job.rule].update(tally.counts)
    return pd.DataFrame(rows).T.fillna(0) / video.length


def measure(clip: Path, frames: int = 40) -> pd.DataFrame:
    """For each stage of ``fusion`` at ``balanced`` and in all, a frame's share."""
    os.environ["UVOS_DEVICE"] = "cpu"
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with (
        patch.object(flow, "has_gpu", lambda: True),
        patch.multiple(devices, batched=in_batches, cpu_has=lambda _: False),
    ):
        _totals(clip, _WARM_UP_FRAMES)
        table = _totals(clip, frames)
    table.loc["all"] = table.sum()
    return table


def markdown(table: pd.DataFrame) -> str:
    rows = [["Stage", *table.columns], ["---", *["--:"] * table.shape[1]]]
    rows += [[str(stage), *(f"{value:.1f}" for value in row)] for stage, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clip", type=Path, metavar="FOLDER", help="a folder of frames")
    parser.add_argument("--frames", type=int, default=40)
    print(markdown(measure(**vars(parser.parse_args()))))
