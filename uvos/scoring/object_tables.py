"""The tables of the protocols that score each object by J and F: DAVIS's, FBMS's and one's own."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from uvos.scoring.measures import FOUND_ABOVE
from uvos.scoring.sequence import SequenceScore

_PER_OBJECT = ["jf_mean", "j_mean", "j_recall", "j_decay", "f_mean", "f_recall", "f_decay"]
_COUNTS = ("spurious_ids", "extracted", "proposals")


def object_tables(results: Sequence[SequenceScore], title: str) -> dict[str, pd.DataFrame]:
    """By the fields of ``Scores``.

    J and F are averaged over objects, other shares over sequences, and counts are summed.
    """
    protocol = results[0].protocol
    rows = pd.DataFrame([row for result in results for row in _rows(result)])
    summary: dict[str, Any] = {
        "dataset": f"{title}, semi-supervised labels" if protocol == "davis2017-semi" else title,
        "protocol": protocol,
        "sequences": len(results),
        "objects": sum(len(result.objects) for result in results),
        **{name: rows[name].mean() for name in _PER_OBJECT},
    }
    if "id_switches" in rows:
        summary["id_switches"] = rows.id_switches.sum()
    whole = rows.drop_duplicates("sequence")
    for name in results[0].measures:
        summary[name] = whole[name].sum() if name in _COUNTS else whole[name].mean()
    totals = pd.DataFrame([summary])
    if protocol == "fbms":
        for table, kind in product((rows, totals), ("", "merged_")):
            precision, recall = table[f"{kind}precision"], table[f"{kind}recall"]
            table[f"{kind}f_measure"] = 2 * precision * recall / (precision + recall)
    frames = [
        (result.name, scores.label, frame, 100 * j, 100 * f)
        for result in results
        for scores in result.objects
        for frame, j, f in zip(result.frames, scores.j, scores.f, strict=True)
    ]
    return {
        "summary": totals,
        "sequences": rows,
        "frames": pd.DataFrame(frames, columns=["sequence", "object", "frame", "j", "f"]),
    }


def statistics(values: list[float]) -> tuple[float, float, float]:
    """Mean; recall, the share of frames above 0.5; and decay, the first quarter's mean less the last's."""
    scores, last = np.array(values), len(values) - 1
    # The quarters' ends are rounded half up, and each includes both of its own.
    decay = scores[: (last + 2) // 4 + 1].mean() - scores[(3 * last + 2) // 4 :].mean()
    return scores.mean(), (scores > FOUND_ABOVE).mean(), decay


def _rows(result: SequenceScore) -> list[dict[str, Any]]:
    whole = {name: value if name in _COUNTS else 100 * value for name, value in result.measures.items()}
    rows = []
    for scores in result.objects:
        j, f = statistics(scores.j), statistics(scores.f)
        figures = ((j[0] + f[0]) / 2, *j, *f)
        row = {name: 100 * value for name, value in zip(_PER_OBJECT, figures, strict=True)}
        if scores.id_switches is not None:
            row["id_switches"] = scores.id_switches
        rows.append({"object": scores.label, "matched": scores.matched} | row)
    # A clip in which nothing moves still has merged scores and spurious ids.
    nothing = {"object": 0, "matched": 0} | dict.fromkeys(_PER_OBJECT, np.nan) | {"id_switches": 0}
    return [{"sequence": result.name} | row | whole for row in rows or [nothing]]
