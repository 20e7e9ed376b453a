"""Naming a run's clips, so that in one results folder a name always stands for the same footage."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from uvos.io.clips import Clip, distinct_names
from uvos.io.fingerprints import UNKNOWN, Snapshot
from uvos.outputs.corrections import corrections_file
from uvos.outputs.manifest import places
from uvos.pipeline.content import Contents
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.plan import Rename


def name_before(renames: Sequence[Rename], name: str) -> str | None:
    """Of the results that will have ``name`` after these renames. None if they leave it vacant."""
    for rename in reversed(renames):
        if rename.name == name:
            return None
        if rename.to == name:
            name = rename.name
    return name


class Naming:
    def __init__(self, holdings: Holdings, contents: Contents) -> None:
        self._holdings, self._contents = holdings, contents
        self._at: dict[Path, list[str]] = {}
        self._holding: dict[str, list[str]] = {}
        for name in holdings.sequences:
            for path in dict.fromkeys(holdings.whereabouts(name)):
                self._at.setdefault(path, []).append(name)
            self._holding.setdefault(holdings.latest(name).source.content, []).append(name)
        for name, failure in holdings.ledger.failures.items():
            if name not in holdings.sequences and os.path.lexists(failure.path):
                self._at.setdefault(failure.path, []).append(name)
        self._methods = {method for _, method, _ in holdings}
        self._taken = {name.casefold() for names in self._at.values() for name in names}
        self.renames: list[Rename] = []
        """What must happen to earlier results before the names hold, in order."""

    def known_as(self, path: Path) -> str | None:
        """The name that earlier runs gave to what lies at ``path``."""
        return next(self._present(path), None)

    def name(self, clips: Sequence[tuple[Clip, Snapshot]]) -> list[str]:
        """Each clip comes with the name that it would have in an empty folder, and with its content."""
        names: dict[int, str] = {}
        claimed: set[str] = set()

        def claim(candidates: Callable[[Clip, Snapshot], Iterable[str]]) -> list[int]:
            served = []
            for index, (clip, source) in enumerate(clips):
                free = [] if index in names else [n for n in candidates(clip, source) if n not in claimed]
                if free:
                    names[index] = clip.name if clip.name in free else free[0]
                    claimed.add(names[index])
                    served.append(index)
            return served

        claim(self._unchanged)
        claim(self._moved)
        displacing = claim(lambda clip, _: self._present(clip.path))
        # Results of which not even the path is known may well be from this one.
        untraced = set(self._present(UNKNOWN))
        displacing += claim(lambda clip, source: {clip.name} & untraced if source.content else ())
        # Names that the folder has never used go first, so that none is given away to make room.
        claim(lambda clip, _: [clip.name] * (clip.name.casefold() not in self._taken))
        self._taken |= {name.casefold() for name in claimed}
        for index, (clip, _) in enumerate(clips):
            if index not in names:
                names[index] = self._unused(f"{clip.path.parent.name}_{clip.name}".lstrip("._"))
        for index in displacing:
            self._displace(names[index], *clips[index], claimed)
        return [names[index] for index in range(len(clips))]

    def _present(self, path: Path) -> Iterator[str]:
        """Not the results that have moved aside, since that path is no longer theirs."""
        return (name for name in self._at.get(path, ()) if not self._former_name(name))

    def _unchanged(self, clip: Clip, source: Snapshot) -> Iterator[str]:
        """At the same path. A clip that cannot be read, or has never had results, takes nothing's place."""
        for name in self._present(clip.path):
            if not source.content or name not in self._holdings.sequences or self._is(name, clip, source):
                yield name

    def _moved(self, clip: Clip, source: Snapshot) -> Iterator[str]:
        """The same footage under the same file name, in another folder."""
        for name in self._holding.get(source.content, ()) if source.content else ():
            paths = self._holdings.whereabouts(name)
            namesake = clip.name == name or clip.path.name == paths[0].name
            if clip.path not in paths and namesake and self._is(name, clip, source):
                yield name

    def _displace(self, name: str, clip: Clip, source: Snapshot, claimed: set[str]) -> None:
        """The old results move aside. If this footage's own once did, they come back."""
        self.renames.append(Rename(name, self._unused(f"{name}_earlier"), aside=True))
        for other in self._at.get(clip.path, ()):
            if other not in claimed and self._former_name(other) and self._is(other, clip, source):
                self.renames.append(Rename(other, name, aside=False))
                claimed.add(other)
                break

    def _is(self, name: str, clip: Clip, source: Snapshot) -> bool:
        """Whether every method's results under ``name`` are of this footage."""
        manifests = self._holdings.sequences[name].values()
        return all(self._contents.continues(source, clip.files, each.source) for each in manifests)

    def _former_name(self, name: str) -> str:
        return self._holdings.latest(name).former_name if name in self._holdings.sequences else ""

    def _unused(self, wanted: str) -> str:
        """Nor by a file of the user's."""
        results = self._holdings.results
        numbered = (wanted if copy == 1 else f"{wanted}_{copy}" for copy in count(1))
        for (name,) in (distinct_names([each], [each]) for each in numbered):
            own = (place for method in self._methods for place in places(method, name).values())
            files = (results / place for place in (str(corrections_file(name)), *own))
            if name.casefold() not in self._taken and not any(map(os.path.lexists, files)):
                break
        self._taken.add(name.casefold())
        return name
