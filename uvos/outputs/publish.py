"""Everything that one method's work on one clip puts in the results folder.

A run replaces only the frames that it covers. An output that is one file for the whole clip, such as a
table, is written anew from those frames and the ones that stay from earlier runs.
"""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from uvos.errors import UserError
from uvos.io.clips import Clip
from uvos.io.decode import read_frames
from uvos.io.fingerprints import Snapshot
from uvos.io.masks import MOST_OBJECTS, MOST_PALETTE_OBJECTS, mask_path, write_mask
from uvos.outputs.draft import Draft, checksum, drafting, remove_if_empty
from uvos.outputs.exports import write_cutouts, write_mot, write_youtube_vis
from uvos.outputs.manifest import Manifest, Part, manifest_file, pick, places, table_copy
from uvos.outputs.overlay import write_video
from uvos.outputs.parts import Earlier, Whole
from uvos.outputs.result import Result
from uvos.outputs.settings import OutputSettings
from uvos.outputs.table import Objects, write_table
from uvos.stage import Reader

_OPTIONAL = {"overlay", "mot", "youtube_vis", "cutouts"}


def publish(
    results: Path,
    method: str,
    sequence: str,
    source: Snapshot,
    part: Part,
    tracks: Reader,
    frames: Reader,
    settings: OutputSettings,
    threads: int = 1,
) -> Manifest:
    """``tracks`` reads the method's last stage, and ``frames`` the first.

    What the folder holds under this name must be of the same footage, as ``pipeline.naming`` arranges.
    """
    place = places(method, sequence)
    with drafting(results, f"{method}/{sequence}") as draft:
        earlier = Earlier(results, method, sequence, part.footage)
        whole = Whole(Result(tracks, part.footage, earlier.ids), earlier)
        if max(whole.ids, default=0) > MOST_OBJECTS:
            raise UserError(f"{source.path}: over {MOST_OBJECTS:,} objects; give this part its own results")
        outputs = _Outputs(draft, place, whole, sequence)
        changed = outputs.write_masks_and_table(settings.masks)
        kinds = outputs.choose({*settings.exports, *["overlay"] * settings.overlays}, changed)
        outputs.write_optional(kinds, source, frames, threads)
        draft.record(table_copy(method, sequence), draft.folder / place["objects"])

        # The old overlay or export may be all that is left of frames whose masks are gone.
        precious = [name for kind in kinds & {"overlay", "youtube_vis"} for name in earlier.held[kind]]
        listed = {**earlier.files, **dict.fromkeys(precious if earlier.missing else ())}
        files = draft.replace(listed, outputs.untouched)
        # An earlier run, repeated, has something to write if any of its files is no longer there.
        thinned = not earlier.held[settings.masks] or not all(
            (results / name).exists() for name in earlier.files.keys() - files.keys()
        )
        staying = [each.model_copy(update={"key": ""}) if thinned else each for each in earlier.parts]
        scores = earlier.manifest.scores if earlier.manifest else {}
        recorded = part.model_copy(update={"footage": pick(part.footage, range(len(part.footage)))})
        manifest = Manifest(
            source=source,
            results=results,
            parts=[*staying, recorded],
            objects=len(whole.ids),
            scores={on: score for on, score in scores.items() if changed.isdisjoint(score.figures["frames"])},
            files=files,
        )
        draft.record(manifest_file(method, sequence), manifest.text())
    for kind in ("png", "cutouts"):
        remove_if_empty(results / place[kind])
    return manifest


class _Outputs:
    """Writes a sequence's files into a draft."""

    def __init__(self, draft: Draft, place: dict[str, str], whole: Whole, sequence: str) -> None:
        self._draft, self._place, self._whole, self._sequence = draft, place, whole, sequence
        self.untouched: list[str] = []
        """The earlier files that are still true, and so are not written again."""

    def write_masks_and_table(self, storage: str) -> set[str]:
        """Returns the frames whose masks are new, or other than they were."""
        whole, earlier, changed = self._whole, self._whole.earlier, set()
        highest = max(whole.ids, default=0)
        deep = highest > MOST_PALETTE_OBJECTS
        rewrite = storage == "zip" or not earlier.held["png"] or deep != earlier.is_deep

        def written(store: Callable[[str, bytes], object]) -> Iterator[tuple[str, float, Objects]]:
            for name, time, mask in zip(whole.footage.names, whole.footage.times, whole, strict=True):
                if name in earlier.names and not rewrite:
                    if name not in earlier.missing and earlier.mask_file(name) in earlier.files:
                        self.untouched.append(earlier.mask_file(name))
                elif mask.labels is not None:
                    write_mask(png := io.BytesIO(), mask.labels, highest)
                    store(name, png.getvalue())
                    if name not in earlier.names and not earlier.had(name, mask.labels, png.getvalue()):
                        changed.add(name)
                yield name, time, mask.objects

        with (_in_zip if storage == "zip" else _in_folder)(self._drafted(storage)) as store:
            write_table(self._drafted("objects"), written(store), whole.kinds)
        return changed

    def choose(self, asked: set[str], changed: set[str]) -> set[str]:
        """Which optional outputs to write. One that is not asked for goes only when its masks change."""
        earlier, table = self._whole.earlier, self._place["objects"]
        unasked = {kind for kind in _OPTIONAL - asked if earlier.held[kind]}
        if not changed and checksum(self._draft.folder / table) == earlier.files.get(table):
            self.untouched += [name for kind in unasked for name in earlier.held[kind]]
            unasked = set()
        elif not earlier.names and not changed.isdisjoint(earlier.replaced):
            unasked = set()
        self.untouched += [name for name in earlier.held["cutouts"] if Path(name).stem in earlier.names]
        return asked | set(filter(earlier.is_intact, unasked))

    def write_optional(self, kinds: Collection[str], source: Snapshot, frames: Reader, threads: int) -> None:
        whole, own = self._whole, self._whole.result.footage
        if "mot" in kinds:
            write_mot(self._drafted("mot"), whole)
        if "youtube_vis" in kinds:
            write_youtube_vis(self._drafted("youtube_vis"), whole, self._sequence)
        decodes = "cutouts" in kinds or ("overlay" in kinds and whole.earlier.parts)
        files = Clip(self._sequence, source.path).files
        with source.steady(files, may_grow=True) if decodes else nullcontext():
            if "overlay" in kinds:
                drawn = whole.drawn(frames, source.path, threads)
                write_video(self._drafted("overlay"), drawn, whole.footage.times, threads)
            if "cutouts" in kinds:
                pictures = read_frames(source.path, own, range(len(own)), own.size, threads)
                write_cutouts(self._drafted("cutouts"), whole.result, pictures)

    def _drafted(self, kind: str) -> Path:
        path = self._draft.folder / self._place[kind]
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


@contextmanager
def _in_folder(folder: Path) -> Iterator[Callable[[str, bytes], object]]:
    folder.mkdir()
    yield lambda name, png: mask_path(folder, name).write_bytes(png)


@contextmanager
def _in_zip(file: Path) -> Iterator[Callable[[str, bytes], object]]:
    with ZipFile(file, "w") as archive:
        yield lambda name, png: archive.writestr(ZipInfo(f"{name}.png"), png)
