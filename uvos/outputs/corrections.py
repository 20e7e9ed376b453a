"""The user's corrections to one video: a text file with one on each line. It imports nothing heavy.

Ids change with the settings, so a line names an object by its box at some time.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, get_args

from uvos.errors import UserError
from uvos.io.fingerprints import digest
from uvos.outputs.kinds import Kind

HEADING = """\
# Corrections, applied from the top. An object is SECONDS@LEFT,TOP,WIDTH,HEIGHT: its box at that time.
# After changing this file by hand, use `uvos edit VIDEO apply`.
"""
_FORMS = {
    "drop": "OBJECT",
    "merge": "OBJECT OBJECT",
    "split": "OBJECT SECONDS",
    "swap": "OBJECT OBJECT SECONDS",
    "kind": "OBJECT KIND",
}
_SECONDS = r"\d+(?:\.\d+)?"
_PATTERNS = {"OBJECT": rf"{_SECONDS}@\d+,\d+,\d+,\d+", "SECONDS": _SECONDS, "KIND": "|".join(get_args(Kind))}


class Anchor(NamedTuple):
    time: float
    box: tuple[int, ...]
    """Left, top, width and height, in the input's pixels."""

    def __str__(self) -> str:
        return f"{_plain(self.time)}@{','.join(map(str, self.box))}"


@dataclass(frozen=True)
class Correction:
    method: str
    action: str
    objects: tuple[Anchor, ...]
    at: float | None = None
    kind: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        words = re.sub(r"\s*([,@])\s*", r"\1", text).split()
        method, action, *words = words if words[1:] else ["", ""]
        if action not in _FORMS:
            raise ValueError(f"expected a method, and then one of {', '.join(_FORMS)}")
        form = _FORMS[action].split()
        if not re.fullmatch(" ".join(f"(?:{_PATTERNS[part]})" for part in form), " ".join(words)):
            raise ValueError(f"expected METHOD {action} {_FORMS[action]}")
        anchors = (word.split("@") for word in words[: form.count("OBJECT")])
        objects = tuple(Anchor(float(time), tuple(map(int, box.split(",")))) for time, box in anchors)
        at = float(words[-1]) if "SECONDS" in form else None
        return cls(method, action, objects, at, words[-1] if "KIND" in form else "")

    def __str__(self) -> str:
        last = self.kind if self.at is None else _plain(self.at)
        return " ".join([self.method, self.action, *map(str, self.objects), last]).rstrip()


class Corrections:
    """The file's lines, with the user's comments."""

    def __init__(self, file: Path, lines: list[str]) -> None:
        self.file, self.lines = file, lines
        self._by_line: dict[int, Correction] = {}
        for number, line in enumerate(lines, 1):
            if text := line.partition("#")[0].strip():
                try:
                    self._by_line[number] = Correction.parse(text)
                except ValueError as error:
                    raise UserError(f"{file.absolute()}: line {number}: {error}, not {text!r}") from error

    @classmethod
    def read(cls, results: Path, video: str) -> Self:
        return cls(results / corrections_file(video), _lines(results, video) or HEADING.splitlines())

    def of_method(self, method: str) -> dict[int, Correction]:
        """By the line's number."""
        return {number: each for number, each in self._by_line.items() if each.method == method}

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def fingerprint(self, method: str) -> str:
        return _fingerprint(self.lines, method)


def corrections_file(video: str) -> Path:
    return Path("corrections", f"{video}.txt")


def fingerprints(results: Path, video: str, methods: Iterable[str]) -> dict[str, str]:
    """By method, for those that have corrections. A line that makes no sense fails their jobs, not this."""
    lines = _lines(results, video)
    return {method: summed for method in methods if (summed := _fingerprint(lines, method))}


def _fingerprint(lines: list[str], method: str) -> str:
    """It leaves out comments and other methods' corrections."""
    texts = filter(None, (line.partition("#")[0].strip() for line in lines))
    meant = [text.split() for text in texts if _method_of(text) in (method, None)]
    return digest(meant) if meant else ""


def _method_of(text: str) -> str | None:
    try:
        return Correction.parse(text).method
    except ValueError:
        return None


def _lines(results: Path, video: str) -> list[str]:
    file = results / corrections_file(video)
    return file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.exists() else []


def _plain(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")
