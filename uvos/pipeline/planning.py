"""Turning settings into a plan. It runs at every start, so all that is slow is remembered in the cache."""

import re
import tempfile
from pathlib import Path

from tqdm import tqdm

from uvos.demo import NOTE
from uvos.errors import UserError
from uvos.io import datasets
from uvos.io.atomic import write_text
from uvos.io.cdnet import category_of
from uvos.io.clips import find_clips_in_all
from uvos.io.fingerprints import Snapshot, digest, sha256
from uvos.io.footage import Footage
from uvos.io.mot import clip_truth
from uvos.outputs import corrections
from uvos.pipeline import code, stages
from uvos.pipeline.content import Contents
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.naming import Naming, name_before
from uvos.pipeline.plan import Plan, PlannedStage, Variant, Video, footage_file
from uvos.settings import Settings

_LONGEST_UNSKIPPED = 200
"""Frames. So short a clip has no idle part worth the search."""
_REPLACED = ("masks", "overlays", "exports", "events")
_SUMMARY_CODE = (
    "uvos/pipeline/summary.py",
    "uvos/pipeline/gathering.py",
    "uvos/pipeline/videos_table.py",
    "uvos/pipeline/answer_tables.py",
    "uvos/scoring/*.py",
    "uvos/report/*.*",
    "uvos/report/web/*",
)
"""Hashed as it is, templates and all: parsing it at every start would cost more than a needless summary."""


def make_plan(settings: Settings, holdings: Holdings | None = None) -> Plan:
    contents = Contents(settings.results / "cache/contents.json")
    naming = Naming(holdings or Holdings(settings.results), contents)
    dataset, is_dataset = _find(settings.input or _demo(settings.results, contents), settings, naming)
    if not settings.input:  # This protocol also scores objects merged, which is fair to bnn.
        dataset = datasets.Dataset("the demo clips", settings.protocol or "own", dataset.sequences)
    chosen = settings.under(dataset.protocol).chosen()
    built = {name: stages.build(method, own) for name, (method, own) in chosen.items()}
    graph: dict[str, PlannedStage] = {}
    measuring = contents.of_code("uvos.pipeline.publishing:measure")
    publishing = [
        measuring,
        contents.of_code("uvos.pipeline.publishing:draw", "uvos.pipeline.publishing:publish"),
        settings.outputs.model_dump(mode="json"),
    ]
    variants = {}
    for name, (method, own) in chosen.items():
        last = stages.add(built[name], graph, contents).key
        activity = built[name].activity if settings.activity.skip else None
        variants[name] = Variant(
            method=method,
            last=last,
            key=digest(last, publishing),
            measures_key=digest(last, measuring),
            activity=stages.add(activity, graph, contents).key if activity else None,
            stability=own.stability,
            mismatches=stages.mismatches(built[name], own),
        )
    frames = next(iter(graph.values()))
    sequences = tqdm(dataset.sequences, "reading the input", unit="clip", delay=5)
    videos = [_fingerprint(sequence, settings, contents) for sequence in sequences]
    names = naming.name([(video.clip, video.source) for video in videos])
    for video, name in zip(tqdm(videos, "counting frames", unit="clip", delay=5), names, strict=True):
        readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40]
        video.name, video.id = name, f"{readable}_{digest(name)}"
        try:
            _probe(video, frames, settings)
        except UserError as error:
            video.error = str(error)
        video.may_skip = not is_dataset and video.length > _LONGEST_UNSKIPPED
    # Footage that cannot be read takes no earlier result's place.
    unreadable = {video.name for video in videos if video.error}
    renames = [each for each in naming.renames if (each.name if each.aside else each.to) not in unreadable]
    for video in videos:
        if present := name_before(renames, video.name):  # Corrections are renamed with their results.
            video.corrections = corrections.fingerprints(settings.results, present, variants)

    labelled = any(video.truth for video in videos)
    scoring = digest(
        dataset.title, dataset.protocol, labelled and contents.of_code("uvos.pipeline.publishing:score")
    )
    weights = {
        str(file): contents.snapshot(file) for stage in graph.values() for file in stage.weights.values()
    }
    stretches = digest(settings.activity.margin, contents.of_code("uvos.activity.stretches:run"))
    contents.save()
    return Plan(
        settings=settings.model_dump(),
        videos={video.id: video for video in videos},
        stages=graph,
        variants=variants,
        models=[model for stage in graph.values() for model in stage.models],
        weights=weights,
        renames=renames,
        title=dataset.title,
        protocol=dataset.protocol,
        note="" if settings.input else NOTE,
        scoring_key=scoring,
        stretches_key=stretches,
        summary_key=digest(
            [[name, variant.key, variant.activity, variant.stability] for name, variant in variants.items()],
            [[video.id, video.content, video.truth_content, video.corrections] for video in videos],
            scoring,
            stretches,
            [sha256(path) for pattern in _SUMMARY_CODE for path in sorted(code.SOURCE.glob(pattern))],
        ),
    )


def _find(
    given: Path | tuple[Path, ...], settings: Settings, naming: Naming
) -> tuple[datasets.Dataset, bool]:
    """And whether it is a known dataset. Other footage passes for one, with the labels that ``truth`` has."""
    root, *others = roots = given if isinstance(given, tuple) else (given,)
    for each in roots:
        dataset = datasets.open_dataset(each, settings.split, settings.sequences, settings.protocol)
        if dataset and others:
            raise UserError(f"{each}: a dataset is run by itself, not among other inputs")
    if dataset and not settings.truth:
        return dataset, True
    if dataset:
        paths = {sequence.name: sequence.frames for sequence in dataset.sequences}
    else:
        clips = find_clips_in_all(roots, settings.results)
        paths = {
            clip.name: clip.path
            for clip in clips
            if not any(_is_labels(clip.path, each, settings.truth) for each in roots)
        }
    # A clip also answers to the name that it has in the results, and labels under that name come first.
    known = {name: naming.known_as(path) or name for name, path in paths.items()}
    listed = {alias: name for name, alias in known.items()} | {name: name for name in paths}
    names = datasets.choose(paths, [listed.get(name, name) for name in settings.sequences], root)
    truth, protocol = {}, settings.protocol or "own"
    if folder := settings.truth:
        aliased = {
            name for name in names if (folder / known[name]).is_dir() or clip_truth(folder, known[name])
        }
        labels = {name: known[name] if name in aliased else name for name in names}
        protocol = settings.protocol or datasets.own_protocol(folder, labels.values())
        found = datasets.own_truth(folder, list(labels.values()), protocol)
        truth = {name: found.get(label) for name, label in labels.items()}
    sequences = tuple(datasets.Sequence(name, paths[name], truth.get(name)) for name in names)
    return datasets.Dataset(datasets.OWN_LABELS, protocol, sequences), dataset is not None


def _is_labels(path: Path, root: Path, truth: Path | None) -> bool:
    """Labels that are kept inside the input look like one more folder of frames."""
    if not truth or root.resolve() not in truth.resolve().parents:
        return False
    return path.is_dir() and path.resolve().is_relative_to(truth.resolve())


def _fingerprint(sequence: datasets.Sequence, settings: Settings, contents: Contents) -> Video:
    """A clip that cannot be read stays in the plan with its error, so that it is reported with the rest."""
    path, labels = sequence.frames, sequence.truth
    video = Video(id="", name=sequence.name, listed_as=sequence.name, source=Snapshot(path=path))
    try:
        if labels:
            video.truth = Snapshot(path=labels)
        if not {settings.results / kind for kind in _REPLACED}.isdisjoint(path.resolve().parents):
            raise UserError(f"{path}: lies among the files that this run replaces; choose other results")
        video.source = contents.snapshot(path, video.clip.files())
        video.content = video.source.content
        if labels:
            video.truth = contents.snapshot(labels, datasets.truth_files(labels))
            video.truth_content = video.truth.content + category_of(labels)  # A score records its category.
    except UserError as error:
        video.error = str(error)
    return video


def _probe(video: Video, frames: PlannedStage, settings: Settings) -> None:
    """Fill in the video's length and size, and leave the rest of what is known of it in the cache."""
    if video.error:
        return
    try:
        footage = Footage.model_validate_json((settings.results / footage_file(frames, video)).read_bytes())
    except FileNotFoundError, ValueError:
        from uvos.io.decode import probe

        with video.source.steady(video.clip.files, may_grow=True):
            footage = probe(video.path, settings.frames)
        if not video.source.is_untouched(
            video.clip.files
        ):  # These may be more frames than were fingerprinted.
            video.content = digest(video.content, footage.model_dump_json())
        write_text(settings.results / footage_file(frames, video), footage.model_dump_json())
    video.length, video.size = len(footage), footage.size


def _demo(results: Path, contents: Contents) -> Path:
    root = results / "cache/demo" / contents.of_code("uvos.demo.clips")[:12]
    if not root.exists():
        from uvos.demo.clips import write_demo

        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent) as partial:
            write_demo(Path(partial, "clips"))
            Path(partial, "clips").rename(root)
    return root
