"""Every setting, validated strictly. ``config.yaml`` is generated from these classes by ``make config``."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from uvos.cues.settings import EdgeSettings, FeatureSettings, FlowSettings
from uvos.errors import UserError
from uvos.io.datasets import Protocol
from uvos.io.footage import FrameSettings
from uvos.methods import Methods
from uvos.outputs.settings import OutputSettings
from uvos.overrides import merge
from uvos.stage import Section
from uvos.tracking.settings import ObjectSettings


def _text(value: object) -> object:
    if not isinstance(value, str | Path):
        raise ValueError(f"should be a name, not {value!r}")
    return str(value)


Name = Annotated[str, BeforeValidator(_text)]
Place = Annotated[Path, BeforeValidator(lambda value: Path(str(_text(value))).expanduser().absolute())]


class WeightSettings(Section):
    """A path or URL for each network; null takes the weights that ship with uvos."""

    embeddings: Name | None = None
    """Instance embeddings and objectness."""
    bnn: Name | None = None
    """The bilateral network."""
    tmnet: Name | None = None
    """TMNet's affinity network."""
    fusion: Name | None = None
    """The network that picks what moves."""
    affinity: Name | None = None
    """The network that says whether two of its masks are one object."""
    outlines: Name | None = None
    """The network that sharpens fusion's outlines."""
    lines: Name | None = None
    """The network that adds ropes, poles and other thin parts to them."""
    riders: Name | None = None
    """The layer that tells a rider from the mount."""
    verdict: Name | None = None
    """The layer that gives each of fusion's tracks its confidence."""
    kinds: Name | None = None
    """The layer that tells people, vehicles and animals apart."""
    rcf: Name | None = None
    """The compact edge network."""
    rcf_vgg16: Name | None = None
    """The official RCF checkpoint, which is not shipped. For edges.model: vgg16."""
    flownet2: Name | None = None
    """The official FlowNet2 checkpoint, which is not shipped. For flow.model: flownet2."""


class ActivitySettings(Section):
    """fusion skips the idle parts of footage that is longer than 200 frames and no dataset."""

    skip: bool = True
    """false runs the networks on every frame."""
    margin: float = Field(default=1, ge=0, le=3600)
    """Seconds that are kept before and after each stretch of activity."""


class CacheSettings(Section):
    """What the stages keep under results/cache."""

    keep: bool = True
    """false deletes a clip's caches as soon as its masks are written."""
    limit_gb: float | None = Field(default=20, gt=0)
    """Past this, the large caches of finished work are dropped, oldest first. null sets no limit."""
    chunk: int = Field(default=300, ge=2)
    """The most frames in one job. Longer clips are split; the masks are the same."""


class ClusterSettings(Section):
    """What jobs ask of SLURM, with --profile workflow/profiles/slurm. null leaves it to the cluster."""

    account: Name | None = None
    """The account to charge."""
    partition: str | None = None
    """Where jobs go."""
    gpu_partition: str | None = None
    """Where jobs that run a network go, if elsewhere."""
    gres: str | None = None
    """How to ask for a GPU, such as gpu:1 or gpu:a100:1. null asks with --gpus=1."""
    threads: int = Field(default=4, ge=1)
    """Cores for each job."""


Network = Literal[
    "embeddings",
    "bnn",
    "rcf",
    "tmnet",
    "fusion",
    "affinity",
    "outlines",
    "lines",
    "riders",
    "kinds",
    "verdict",
]


class TrainingSettings(Section):
    """For `snakemake train`. Each dataset is a folder in its official layout."""

    networks: tuple[Network, ...] = get_args(Network)
    """Which to train."""
    davis2016: Place | None = None
    """Needed by all but rcf, riders and kinds."""
    duts: Place | None = None
    """DUTS-TR. Like voc and coco, it is optional, and the shipped weights saw it."""
    voc: Place | None = None
    """PASCAL VOC, with instance masks. Without it or coco, riders and kinds are left out."""
    coco: Place | None = None
    """COCO, with instance masks."""
    bsds500: Place | None = None
    """Needed by rcf."""
    steps: int | None = Field(default=None, ge=1)
    """null takes each recipe's own number."""
    batch: int | None = Field(default=None, ge=1)
    """Likewise, for tmnet, fusion, outlines and lines."""
    seed: int = Field(default=0, ge=0)
    """For the examples, the first weights and the batches."""
    fine_tune: bool = False
    """Start from the weights in use, rather than at random."""


class General(Section):
    input: Place | tuple[Place, ...] | None = None
    """A video, a folder of frames or of clips, or a list of those; or a DAVIS, FBMS, CDnet or MOT root.
    null runs the demo."""
    results: Annotated[Place, AfterValidator(Path.resolve)] = Field(
        default=Path("results"), validate_default=True
    )
    """Where everything is written."""
    methods: tuple[Name, ...] = ()
    """Any of fusion, bnn, tmnet and the variants. Empty: the variants, or else fusion; the demo runs all."""
    quality: Literal["fast", "balanced", "best"] = "balanced"
    """fusion's trade of speed against outlines."""
    split: Name = "val"
    """Which part of a dataset to run."""
    sequences: tuple[Name, ...] = ()
    """The clips to run, by name; none means all."""
    truth: Place | None = None
    """Your own labels, as <sequence>/<frame>.png or MOTChallenge's <sequence>.txt. Datasets bring theirs."""
    protocol: Protocol | None = None
    """How to score; null follows the dataset."""
    stability: bool = True
    """Whether protocol davis2016 measures T, temporal stability, which takes most of its time."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """auto, cpu, cuda, cuda:N or mps. auto spreads jobs over the GPUs, if there are any."""
    download: tuple[Name, ...] = ("davis2016",)
    """What `snakemake download` fetches: any of davis2016, davis2017, davis2017-test-dev and fbms."""
    variants: dict[Name, dict[str, Any]] = {}  # noqa: RUF012
    """Methods with settings of their own, each with its own masks and scores, sharing what caches they can:
    {causal: {method: bnn, bnn.cut.causal: true}}"""
    frames: FrameSettings = FrameSettings()
    activity: ActivitySettings = ActivitySettings()
    objects: ObjectSettings = ObjectSettings()
    outputs: OutputSettings = OutputSettings()
    cache: CacheSettings = CacheSettings()
    cluster: ClusterSettings = ClusterSettings()
    training: TrainingSettings = TrainingSettings()
    weights: WeightSettings = WeightSettings()
    flow: FlowSettings = FlowSettings()
    features: FeatureSettings = FeatureSettings()
    edges: EdgeSettings = EdgeSettings()


class Settings(Methods, General):
    def chosen(self) -> dict[str, tuple[str, Settings]]:
        """By the name of its folder of masks, each method that this run is for, with its settings."""
        known = {method: (method, self) for method in Methods.model_fields}
        known |= {name: self._variant(name) for name in self.variants}
        names = self.methods or self.variants or (["fusion"] if self.input else Methods.model_fields)
        if unknown := [name for name in names if name not in known]:
            raise UserError(f"methods: no {', '.join(unknown)}; choose from {', '.join(known)}")
        return {name: known[name] for name in names}

    def under(self, protocol: Protocol) -> Settings:
        """With what is left to the protocol filled in."""
        if self.objects.proposals is not None:
            return self
        objects = self.objects.model_copy(update={"proposals": protocol == "davis2017"})
        return self.model_copy(update={"objects": objects})

    def _variant(self, name: str) -> tuple[str, Settings]:
        where = f"variants.{name}"
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.=+-]{0,79}", name):
            raise UserError(f"{where}: a variant's name is made of letters, digits and _ . = + -")
        changes = dict(self.variants[name])
        method = changes.pop("method", None)
        if method not in tuple(Methods.model_fields):
            raise UserError(f"{where}.method: must be one of {', '.join(Methods.model_fields)}, not {method}")
        allowed = ["quality", "stability", "weights", "flow", "features", "edges", method]
        if fixed := [key for key in changes if key not in allowed]:
            raise UserError(f"{where}.{fixed[0]}: a variant can set only {', '.join(allowed)}")
        try:
            return method, parse(self.model_dump(exclude={"variants"}), changes)
        except UserError as error:
            raise UserError(f"{where}.{error}") from error


def parse(*layers: Mapping[str, Any]) -> Settings:
    """Later layers override earlier ones. A key may be a dotted path, and a value may be text."""
    try:
        return Settings.model_validate(merge(*layers))
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0])) from error


def _explain(error: ErrorDetails) -> str:
    keys = [str(key) for key in error["loc"] if isinstance(key, str) and "[" not in key]
    where = ".".join(keys)
    if error["type"] == "extra_forbidden":
        section: Any = Settings
        for key in keys[:-1]:
            annotation = section.model_fields[key].annotation
            section = (get_args(annotation) or [annotation])[0]
        close = difflib.get_close_matches(keys[-1], section.model_fields, 1)
        guess = f" Did you mean {close[0]}?" if close else ""
        return f"{where}: no such setting.{guess} Allowed here: {', '.join(section.model_fields)}"
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}"
    if error["type"] in ("model_type", "dict_type"):
        return f"{where}: should be a section, such as {{key: value}}, not {error['input']!r}"
    return f"{where}: {error['msg'].removeprefix('Input ')}, not {error['input']!r}"
