"""CDnet's tables. Pixels are pooled over a video, videos averaged in a category, and categories averaged."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from uvos.scoring.cdnet import MEASURES, Confusion, share
from uvos.scoring.sequence import SequenceScore

_COUNTS = ["idle_frames", "false_alarms"]


def cdnet_tables(results: Sequence[SequenceScore], title: str) -> dict[str, pd.DataFrame]:
    """By the fields of ``Scores``. Labels outside CDnet's layout make one category, which gets no table."""
    sequences = pd.DataFrame(map(_sequence_row, results))
    categories = pd.DataFrame(
        {"category": name, "sequences": len(rows)} | _mean(rows)
        for name, rows in sequences.groupby("category", sort=False)
    )
    summary = {"dataset": title, "protocol": "cdnet", "sequences": len(results)} | _mean(categories)
    frames = pd.DataFrame(
        {"sequence": result.name, "frame": frame, "j": 100 * pixels.jaccard} | pixels._asdict()
        for result in results
        for frame, pixels in zip(result.frames, result.pixels, strict=True)
    )
    tables = {"summary": pd.DataFrame([summary]), "sequences": sequences, "frames": frames}
    return tables | {"categories": categories} if any(result.category for result in results) else tables


def _sequence_row(result: SequenceScore) -> dict[str, Any]:
    measures = {name: 100 * value for name, value in Confusion.pool(result.pixels).measures().items()}
    idle = [pixels for pixels in result.pixels if pixels.idle]
    alarms = _alarms(len(idle), sum(pixels.fp > 0 for pixels in idle))
    return {"sequence": result.name, "category": result.category} | measures | alarms


def _mean(rows: pd.DataFrame) -> dict[str, float]:
    return {name: rows[name].mean() for name in MEASURES} | _alarms(*(rows[name].sum() for name in _COUNTS))


def _alarms(idle: int, alarms: int) -> dict[str, float]:
    return {"idle_frames": idle, "false_alarms": alarms, "false_alarm_rate": 100 * share(alarms, idle)}
