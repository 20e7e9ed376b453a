"""From sequences' scores to the tables that users read, and scoring a whole folder of masks."""

import multiprocessing
import sys
from collections.abc import Collection, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product, repeat
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from uvos.errors import UserError
from uvos.io.atomic import atomic
from uvos.io.cdnet import category_of
from uvos.io.datasets import OWN_LABELS, Protocol, open_labelled
from uvos.io.labels import clip_name
from uvos.io.text import cell
from uvos.scoring.categories import cdnet_tables
from uvos.scoring.cdnet import MEASURES
from uvos.scoring.matching import MOST_PROPOSALS
from uvos.scoring.mot_tables import mot_tables
from uvos.scoring.sequence import SequenceScore, score_sequence

_PER_OBJECT = ["jf_mean", "j_mean", "j_recall", "j_decay", "f_mean", "f_recall", "f_decay"]
_COUNTS = ("spurious_ids", "extracted", "proposals")


@dataclass(frozen=True)
class Scores:
    """In per cent, but for counts. docs/scoring.md defines the columns."""

    summary: pd.DataFrame
    """One row."""
    sequences: pd.DataFrame
    """A row for each true object. Measures of a whole sequence repeat on its rows."""
    frames: pd.DataFrame
    """J and F for each true object in each scored frame."""

    def write(self, folder: Path) -> None:
        _write(self.sequences, folder / "sequences.csv")
        _write(self.frames, folder / "frames.csv")
        _write(self.summary, folder / "summary.csv")

    def write_csv(self, path: Path) -> None:
        """The objects' rows and then the summary, as "mean", in one file that names its protocol."""
        mean = self.summary.assign(sequence="mean").reindex(columns=self.sequences.columns)
        table = pd.concat([self.sequences, mean]).astype({"object": "Int64", "matched": "Int64"})
        self._write_titled(table, path)

    def _write_titled(self, table: pd.DataFrame, path: Path) -> None:
        _write(table.assign(dataset=self.summary.dataset[0], protocol=self.summary.protocol[0]), path)

    def __str__(self) -> str:
        row = self.summary.iloc[0]
        heading = (
            f"{row.dataset} (protocol {row.protocol}; sequences: {row.sequences}, objects: {row.objects})"
        )
        figures = self.summary.loc[:, "jf_mean":].dropna(axis=1).set_axis([""])
        lines = [heading, figures.to_string(float_format="{:.1f}".format, line_width=100).replace("\\", "")]
        if "proposals" in self.sequences and (over := self.sequences.proposals > MOST_PROPOSALS).any():
            names = ", ".join(self.sequences.sequence[over].unique())
            lines.append(
                f"Only the {MOST_PROPOSALS} lowest ids, taken as the most confident, count in: {names}"
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class CdnetScores(Scores):
    """Objects are merged, so ``sequences`` has a row for each video, and ``frames`` for each frame."""

    categories: pd.DataFrame | None = None
    """A row for each, in CDnet's layout."""

    def write(self, folder: Path) -> None:
        if self.categories is not None:
            _write(self.categories, folder / "categories.csv")
        super().write(folder)

    def write_csv(self, path: Path) -> None:
        """The videos' rows, then each category's "mean", then that of all."""
        means = pd.concat([self.categories, self.summary.assign(category="")]).assign(sequence="mean")
        self._write_titled(pd.concat([self.sequences, means[self.sequences.columns]]), path)

    def __str__(self) -> str:
        row = self.summary.iloc[0]
        means = pd.concat([self.categories, self.summary.assign(category="mean")])
        figures = means.set_index("category").rename_axis(None)[list(MEASURES)]
        lines = [
            f"{row.dataset} (protocol cdnet; sequences: {row.sequences})",
            figures.to_string(float_format="{:.2f}".format, na_rep="-"),
        ]
        if row.idle_frames:
            lines.append(
                f"Frames in which nothing moves: {row.idle_frames:,}, "
                f"of which {row.false_alarms:,} got an object ({row.false_alarm_rate:.1f}%)"
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class MotScores(Scores):
    """``sequences`` has a row for each sequence, and ``frames`` for each frame."""

    def write_csv(self, path: Path) -> None:
        """The sequences' rows, and then the summary as "combined", since it is no mean."""
        combined = self.summary.assign(sequence="combined")[self.sequences.columns]
        self._write_titled(pd.concat([self.sequences, combined]), path)

    def __str__(self) -> str:
        row = self.summary.iloc[0]
        figures = self.summary.loc[:, "hota":].set_axis([""])
        heading = f"{row.dataset} (protocol mot; sequences: {row.sequences})"
        return f"{heading}\n{figures.to_string(float_format='{:.1f}'.format)}"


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
    """J and F are averaged over objects, other shares over sequences, and counts are summed."""
    results = list(results)
    protocol = results[0].protocol
    if protocol == "cdnet":
        return CdnetScores(**cdnet_tables(results, title))
    if protocol == "mot":
        return MotScores(**mot_tables(results, title))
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
    return Scores(totals, rows, pd.DataFrame(frames, columns=["sequence", "object", "frame", "j", "f"]))


def statistics(values: list[float]) -> tuple[float, float, float]:
    """Mean; recall, the share of frames above 0.5; and decay, the first quarter's mean less the last's."""
    scores, last = np.array(values), len(values) - 1
    # The quarters' ends are rounded half up, and each includes both of its own.
    decay = scores[: (last + 2) // 4 + 1].mean() - scores[(3 * last + 2) // 4 :].mean()
    return scores.mean(), (scores > 0.5).mean(), decay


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


def _write(table: pd.DataFrame, path: Path) -> None:
    names = {
        column: table[column].map(cell) for column in ("sequence", "category", "frame") if column in table
    }
    with atomic(path) as partial:
        table.assign(**names).to_csv(partial, index=False, float_format="%.3f")
