"""MOTChallenge's tables. The summary pools the sequences' counts, so a crowded sequence weighs more."""

from collections.abc import Sequence

import pandas as pd

from uvos.scoring.cdnet import share
from uvos.scoring.sequence import SequenceScore
from uvos.scoring.tracking import TrackCounts


def mot_tables(results: Sequence[SequenceScore], title: str) -> dict[str, pd.DataFrame]:
    """By the fields of ``Scores``."""
    scored = [(result, result.tracks) for result in results if result.tracks]
    sequences = [{"sequence": result.name} | _figures(tracks) for result, tracks in scored]
    summary = {"dataset": title, "protocol": "mot", "sequences": len(results)}
    pooled = _figures(TrackCounts.pool(tracks for _, tracks in scored))
    frames = [
        {"sequence": result.name, "frame": frame}
        | {"j": 100 * share(boxes.tp, boxes.tp + boxes.fp + boxes.fn, otherwise=1)}
        | boxes._asdict()
        for result, tracks in scored
        for frame, boxes in zip(result.frames, tracks.frames, strict=True)
    ]
    return {
        "summary": pd.DataFrame([summary | pooled]),
        "sequences": pd.DataFrame(sequences),
        "frames": pd.DataFrame(frames),
    }


def _figures(tracks: TrackCounts) -> dict[str, float]:
    return {name: 100 * value for name, value in tracks.measures().items()} | tracks.total._asdict()
