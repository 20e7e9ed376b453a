"""Making the shards that ``examples`` reads."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from uvos.cues.features import Backbone
from uvos.cues.fields import pack_flow
from uvos.cues.settings import FeatureSettings
from uvos.io.atomic import atomic
from uvos.io.frames import pack_image
from uvos.training.data.datasets.davis import train_sequences
from uvos.training.data.datasets.stills import find_stills
from uvos.training.data.footage import examples as footage
from uvos.training.data.footage.recording import Backdrops
from uvos.training.data.generator import ExampleGenerator, FlowModel, RawExample, flow_model
from uvos.training.data.shard_names import SHARDS
from uvos.training.data.sprites import Stock

_CLIPS = 220
"""Generated for each shard of footage, at most; and never more than there are photographs."""


def _examples(datasets: Mapping[str, Path], shard: str, model: FlowModel, seed: int) -> Iterator[RawExample]:
    kind, _, number = shard.partition("-")
    share = slice(int(number), None, SHARDS[kind])
    random = np.random.default_rng([seed, *shard.encode()])
    generator = ExampleGenerator(Stock.for_training(datasets, random), model, random)
    stills, sequences = find_stills(datasets), list(train_sequences(datasets["davis2016"]).items())[share]
    if kind == "photographs":
        return map(generator.from_still, stills[share])
    if kind == "davis":
        return chain.from_iterable(generator.from_davis(*sequence) for sequence in sequences)
    backdrops, clips = Backdrops.find(datasets), range(min(_CLIPS, len(stills)))
    if kind == "processions":
        return (footage.generated(generator, backdrops, index, "procession") for index in clips)
    return chain(
        *(footage.degraded(generator, *sequence) for sequence in sequences),
        (footage.generated(generator, backdrops, index) for index in clips),
    )


def build_shard(
    datasets: Mapping[str, Path], shard: str, output: Path, seed: int = 0, flownet2: Path | None = None
) -> None:
    """Write the shard of that name. ``datasets`` has ``davis2016`` and any of ``duts``, ``voc``, ``coco``.

    Flow is DIS, unless a ``flownet2`` checkpoint is given.
    """
    backbone = Backbone(FeatureSettings())
    examples = _examples(datasets, shard, flow_model(flownet2), seed)
    with atomic(output) as unfinished, h5py.File(unfinished, "w", locking=False) as file:
        for index, example in enumerate(tqdm(examples, output.stem, unit="example", mininterval=5)):
            group = file.create_group(f"{index:06d}")
            group.attrs.update(source=example.source, name=example.name, held_back=example.held_back)
            group.attrs.update(filmed=example.filmed, crowded=example.crowded)
            group["image"] = pack_image(example.image)
            group["features"] = backbone([example.image])[0]
            group["movers"] = example.motion.movers
            flows = np.stack([pack_flow(flow) for flow in example.motion.before + example.motion.after])
            for name, value in (
                ("instances", example.instances),
                ("flows", flows),
                ("change", example.change),
            ):
                if value is not None:
                    group.create_dataset(
                        name, data=value, chunks=value.shape, compression="lzf", shuffle=True
                    )
