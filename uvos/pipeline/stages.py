"""From settings to the graph of stages, each with the fingerprint that keys its cache."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from uvos import weights
from uvos.cues import checkpoints
from uvos.cues.stages import build_cues
from uvos.errors import UserError
from uvos.io.footage import frames_stage
from uvos.methods import last_stage
from uvos.pipeline.content import Contents, digest
from uvos.pipeline.plan import PlannedStage
from uvos.settings import Settings, WeightSettings
from uvos.stage import Stage

_UNRESOLVED = {name: Path(name) for name in WeightSettings.model_fields}


def build(method: str, settings: Settings) -> Stage:
    """The method's last stage. Only the weights that it uses are looked for."""
    used = {path for stage in _walk(_graph(method, settings, _UNRESOLVED)) for path in stage.weights.values()}
    found = {name: locate_weights(name, settings) for name, path in _UNRESOLVED.items() if path in used}
    return _graph(method, settings, _UNRESOLVED | found)


def needs_by_name(settings: Settings) -> dict[str, set[str]]:
    """For each stage of the chosen methods, the stages that it reads. No weights are looked for."""
    found = defaultdict[str, set[str]](set)
    for method, own in settings.chosen().values():
        for stage in _walk(_graph(method, own, _UNRESOLVED)):
            found[stage.name] |= {need.name for need in stage.needs}
    return found


def add(stage: Stage, planned: dict[str, PlannedStage], contents: Contents) -> PlannedStage:
    """Enter ``stage`` in ``planned``, after all that it needs."""
    needs = [add(need, planned, contents).key for need in stage.needs]
    section = type(stage.settings)
    # Validated once more, so that a default of 0 and a setting of 0.0 have one key.
    values = section.model_validate(stage.settings.model_dump()).model_dump(mode="json")
    key = digest(
        stage.run,
        contents.of_code(stage.run.partition(":")[0], "uvos.io.cache:FORMAT"),
        values,
        needs,
        [stage.overlap, stage.carry, stage.whole_clip, stage.originals],
        {name: contents.of(path) for name, path in stage.weights.items()},
        [[model.name, model.revision] for model in stage.models],
    )
    if key not in planned:
        planned[key] = PlannedStage.model_validate(
            vars(stage)
            | {
                "key": key,
                "needs": needs,
                "settings": values,
                "section": f"{section.__module__}:{section.__name__}",
            }
        )
    return planned[key]


def mismatches(last: Stage, settings: Settings) -> list[str]:
    """A line for each cue that differs from the one that some weights were trained on."""
    lines = []
    used = {name: path for stage in _walk(last) for name, path in stage.weights.items()}
    for name, path in used.items():
        trained_on = {} if name in checkpoints.OFFICIAL else weights.record(path).get("cues", {})
        for cue, then in trained_on.items():
            now = settings.model_dump().get(cue, {})
            lines += [
                f"{path.name} was trained with {cue}.{key}={value}, but this run has {cue}.{key}={now[key]}"
                for key, value in (then if isinstance(then, dict) else {"model": then}).items()
                if now.get(key, value) != value
            ]
    return lines


def locate_weights(name: str, settings: Settings) -> Path:
    source: str | None = getattr(settings.weights, name)
    if source is None and name not in checkpoints.OFFICIAL:
        return weights.shipped(name)
    if source and not source.startswith(("http://", "https://")):
        source = str(Path(source).expanduser().absolute())
        if name not in checkpoints.OFFICIAL and not Path(source).is_file():
            raise UserError(f"{source}: no such file, but weights.{name} names it")
    return checkpoints.locate(name, source, settings.results / "cache/downloads").absolute()


def _graph(method: str, settings: Settings, paths: Mapping[str, Path]) -> Stage:
    cues = build_cues(frames_stage(settings.frames), settings.flow, settings.features, settings.edges, paths)
    return last_stage(cues, getattr(settings, method), paths, settings.quality, settings.objects)


def _walk(stage: Stage) -> Iterator[Stage]:
    yield stage
    for need in filter(None, [*stage.needs, stage.activity]):
        yield from _walk(need)
