"""Recipe for ``outlines.safetensors``: SAM's mask decoder, tuned to finish rough masks."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from uvos import devices, weights
from uvos.cues.fields import pull
from uvos.fusion.crops import ABSENT, Box, prompt, square
from uvos.fusion.encoder import Encoder, Encoding
from uvos.fusion.evidence import spread
from uvos.fusion.network import MotionNetwork, prepare
from uvos.fusion.outlines import REACH
from uvos.fusion.sam import Outliner, load_sam
from uvos.io.frames import resize, resize_labels
from uvos.models import SAM2_TINY
from uvos.scoring.measures import jaccard
from uvos.training.examples import Example, read_examples, sampling_odds
from uvos.training.loop import RESEARCH_ONLY, Run, fit
from uvos.training.losses import mask_loss

STEPS = 2500
BATCH = 4
SIDE = 448
CROPS = 2400


@dataclass(frozen=True)
class View:
    """One object of an example, as SAM's frozen encoder sees it."""

    labels: list[int]
    """The instances that make up the object."""
    window: Box
    encoding: Encoding


@dataclass(frozen=True)
class Sample:
    encoding: Encoding
    rough: np.ndarray
    """(S/4, S/4) logits"""
    truth: np.ndarray
    """(S/2, S/2) coverage"""


def choose(examples: list[Example], random: np.random.Generator) -> list[Example]:
    """COCO's polygons are coarser than SAM's own outlines, so they stay out."""
    usable = [example for example in examples if example.source != "coco" and not example.held_back]
    odds = sampling_odds([example.sequence for example in usable])
    return [
        usable[index] for index in random.choice(len(usable), min(CROPS, len(usable)), replace=False, p=odds)
    ]


def view(example: Example, encoder: Encoder, random: np.random.Generator) -> View | None:
    instances, movers = example.instances(), next(example.motions()).movers
    visible = np.flatnonzero(np.bincount(instances.ravel())[1:] > 200) + 1
    if not len(visible):
        return None
    label = random.choice(moving if len(moving := visible[movers[visible] > 0]) else visible)
    labels = np.flatnonzero(movers == movers[label]).tolist() if movers[label] else [int(label)]
    box = Box.around(np.isin(instances, labels))
    # Sometimes the window is far too large, as it is when objects share it.
    slack = random.uniform(-0.08, 0.6 if random.random() < 0.25 else 0.1, 4) * max(box.shape) * (-1, -1, 1, 1)
    window = Box(*(box + slack).astype(int).tolist()).with_margin(instances.shape)
    with devices.inference():
        encoding = encoder(square(example.image()[window.slices], SIDE)[None])
    return View(labels, window, Encoding(*(level.cpu() for level in encoding)))


def sample(example: Example, seen: View, network: MotionNetwork) -> Sample:
    image, instances, motion = example.image(), example.instances(), next(example.motions())
    with devices.inference():
        outputs = network([prepare(image, example.features(), motion.before, motion.after)])
    moves = motion.movers[seen.labels[0]] > 0
    logits = devices.array((outputs.moving if moves else outputs.objectness)[0]).clip(ABSENT, -ABSENT)
    truth = np.isin(instances, seen.labels)
    rivals = (motion.movers[instances] if moves else instances) > 0
    owners = resize_labels(np.where(truth, 1, 2 * rivals).astype(np.uint8), logits.shape)
    # Whatever the network wrongly joins to the object stays in the rough mask, as it would in use.
    _, blobs = cv2.connectedComponents(((logits > 0) & (owners != 2)).view(np.uint8))
    owners[np.isin(blobs, blobs[owners == 1]) & (blobs > 0)] = 1
    claimed = resize_labels(spread(owners[::2, ::2], REACH), logits.shape) == 1
    rough = resize(np.where(claimed, logits, np.float32(ABSENT)), image.shape)
    return Sample(
        seen.encoding,
        square(rough[seen.window.slices], SIDE // 4),
        square(truth[seen.window.slices].astype(np.float32), SIDE // 2).astype(np.float16),
    )


def _spoilt(rough: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The motion network has seen these examples; on new footage its outlines wander and it drops parts."""

    def noise(cells: int, channels: int = 1) -> np.ndarray:
        return cv2.resize(
            random.standard_normal((cells, cells, channels), np.float32),
            rough.shape,
            interpolation=cv2.INTER_CUBIC,
        )

    severity = random.random()
    moved = pull(cv2.GaussianBlur(rough, (0, 0), 0.3 + 1.5 * severity), noise(10, 2) * 1.5 * severity)
    return moved * (1 - 0.4 * severity) + severity * (1.5 * noise(5) + noise(12)) * (moved > ABSENT + 1)


def predict(outliner: Outliner, batch: list[Sample], roughs: list[np.ndarray]) -> Tensor:
    hints, boxes = (
        devices.tensor(np.stack(parts))
        for parts in zip(*(prompt(each, SIDE) for each in roughs), strict=True)
    )
    levels = zip(*(each.encoding for each in batch), strict=True)
    logits = outliner(Encoding(*(torch.cat(level).to(devices.device()) for level in levels)), hints, boxes)
    return F.interpolate(logits[:, None], scale_factor=2.0, mode="bilinear")[:, 0]


def _jaccard(outliner: Outliner, samples: list[Sample]) -> float:
    with devices.inference():
        pairs = [
            (devices.array(predict(outliner, [each], [each.rough])[0]) > 0, each.truth > 0.5)
            for each in samples
        ]
    return round(100 * float(np.mean([jaccard(*pair) for pair in pairs])), 1)


def train(run: Run) -> None:
    examples, random = read_examples(run.examples), np.random.default_rng(run.seed)
    sam, network = load_sam(), weights.load(MotionNetwork(), run.weights["fusion"])
    encoder = Encoder(sam)

    def prepared(chosen: list[Example]) -> list[Sample]:
        views = (
            (example, view(example, encoder, random)) for example in tqdm(chosen, "encoding", mininterval=5)
        )
        return [sample(example, seen, network) for example, seen in views if seen]

    chosen = choose(examples, random)
    samples = prepared(chosen)
    held_back = prepared([example for example in examples if example.held_back and example.sequence])
    outliner = run.network(lambda: Outliner(sam))

    def loss_of(random: np.random.Generator) -> Tensor:
        batch = [samples[index] for index in random.integers(len(samples), size=BATCH)]
        logits = predict(outliner, batch, [_spoilt(each.rough, random) for each in batch])
        return mask_loss(logits, devices.tensor(np.stack([each.truth for each in batch])).float()).mean()

    groups = [
        {"params": outliner.decoder.parameters(), "lr": 6e-5},
        {"params": outliner.inlets.parameters(), "lr": 2e-3},
    ]
    outliner.prompts.requires_grad_(False)
    steps = fit(run, outliner, loss_of, steps=STEPS, optimiser=torch.optim.AdamW(groups, fused=True))
    run.save(
        outliner,
        data=sorted({example.source for example in chosen}),
        recipe=f"uvos.training.outlines: {steps} steps of {BATCH} from {len(samples)} crops",
        score={"J of held-back filmed crops": _jaccard(outliner, held_back)} if held_back else {},
        licence=f"{RESEARCH_ONLY} Derived from {SAM2_TINY.name} (Meta, Apache-2.0).",
        cues={"flow": run.flow},
    )
