"""Planning and running the jobs that retrain the shipped networks."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from uvos.errors import UserError
from uvos.models import DINOV2_SMALL, RESNET_50, SAM2_TINY, HubModel
from uvos.pipeline.content import Contents, digest
from uvos.pipeline.plan import Plan, PlannedTraining, model_file
from uvos.pipeline.stages import locate_weights
from uvos.settings import Settings, parse
from uvos.stage import Section
from uvos.training.data import shard_names

_EXAMPLES = "cache/examples"
_TRACKER = (
    "uvos.cues.scan",
    "uvos.cues.flow",
    "uvos.cues.features",
    "uvos.fusion.motion",
    "uvos.fusion.detections",
)


class _Recipe(NamedTuple):
    builds_on: Sequence[str] = ()
    sections: Sequence[Section] = ()
    """The settings that its ``train`` takes."""
    datasets: Sequence[str] = ()
    """Those that it reads itself. With none, it learns from the examples."""
    models: Sequence[HubModel] = ()
    takes_batch: bool = False
    shards: Sequence[str] = shard_names.SHARP
    stages: Sequence[str] = ()
    """The modules of those that it runs."""


def _recipes(settings: Settings) -> dict[str, _Recipe]:
    """Each comes after those that it builds on."""
    edges = "rcf" if settings.edges.model == "compact" else "rcf_vgg16"
    backbones = [RESNET_50] * (settings.tmnet.network.backbone == "resnet")
    recipes = {
        "embeddings": _Recipe(),
        "bnn": _Recipe(["embeddings"]),
        "rcf": _Recipe(datasets=["bsds500"]),
        "tmnet": _Recipe(
            [edges],
            [settings.tmnet.network, settings.edges],
            models=backbones,
            takes_batch=True,
            shards=shard_names.SHARP
            if settings.tmnet.network.heads or backbones
            else shard_names.FEWER_SHARP,
        ),
        "fusion": _Recipe(takes_batch=True, shards=shard_names.EVERY_KIND),
        "affinity": _Recipe(["fusion"], shards=shard_names.MEETINGS),
        "outlines": _Recipe(["fusion"], models=[SAM2_TINY], takes_batch=True),
        # COCO's polygons are too coarse for thin parts.
        "lines": _Recipe(datasets=["davis2016", *_given(settings, "duts", "voc")], takes_batch=True),
    }
    classed = _given(settings, "voc", "coco")
    if classed or {*settings.training.networks} <= {
        "riders",
        "kinds",
    }:  # The others can do without both sets.
        recipes["riders"] = recipes["kinds"] = _Recipe(datasets=classed or ["voc"], models=[DINOV2_SMALL])
    photographs = _given(settings, "duts", "voc", "coco")
    recipes["verdict"] = _Recipe(
        ["fusion", "affinity", "riders"],
        datasets=["davis2016", *photographs],
        models=[DINOV2_SMALL],
        stages=_TRACKER,
    )
    return recipes


def plan_training(settings: Settings) -> Plan:
    """A network that builds on another takes the one trained in the same run, if there is one."""
    training, contents = settings.training, Contents(settings.results / "cache/contents.json")
    plan = Plan(settings=settings.model_dump())
    examples = cache(lambda: _plan_examples(settings, contents, plan))
    for name, recipe in _recipes(settings).items():
        if name not in training.networks:
            continue
        trained = {base: plan.trainings[base].output for base in recipe.builds_on if base in plan.trainings}
        given = {base: locate_weights(base, settings) for base in recipe.builds_on if base not in trained}
        start_from = locate_weights(name, settings) if training.fine_tune else None
        shards = [] if recipe.datasets else [f"{examples()}/{shard}.h5" for shard in recipe.shards]
        key = digest(
            contents.of_code(f"uvos.training.recipes.{name}", *recipe.stages),
            [*shards, *(_dataset(settings, each, contents) for each in recipe.datasets)],
            [*trained.values(), *map(contents.of, given.values()), start_from and contents.of(start_from)],
            [training.steps, training.seed, training.batch if recipe.takes_batch else None],
            [section.model_dump(mode="json") for section in recipe.sections],
        )
        plan.models += recipe.models
        plan.trainings[name] = PlannedTraining(
            output=f"trained/{name}-{key}/{name}.safetensors",
            inputs=[*shards, *map(model_file, recipe.models), *trained.values()],
            weights=given | {base: settings.results / output for base, output in trained.items()},
            start_from=start_from,
        )
    contents.save()
    return plan


def build_examples(plan: Plan, output: Path) -> None:
    from uvos.training.data.shards import build_shard

    settings = parse(plan.settings)
    build_shard(_datasets(settings), output.stem, output, settings.training.seed, plan.flownet2)


def train(plan: Plan, output: Path) -> None:
    from uvos.training.loop import TrainingSetup

    name, settings = output.stem, parse(plan.settings)
    planned, recipe = plan.trainings[name], _recipes(settings)[name]
    setup = TrainingSetup(
        output=output,
        folder=output.parent,
        examples=[Path(each) for each in planned.inputs if each.startswith(_EXAMPLES)],
        datasets={each: _datasets(settings)[each] for each in recipe.datasets},
        weights=planned.weights,
        start_from=planned.start_from,
        steps=settings.training.steps,
        batch=settings.training.batch,
        seed=settings.training.seed,
        flow=settings.flow.model,
    )
    resolve_name(f"uvos.training.recipes.{name}:train")(setup, *recipe.sections)


def _plan_examples(settings: Settings, contents: Contents, plan: Plan) -> str:
    """The folder of their shards."""
    names = ["davis2016", *_given(settings, "duts", "voc", "coco")]
    data = {name: _dataset(settings, name, contents) for name in names}
    plan.flownet2 = locate_weights("flownet2", settings) if settings.flow.model == "flownet2" else None
    plan.models.append(DINOV2_SMALL)
    flow = plan.flownet2 and contents.of(plan.flownet2)
    key = digest(
        contents.of_code("uvos.training.data.shards:build_shard"), data, settings.training.seed, flow
    )
    return f"{_EXAMPLES}/{key}"


def _datasets(settings: Settings) -> dict[str, Path]:
    return {name: value for name, value in settings.training if isinstance(value, Path)}


def _given(settings: Settings, *names: str) -> list[str]:
    return [name for name in names if name in _datasets(settings)]


def _dataset(settings: Settings, name: str, contents: Contents) -> str:
    """The fingerprint of all its files."""
    root = _datasets(settings).get(name)
    if not root or not root.is_dir():
        raise UserError(
            f"{root}: no such folder, but training.{name} names it" if root else f"training.{name} is not set"
        )
    files = [Path(folder, file) for folder, _, names in os.walk(root, followlinks=True) for file in names]
    return contents.of(root, sorted(files))
