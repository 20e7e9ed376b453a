"""All that a results folder holds, whichever runs wrote it. It imports nothing heavy."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from uvos.errors import UserError
from uvos.io.clips import MANIFESTS, natural_order
from uvos.io.fingerprints import UNKNOWN, Snapshot, digest
from uvos.outputs.corrections import corrections_file
from uvos.outputs.draft import Draft, drafting, remove_if_empty
from uvos.outputs.manifest import Manifest, files_in, manifest_file, places, records
from uvos.pipeline.ledger import SCORES_MANIFEST, Ledger
from uvos.pipeline.plan import JobId, Plan, Rename, Video
from uvos.pipeline.recovery import Recovery


class Holdings:
    """Reading changes nothing, so that a dry run may."""

    def __init__(self, results: Path) -> None:
        self.results = results
        self.ledger = Ledger.read(results)
        self.sequences: dict[str, dict[str, Manifest]] = {}
        """By name, then by method."""
        self._unsaved: set[tuple[str, str]] = set()
        self._void: list[Path] = []
        recovery = Recovery(results, self.ledger)
        files = (results / MANIFESTS).glob("[!.]*/*.json")
        for file in sorted(files, key=lambda file: (natural_order(file.stem), file.parent.name)):
            method, name = file.parent.name, file.stem
            if name == SCORES_MANIFEST:
                continue
            try:
                manifest = Manifest.read(results, method, name)
            except ValueError:
                manifest = recovery.manifest(method, name)
                if manifest:
                    self._unsaved.add((name, method))
                else:
                    self._void.append(manifest_file(method, name))
            if manifest:
                self.sequences.setdefault(name, {})[method] = manifest

    def __iter__(self) -> Iterator[tuple[str, str, Manifest]]:
        """Each sequence's name, method and manifest."""
        return ((name, *each) for name, own in self.sequences.items() for each in own.items())

    def of_method(self, method: str) -> dict[str, Manifest]:
        return {name: own[method] for name, own in self.sequences.items() if method in own}

    def choose_method(self, name: str, given: str | None) -> str:
        methods = list(self.sequences[name])
        if given in methods or (given is None and len(methods) == 1):
            return given or methods[0]
        raise UserError(f"{name}: has results of {', '.join(methods)}; say which method is meant")

    def has(self, video: Video, job: JobId) -> bool:
        """Whether what a ``publish`` or ``score`` job made still stands. ``uvos edit`` keeps it standing."""
        manifest = self.sequences.get(video.name, {}).get(job.key)
        if not manifest or job.part not in manifest.job_keys():
            return False
        return manifest.corrections == video.corrections.get(job.key, "")

    def latest(self, name: str) -> Manifest:
        """The one that saw most of a recording that has grown."""
        return max(self.sequences[name].values(), key=lambda each: (each.source.extent, each.source.content))

    def source(self, name: str) -> Snapshot:
        """Its path is the likeliest of ``whereabouts``."""
        first, *_ = paths = self.whereabouts(name)
        return self.latest(name).source.model_copy(update={"path": next(filter(Path.exists, paths), first)})

    def whereabouts(self, name: str) -> list[Path]:
        """Where the footage was, and where it is if it has moved along with the results."""
        manifest = self.latest(name)
        path = manifest.source.path
        if path == UNKNOWN:
            return [path]
        return [path, Path(os.path.normpath(self.results / os.path.relpath(path, manifest.results)))]

    def fingerprint(self) -> str:
        """Changes whenever a summary of them would."""
        return digest(*([name, method, each.job_keys(), each.corrections] for name, method, each in self))

    def settle(self, plan: Plan) -> None:
        """Before any job: store what was recovered, make the plan's renames, note where footage is now."""
        for rename in plan.renames:
            self.sequences[rename.to] = self.sequences.pop(rename.name)
            self._unsaved -= {(rename.name, method) for method in self.sequences[rename.to]}
        for video in plan.videos.values():
            for method, manifest in self.sequences.get(video.name, {}).items():
                if not video.error and (manifest.source.path, manifest.results) != (video.path, self.results):
                    manifest.source.path, manifest.results = video.path, self.results
                    manifest.former_name = ""  # If it had moved aside, its footage has turned up elsewhere.
                    self._unsaved.add((video.name, method))
        self.store(plan.renames)

    def store(self, renames: Sequence[Rename] = ()) -> None:
        if not (renames or self._unsaved or self._void):
            return
        with drafting(self.results, "the manifests") as draft:
            for file in self._void:
                draft.discard(file)
            self._rename(draft, renames)
            for name, method in self._unsaved:
                draft.record(manifest_file(method, name), self.sequences[name][method].text())
            self.ledger.renames += renames
            self.ledger.save(draft)

    def _rename(self, draft: Draft, renames: Sequence[Rename]) -> None:
        """Folders move whole, with whatever the user has put in them."""
        for name, to, aside in renames:
            if draft.holds(corrections_file(name)):
                draft.move(corrections_file(name), corrections_file(to))
            for method, manifest in self.sequences[to].items():
                renamed_files: dict[str, str] = {}
                for old, new in zip(places(method, name).values(), places(method, to).values(), strict=True):
                    files = files_in(manifest.files, old)
                    renamed_files |= {file: new + file.removeprefix(old) for file in files}
                    if files and (self.results / old).exists():
                        remove_if_empty(self.results / new)
                        draft.move(old, new)
                for record, renamed in zip(records(method, name), records(method, to), strict=True):
                    draft.discard(renamed)
                    if draft.holds(record):
                        draft.move(record, renamed)
                for event in manifest.answers.events if manifest.answers else ():
                    event.clip, event.picture = (
                        renamed_files.get(event.clip, ""),
                        renamed_files.get(event.picture, ""),
                    )
                draft.discard(manifest_file(method, name))
                manifest.files = {new: manifest.files[old] for old, new in renamed_files.items()}
                manifest.former_name = name if aside else ""
                self._unsaved.add((to, method))
