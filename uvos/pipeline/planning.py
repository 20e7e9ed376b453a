"""Turning settings into a plan. It runs at every start, so all that is slow is remembered in the cache."""

import re
import tempfile
from pathlib import Path

from tqdm import tqdm

from uvos.demo import NOTE
from uvos.errors import UserError
from uvos.io import datasets
from uvos.io.atomic import write_text
from uvos.io.clips import Clip, find_clips
from uvos.io.footage import Footage
from uvos.pipeline import code, steps
from uvos.pipeline.content import Contents, digest, sha256
from uvos.pipeline.plan import Plan, Step, Variant, Video, footage_file
from uvos.settings import Settings

_REPLACED = ("masks", "overlays", "exports")
_SUMMARY_CODE = ("uvos/pipeline/summary.py", "uvos/scoring/*.py", "uvos/report/*.*")
"""Hashed as it is, templates and all: parsing it at every start would cost more than a needless summary."""


def make_plan(settings: Settings) -> Plan:
    chosen = settings.chosen()
    stages = {name: steps.build(method, own) for name, (method, own) in chosen.items()}
    contents = Contents(settings.results / "cache/contents.json")
    dataset = _find(settings.input or _demo(settings.results, contents), settings)
    if not settings.input:  # This protocol also scores objects merged, which is fair to bnn.
        dataset = datasets.Dataset("the demo clips", settings.protocol or "own", dataset.sequences)
    graph: dict[str, Step] = {}
    publishing = [
        contents.of_code("uvos.pipeline.publishing:publish"),
        settings.outputs.model_dump(mode="json"),
    ]
    variants = {}
    for name, (method, own) in chosen.items():
        last = steps.add(stages[name], graph, contents).key
        variants[name] = Variant(
            method=method,
            last=last,
            key=digest(last, publishing),
            stability=own.stability,
            mismatches=steps.mismatches(stages[name], own),
        )
    frames = next(iter(graph.values()))
    sequences = tqdm(dataset.sequences, "reading the input", unit="clip", delay=5)
    videos = [_examine(sequence, frames, settings, contents) for sequence in sequences]

    labelled = any(video.truth for video in videos)
    scoring = digest(dataset.protocol, labelled and contents.of_code("uvos.pipeline.publishing:score"))
    contents.save()
    return Plan(
        settings=settings.model_dump(),
        videos={video.id: video for video in videos},
        steps=graph,
        variants=variants,
        models=[model for step in graph.values() for model in step.models],
        title=dataset.title,
        protocol=dataset.protocol,
        note="" if settings.input else NOTE,
        scoring_key=scoring,
        summary_key=digest(
            [[name, variant.key, variant.stability] for name, variant in variants.items()],
            [[video.id, video.content, video.truth_content] for video in videos],
            [dataset.title, scoring],
            [sha256(path) for pattern in _SUMMARY_CODE for path in sorted(code.SOURCE.glob(pattern))],
        ),
    )


def _find(root: Path, settings: Settings) -> datasets.Dataset:
    """Footage that is no known dataset is one all the same, with whatever labels ``truth`` has."""
    dataset = datasets.open_dataset(root, settings.split, settings.sequences, settings.protocol)
    if dataset and not settings.truth:
        return dataset
    if dataset:
        paths = {sequence.name: sequence.frames for sequence in dataset.sequences}
    else:
        clips = find_clips(root, settings.results)
        paths = {clip.name: clip.path for clip in clips if not _is_labels(clip.path, root, settings.truth)}
    names = datasets.choose(paths, settings.sequences, root)
    truth = datasets.own_truth(settings.truth, names) if settings.truth else {}
    sequences = tuple(datasets.Sequence(name, paths[name], truth.get(name)) for name in names)
    return datasets.Dataset(datasets.OWN_LABELS, settings.protocol or "own", sequences)


def _is_labels(path: Path, root: Path, truth: Path | None) -> bool:
    """Labels that are kept inside the input look like one more folder of frames."""
    if not truth or root.resolve() not in truth.resolve().parents:
        return False
    return path.is_dir() and path.resolve().is_relative_to(truth.resolve())


def _examine(sequence: datasets.Sequence, frames: Step, settings: Settings, contents: Contents) -> Video:
    """A clip that cannot be read stays in the plan with its error, so that it is reported with the rest."""
    clip = Clip(sequence.name, sequence.frames)
    readable = re.sub(r"[^A-Za-z0-9]+", "-", clip.name).strip("-")[:40]
    video = Video(id=f"{readable}_{digest(clip.name)}", name=clip.name, path=clip.path, truth=sequence.truth)
    try:
        if not {settings.results / kind for kind in _REPLACED}.isdisjoint(clip.path.resolve().parents):
            raise UserError(f"{clip.path}: lies among the files that this run replaces; choose other results")
        video.content = contents.of(clip.path, clip.files())
        if video.truth:
            video.truth_content = contents.of(video.truth, datasets.truth_files(video.truth))
        footage = _probe(clip, settings, settings.results / footage_file(frames, video))
        video.length, video.size = len(footage), footage.size
    except UserError as error:
        video.error = str(error)
    return video


def _probe(clip: Clip, settings: Settings, remembered: Path) -> Footage:
    if remembered.exists():
        return Footage.model_validate_json(remembered.read_bytes())
    from uvos.io.decode import probe

    footage = probe(clip.path, settings.frames)
    write_text(remembered, footage.model_dump_json())
    return footage


def _demo(results: Path, contents: Contents) -> Path:
    root = results / "cache/demo" / contents.of_code("uvos.demo.clips")[:12]
    if not root.exists():
        from uvos.demo.clips import write_demo

        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root.parent) as partial:
            write_demo(Path(partial, "clips"))
            Path(partial, "clips").rename(root)
    return root
