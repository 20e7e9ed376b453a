"""Rewrites trackeval.csv with TrackEval's figures for the cases in mot_cases.py.

    PYTHONPATH=TrackEval python -m tests.scoring.trackeval_figures

The figures are from github.com/JonathonLuiten/TrackEval at 12c8791. It is no dependency: PyPI's is a fork,
and brings an opencv-python that overwrites the headless one.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.scoring.mot_cases import BENCHMARKS, write_boxes, write_cases

FIGURES = Path(__file__).with_name("trackeval.csv")
SHARES = ("HOTA", "DetA", "AssA", "IDF1", "IDP", "IDR", "MOTA")
COUNTS = {"tp": "CLR_TP", "fp": "CLR_FP", "fn": "CLR_FN", "id_switches": "IDSW"}


def tracker_rows(masks):
    for frame, mask in enumerate(masks, 1):
        for label in np.unique(mask[mask > 0]):
            y, x = np.nonzero(mask == label)
            yield frame, label, x.min() + 1, y.min() + 1, np.ptp(x) + 1, np.ptp(y) + 1, 1, -1, -1, -1


def evaluate(benchmark, cases, folder):
    np.float, np.int = float, int  # noqa: NPY001 (TrackEval predates their removal)
    import trackeval

    _, truth = write_cases(folder, cases)
    for name, (_, masks) in cases.items():
        write_boxes(folder / f"trackers/masks/data/{name}.txt", tracker_rows(masks))
    places = {"GT_FOLDER": str(truth), "TRACKERS_FOLDER": str(folder / "trackers"), "SKIP_SPLIT_FOL": True}
    config = places | {"BENCHMARK": benchmark, "SEQ_INFO": dict.fromkeys(cases), "PRINT_CONFIG": False}
    dataset = trackeval.datasets.MotChallenge2DBox(config)
    data = {
        name: dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("masks", name), "pedestrian")
        for name in cases
    }
    found = {name: {} for name in [*cases, "combined"]}
    for kind in (trackeval.metrics.HOTA, trackeval.metrics.CLEAR, trackeval.metrics.Identity):
        metric = kind({"PRINT_CONFIG": False})
        results = {name: metric.eval_sequence(each) for name, each in data.items()}
        for name, figures in (results | {"combined": metric.combine_sequences(results)}).items():
            found[name] |= figures
    return [
        {"benchmark": benchmark, "sequence": name}
        | {key.lower(): 100 * np.mean(figures[key]) for key in SHARES}
        | {ours: int(figures[theirs]) for ours, theirs in COUNTS.items()}
        for name, figures in found.items()
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            row for name, cases in BENCHMARKS.items() for row in evaluate(name, cases, Path(scratch, name))
        ]
    pd.DataFrame(rows).to_csv(FIGURES, index=False, float_format="%.4f")
