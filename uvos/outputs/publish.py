"""Everything that one method's work on one clip puts in the results folder.

A run replaces only the frames that it covers. An output that is one file for the whole clip, such as a
table, is written anew from those frames and the ones that stay from earlier runs. A correction is a run
that covers none.
"""

from pathlib import Path
from typing import Self

import numpy as np

from uvos.errors import UserError
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import FrameSettings, working_shape
from uvos.io.frames import unpack_image
from uvos.io.masks import MOST_OBJECTS
from uvos.outputs.camera import steps_of, with_camera
from uvos.outputs.corrections import Corrections, corrections_file
from uvos.outputs.draft import Draft, checksum, drafting, remove_if_empty
from uvos.outputs.drawing import Drawn
from uvos.outputs.manifest import Manifest, Part, as_recorded, manifest_file
from uvos.outputs.measures import Measures, measure
from uvos.outputs.observations import observe
from uvos.outputs.parts import Earlier, Whole
from uvos.outputs.published import Published
from uvos.outputs.relabelling import Inapplicable, Relabelling
from uvos.outputs.result import Result
from uvos.outputs.settings import FilterSettings, OutputSettings
from uvos.outputs.source import Source
from uvos.outputs.summarising import answer
from uvos.outputs.writing import Outputs
from uvos.stage import Reader

_SHOW_MASKS = {"overlay", "youtube_vis", "cvat", "mots", "matte", "subject"}
_FOLDERS = ("png", "events", "coco", "yolo", "youtube_vis_frames", "cutouts")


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
    measures: Measures | None = None,
    drawn: Drawn | None = None,
) -> Manifest:
    """``tracks`` reads the method's last stage, and ``frames`` the first.

    What the folder holds under this name must be of the same footage, as ``pipeline.naming`` arranges.
    A long clip comes with the ``measures`` of its spans, and with what was ``drawn`` of them.
    """
    footage, span = part.footage, range(len(part.footage))
    with drafting(results, f"{method}/{sequence}") as draft:
        earlier = Earlier.read(results, method, sequence, footage.names)
        measures = measures or with_camera(
            measure(tracks, frames, footage, span), tracks, frames, footage, span
        )
        result = Result(tracks, footage, measures, earlier.ids)
        recorded = {
            "footage": as_recorded(footage, measures.notes()),
            "doubtful": [(footage.names[frame], chance) for frame, chance in measures.likeliest_doubts()],
            "skipped": _runs(footage.positions, ~measures.pictured),
            "knows_camera": True,
        }
        camera = np.concatenate([earlier.camera(), steps_of(measures)])
        manifest = _Publication.of_run(earlier, result, source, frames, settings, threads).write(
            draft,
            camera[camera["time"].argsort()],
            part.model_copy(update=recorded),
            None if earlier.parts else drawn,  # Parts that stay change the ids, and the overlay's timing.
        )
    _tidy(earlier)
    return manifest


def as_only_part(
    results: Path,
    method: str,
    sequence: str,
    source: Snapshot,
    result: Result,
    frames: Reader,
    settings: OutputSettings,
    threads: int = 1,
) -> Published:
    """What ``publish`` makes of a run that replaces all earlier ones."""
    nothing = Earlier(results, method, sequence, None)
    return _Publication.of_run(nothing, result, source, frames, settings, threads).clip


def republish(
    results: Path, method: str, sequence: str, source: Snapshot, corrections: Corrections, threads: int = 1
) -> Manifest:
    """With other ``corrections``, whose file changes along with the results. No cache is read."""
    with drafting(results, f"{method}/{sequence}") as draft:
        earlier = Earlier.read(results, method, sequence)
        before = earlier.manifest
        assert before
        whole, held = Whole(earlier), earlier.held
        guessed = {"masks": "zip" if held["zip"] else "png", "overlays": False}
        settings = OutputSettings.model_validate(before.outputs or guessed)
        shape = before.working_shape or working_shape(whole.footage.size, FrameSettings().resolution)
        pictures = Source(source, whole, None, shape, threads)
        manifest = _Publication(whole, pictures, settings, corrections).write(draft, earlier.camera())
        draft.record(corrections_file(sequence), corrections.text())
    _tidy(earlier)
    return manifest


def corrected(whole: Whole, corrections: Corrections, method: str) -> tuple[Relabelling, dict[int, str]]:
    """And by the number of its line, why a correction could not be applied."""
    times = whole.footage.times
    found = observe(((t, mask.objects) for t, mask in zip(times, whole, strict=True) if mask.objects), times)
    relabelling, failures = Relabelling(found, whole.kinds), {}
    for line, correction in corrections.of_method(method).items():
        try:
            relabelling.correct(correction)
        except Inapplicable as why:
            failures[line] = str(why)
    return relabelling, failures


class _Publication:
    @classmethod
    def of_run(
        cls,
        earlier: Earlier,
        result: Result,
        source: Snapshot,
        frames: Reader,
        settings: OutputSettings,
        threads: int,
    ) -> Self:
        whole = Whole(earlier, result)
        if max(whole.ids, default=0) > MOST_OBJECTS:
            raise UserError(f"{source.path}: over {MOST_OBJECTS:,} objects; give this part its own results")
        height, width = unpack_image(frames.get("image", 0)).shape[:2]
        pictures = Source(source, whole, frames, (height, width), threads)
        return cls(whole, pictures, settings, Corrections.read(earlier.results, earlier.sequence))

    def __init__(
        self, whole: Whole, source: Source, settings: OutputSettings, corrections: Corrections
    ) -> None:
        self.method, self.sequence = whole.earlier.method, whole.earlier.sequence
        self.whole, self.source, self.settings, self.corrections = whole, source, settings, corrections
        relabelling, self.notes = self._relabelling()
        self.clip = Published(self.sequence, whole, relabelling, source)

    def write(
        self, draft: Draft, camera: np.ndarray, new: Part | None = None, drawn: Drawn | None = None
    ) -> Manifest:
        clip, earlier, settings = self.clip, self.whole.earlier, self.settings
        before, outputs = earlier.manifest, Outputs(draft, clip, settings, drawn)
        outputs.write_masks_and_tables()
        knows_camera = all(part.knows_camera for part in earlier.parts)
        answers = answer(outputs.table, clip.footage, camera if knows_camera else None, settings)
        kinds = outputs.choose_optional()
        with self.source:
            outputs.write_optional(kinds)
            outputs.write_events(answers.events, "overlay" in kinds)

        # The old overlay or export may be all that is left of frames whose masks are gone.
        precious = [name for kind in kinds & _SHOW_MASKS for name in earlier.held[kind]]
        files = draft.replace(
            {**earlier.files, **dict.fromkeys(precious if earlier.missing else ())},
            outputs.untouched,
            own=[earlier.places[kind] for kind in _FOLDERS],
        )
        # An earlier run, repeated, has something to write if any of its files is no longer there.
        thinned = not earlier.held[outputs.storage] or not all(
            (earlier.results / name).exists() for name in earlier.files.keys() - files.keys()
        )
        staying = [each.model_copy(update={"key": ""}) if thinned else each for each in earlier.parts]
        scores = before.scores if before else {}
        manifest = Manifest(
            source=self.source.snapshot,
            results=earlier.results,
            former_name=before.former_name if before and not new else "",
            parts=[*staying, *([new] if new else [])],
            objects=len(clip.ids),
            seconds=before.seconds if before and not new else 0,
            scores={
                on: each for on, each in scores.items() if outputs.changed.isdisjoint(each.figures["frames"])
            },
            files=files,
            outputs=settings.model_dump(mode="json"),
            working_shape=self.source.shape,
            answers=answers,
            found_table=checksum(outputs.found_table),
            relabelled=outputs.relabelled,
            corrections=self.corrections.fingerprint(self.method),
            applied=[str(each) for each in self.corrections.of_method(self.method).values()],
            notes=self.notes,
        )
        np.save(steps := draft.scratch / "camera.npy", camera)
        contents = outputs.found_table, outputs.relabelled and outputs.found_masks, len(camera) and steps
        for record, content in zip(earlier.records, contents, strict=True):
            if isinstance(content, Path):
                draft.record(record, content)
            else:
                draft.discard(record)
        draft.record(manifest_file(self.method, self.sequence), manifest.text())
        return manifest

    def _relabelling(self) -> tuple[Relabelling | None, list[str]]:
        """It takes a pass over the masks, so there is none unless it may change something."""
        if not self.corrections.of_method(self.method) and self.settings.filters == FilterSettings():
            return None, []
        relabelling, failures = corrected(self.whole, self.corrections, self.method)
        relabelling.filter(self.settings.filters, self.settings.scale or 1)
        file = corrections_file(self.sequence)
        return relabelling, [
            f"line {line} of {file} cannot be applied: {why}" for line, why in failures.items()
        ]


def _runs(positions: list[int], chosen: np.ndarray) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    return [(positions[first], positions[stop - 1]) for first, stop in edges.tolist()]


def _tidy(earlier: Earlier) -> None:
    for kind in _FOLDERS:
        remove_if_empty(earlier.results / earlier.places[kind])
