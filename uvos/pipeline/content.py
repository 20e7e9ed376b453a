"""Remembering the fingerprints of files and code, so that an unchanged file is not read again."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.fingerprints import Snapshot, content_of, digest, extent_of, state_of
from uvos.pipeline import code

__all__ = ["Contents", "digest"]


class Contents:
    def __init__(self, index: Path) -> None:
        self._index = index
        self._learnt = False
        try:
            self._known = TypeAdapter(dict[str, tuple[str, str]]).validate_python(
                json.loads(index.read_bytes())
            )
        except FileNotFoundError, ValueError:  # All of it can be worked out again.
            self._known = {}

    def of(self, place: Path, files: Sequence[Path] | None = None) -> str:
        """Of the file ``place``; or, for a folder, of the names and content of ``files``."""
        return self.snapshot(place, files).content

    def snapshot(self, place: Path, files: Sequence[Path] | None = None) -> Snapshot:
        paths = [place] if files is None else files
        with _in_one_line():
            state, extent = state_of(paths), extent_of(place, paths)
            content = self._recall(str(place), state, lambda: content_of(place, paths, extent))
        return Snapshot(path=place, content=content, extent=extent, state=state)

    def continues(self, now: Snapshot, files: Callable[[], Sequence[Path]], then: Snapshot) -> bool:
        """Whether ``now`` is the footage that ``then`` was, perhaps with more recorded since."""
        if not 0 < then.extent < now.extent:
            return bool(now.content) and now.content == then.content
        with _in_one_line():
            return then.content == self._recall(
                f"{now.path}\0beginning",
                f"{now.state} {then.extent}",
                lambda: content_of(now.path, files(), then.extent),
            )

    def of_code(self, *entries: str) -> str:
        return self._recall(" ".join(entries), self._source_state, lambda: code.fingerprint(*entries))

    def save(self) -> None:
        if self._learnt:
            write_text(self._index, json.dumps(self._known))

    def _recall(self, name: str, state: str, work_out: Callable[[], str]) -> str:
        if name not in self._known or self._known[name][0] != state:
            self._known[name] = state, work_out()
            self._learnt = True
        return self._known[name][1]

    @cached_property
    def _source_state(self) -> str:
        return state_of(sorted(code.SOURCE.glob("uvos/**/[!.]*.py")))


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from error
