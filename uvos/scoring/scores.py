"""The tables that scoring gives, and how each protocol's are written and printed."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uvos.io.atomic import atomic
from uvos.io.text import cell
from uvos.scoring.cdnet import MEASURES
from uvos.scoring.matching import MOST_PROPOSALS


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


def _write(table: pd.DataFrame, path: Path) -> None:
    names = {
        column: table[column].map(cell) for column in ("sequence", "category", "frame") if column in table
    }
    with atomic(path) as partial:
        table.assign(**names).to_csv(partial, index=False, float_format="%.3f")
