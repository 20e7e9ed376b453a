"""Writing a sequence's files into a draft, but for those that are still true."""

from collections.abc import Collection
from pathlib import Path
from typing import get_args

import numpy as np

from uvos.io.masks import MOST_PALETTE_OBJECTS
from uvos.outputs import events
from uvos.outputs.answers import Event
from uvos.outputs.clock import clocks
from uvos.outputs.draft import Draft, checksum, is_present
from uvos.outputs.drawing import Drawn, MaskEncoder
from uvos.outputs.encoding import concatenate
from uvos.outputs.exports import WRITERS
from uvos.outputs.exports.request import Request
from uvos.outputs.overlay import write_overlay
from uvos.outputs.published import Frame, Published
from uvos.outputs.settings import Export, OutputSettings
from uvos.outputs.storage import MOST_LOOSE_MASKS, in_folder, in_zip
from uvos.outputs.table import writing_table

_OPTIONAL = {"overlay", *get_args(Export)}


class Outputs:
    def __init__(self, draft: Draft, clip: Published, settings: OutputSettings, drawn: Drawn | None) -> None:
        self._draft, self._clip, self._settings, self._drawn = draft, clip, settings, drawn
        self._earlier = clip.whole.earlier
        self._held = {name for kind, names in self._earlier.held.items() if kind != "png" for name in names}
        self.storage = "zip" if len(clip.footage) > MOST_LOOSE_MASKS else settings.masks
        self.table, self.found_table = self._drafted("objects"), draft.scratch / "found.csv"
        self.found_masks = draft.scratch / "found.zip"
        self.relabelled = False
        self.changed: set[str] = set()
        """The frames whose masks are new, or other than they were."""
        self.untouched: list[str] = []
        """The earlier files that are still true, and so are not written again."""

    def write_masks_and_tables(self) -> None:
        clip, earlier = self._clip, self._earlier
        recode = (clip.highest > MOST_PALETTE_OBJECTS) != earlier.is_deep
        encode = self._drawn.pngs if self._drawn else MaskEncoder(clip)
        with (
            (in_zip if self.storage == "zip" else in_folder)(self._drafted(self.storage)) as store,
            in_zip(self.found_masks) as store_found,
            writing_table(self.table, clip.kinds) as tabulate,
            writing_table(self.found_table, clip.whole.kinds) as tabulate_found,
        ):
            for frame in clip:
                name, is_relabelled = frame.name, frame.table is not None
                tabulate(name, frame.time, frame.objects)
                tabulate_found(name, frame.time, frame.found.objects)
                if name in earlier.names and not (recode or is_relabelled or name in earlier.unaltered.names):
                    if self.storage == "zip" or not earlier.held["png"]:
                        if png := earlier.published.png(name):
                            store(name, png)
                    elif name not in earlier.missing and earlier.mask_file(name) in earlier.files:
                        self.untouched.append(earlier.mask_file(name))
                elif pngs := encode(frame):
                    store(name, pngs.published)
                    if not self._was_published(frame, pngs.published):
                        self.changed.add(name)
                    if is_relabelled:
                        store_found(name, pngs.found)
                        self.relabelled = True

    def choose_optional(self) -> set[str]:
        """Which optional outputs to write. One that is not asked for goes only when its masks change."""
        earlier, settings = self._earlier, self._settings
        asked = {*settings.exports, *["overlay"] * settings.overlays}
        unasked = {kind for kind in _OPTIONAL - asked if earlier.held[kind]}
        if not self.changed and checksum(self.table) == earlier.files.get(earlier.places["objects"]):
            kept = unasked | ({"youtube_vis_frames"} if "youtube_vis" in unasked else set())
            self.untouched += [name for kind in kept for name in earlier.held[kind]]
            unasked = set()
        elif not earlier.names and not self.changed.isdisjoint(earlier.replaced):
            unasked = set()
        unchanged = earlier.names - self.changed
        self.untouched += [name for name in earlier.held["cutouts"] if Path(name).stem in unchanged]
        return asked | set(filter(earlier.is_intact, unasked))

    def write_optional(self, kinds: Collection[str]) -> None:
        clip, earlier = self._clip, self._earlier
        if self._drawn and self._settings.overlays:
            pieces = self._drawn.overlays()
            concatenate(self._drafted("overlay"), pieces, clip.footage.times, clip.source.pictured)
        elif "overlay" in kinds:
            old = None if clip.whole.result or not earlier.is_intact("overlay") else earlier.places["overlay"]
            changed = (frame for frame, name in enumerate(clip.footage.names) if name in self.changed)
            write_overlay(self._drafted("overlay"), clip, earlier.results / old if old else None, changed)
        if exports := sorted(WRITERS.keys() & kinds):
            fresh = self.changed | (set(clip.footage.names) - earlier.names)
            for kind in exports:
                WRITERS[kind](self._drafted(kind), Request(clip, self._settings.every, fresh, self._reuse))

    def write_events(self, found: list[Event], has_overlay: bool) -> None:
        """Fills in each event's files and clock. Files are named by frames, which corrections seldom move."""
        if not found:
            return
        clip, settings, places = self._clip, self._settings.events, self._earlier.places
        positions, folder = clip.footage.positions, self._drafted("events")
        folder.mkdir()
        starts = [
            (positions[events.frames_of(clip, each.start, each.end).start], each.start) for each in found
        ]
        # An event's picture also shows the kinds, which a mask does not hold.
        before = self._earlier.manifest and self._earlier.manifest.answers
        old_kinds = {track.object: track.kind for track in before.tracks} if before else {}
        for event, clock in zip(found, clocks(clip.source.path, starts), strict=True):
            event.clock = clock
            telling = events.frames_of(clip, event.telling_time, event.telling_time).start
            picture = folder / f"{positions[telling]:05d}.jpg"
            same_kinds = all(old_kinds.get(id_) == clip.kinds.get(id_, "") for id_ in event.ids)
            same = same_kinds and not clip.whole.result and clip.footage.names[telling] not in self.changed
            if not (same and self._reuse(picture)):
                events.write_picture(picture, clip, event)
            event.picture = self._name(picture)
            if settings.clips:
                frames = events.frames_of(clip, event.start - settings.margin, event.end + settings.margin)
                file = folder / f"{positions[frames[0]]:05d}-{positions[frames[-1]]:05d}.mp4"
                event.clip = self._name(file)
                if file.exists() or self._reuse(file) or events.copy_clip(file, clip, frames):
                    continue
                if has_overlay and len(frames) == len(clip.footage):
                    event.clip = places["overlay"]
                else:
                    events.encode_clip(file, clip, frames)

    def _was_published(self, frame: Frame, png: bytes) -> bool:
        earlier = self._earlier
        if frame.name not in earlier.replaced and frame.name not in earlier.names:
            return False
        if earlier.has_mask(frame.name, png):
            return True
        before, now = earlier.published.labels(frame.name), frame.labels
        return before is not None and now is not None and np.array_equal(before, now)

    def _reuse(self, drafted: Path) -> bool:
        name = self._name(drafted)
        if is_held := name in self._held and is_present(self._earlier.results / name):
            self.untouched.append(name)
        return is_held

    def _name(self, drafted: Path) -> str:
        return str(drafted.relative_to(self._draft.folder))

    def _drafted(self, kind: str) -> Path:
        path = self._draft.folder / self._earlier.places[kind]
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
