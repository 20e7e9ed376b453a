"""Planning and running the jobs that retrain the shipped networks."""

import os
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from uvos.errors import UserError
from uvos.models import DINOV2_SMALL, RESNET_50, SAM2_TINY
from uvos.pipeline.content import Contents, digest
from uvos.pipeline.plan import Lesson, Plan, model_file
from uvos.pipeline.steps import locate_weights
from uvos.settings import Settings, parse
from uvos.stage import Section

_PHOTOGRAPHS = ("duts", "voc", "coco")


def plan_training(settings: Settings) -> Plan:
    """A network that builds on another takes the one trained in the same run, if there is one."""
    training, contents = settings.training, Contents(settings.results / "cache/contents.json")
    plan = Plan(settings=settings.model_dump())
    for name, (bases, _) in _recipes(settings).items():
        if name not in training.networks:
            continue
        weights = {
            base: settings.results / plan.lessons[base].output
            if base in plan.lessons
            else locate_weights(base, settings)
            for base in bases
        }
        start_from = locate_weights(name, settings) if training.fine_tune else None
        shards: list[str] = []
        if name == "rcf":
            data = _dataset(settings, "bsds500", contents)
        elif name == "riders":
            classed = [each for each in ("voc", "coco") if each in _datasets(settings)]
            if not classed and len(training.networks) > 1:  # Both are optional for the others.
                continue
            data = digest(*(_dataset(settings, each, contents) for each in classed or ["voc"]))
        else:
            plan.examples = plan.examples or _plan_examples(settings, contents, plan)
            data, shards = plan.examples[0], plan.examples
        key = digest(
            contents.of_code(f"uvos.training.{name}"),
            [data, training.steps, training.seed, start_from and contents.of(start_from)],
            [
                plan.lessons[base].output if base in plan.lessons else contents.of(weights[base])
                for base in bases
            ],
            training.batch if name in ("tmnet", "fusion", "outlines") else None,
            [section.model_dump(mode="json") for section in _recipes(settings)[name][1]],
        )
        models = [SAM2_TINY] * (name == "outlines") + [DINOV2_SMALL] * (name == "riders")
        models += [RESNET_50] * (name == "tmnet" and settings.tmnet.network.backbone == "resnet")
        plan.models += models
        plan.lessons[name] = Lesson(
            output=f"trained/{name}-{key}/{name}.safetensors",
            inputs=[
                *shards,
                *map(model_file, models),
                *(plan.lessons[base].output for base in bases if base in plan.lessons),
            ],
            weights=weights,
            start_from=start_from,
        )
    contents.save()
    return plan


def build_examples(plan: Plan, output: Path) -> None:
    from uvos.training.shards import build_shard

    settings = parse(plan.settings)
    build_shard(_datasets(settings), int(output.stem), output, settings.training.seed, plan.flownet2)


def train(plan: Plan, output: Path) -> None:
    from uvos.training.loop import Run

    name, settings = output.stem, parse(plan.settings)
    lesson = plan.lessons[name]
    run = Run(
        output=output,
        folder=output.parent,
        examples=list(map(Path, plan.examples)),
        datasets=_datasets(settings),
        weights=lesson.weights,
        start_from=lesson.start_from,
        steps=settings.training.steps,
        batch=settings.training.batch,
        seed=settings.training.seed,
        flow=settings.flow.model,
    )
    resolve_name(f"uvos.training.{name}:train")(run, *_recipes(settings)[name][1])


def _recipes(settings: Settings) -> Mapping[str, tuple[list[str], list[Section]]]:
    """Each recipe, after those that it builds on: their names, and the settings that it takes."""
    edges = "rcf" if settings.edges.model == "compact" else "rcf_vgg16"
    return {
        "embeddings": ([], []),
        "bnn": (["embeddings"], []),
        "rcf": ([], []),
        "tmnet": ([edges], [settings.tmnet.network, settings.edges]),
        "fusion": ([], []),
        "outlines": (["fusion"], []),
        "riders": ([], []),
    }


def _plan_examples(settings: Settings, contents: Contents, plan: Plan) -> list[str]:
    from uvos.training.shards import SHARDS

    names = ["davis2016", *(name for name in _PHOTOGRAPHS if name in _datasets(settings))]
    data = {name: _dataset(settings, name, contents) for name in names}
    plan.flownet2 = locate_weights("flownet2", settings) if settings.flow.model == "flownet2" else None
    plan.models.append(DINOV2_SMALL)
    flow = plan.flownet2 and contents.of(plan.flownet2)
    key = digest(contents.of_code("uvos.training.shards:build_shard"), data, settings.training.seed, flow)
    return [f"cache/examples/{key}/{shard}.h5" for shard in range(SHARDS)]


def _datasets(settings: Settings) -> dict[str, Path]:
    return {name: value for name, value in settings.training if isinstance(value, Path)}


def _dataset(settings: Settings, name: str, contents: Contents) -> str:
    """The fingerprint of all its files."""
    root = _datasets(settings).get(name)
    if not root or not root.is_dir():
        raise UserError(
            f"{root}: no such folder, but training.{name} names it" if root else f"training.{name} is not set"
        )
    files = [Path(folder, file) for folder, _, names in os.walk(root, followlinks=True) for file in names]
    return contents.of(root, sorted(files))
