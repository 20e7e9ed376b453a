"""Recipe for ``outlines.safetensors``: SAM's mask decoder, tuned to finish rough masks."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from uvos import devices, weights
from uvos.cues.fields import pull
from uvos.fusion.crops import ABSENT, REACH, Box, prompt, square
from uvos.fusion.encoder import Encoder
from uvos.fusion.evidence import LOGIT_STEP, quantised, spread
from uvos.fusion.network import MotionNetwork
from uvos.fusion.sam import Outliner, load_sam
from uvos.io.frames import resize, resize_labels
from uvos.models import SAM2_TINY
from uvos.training import scenes
from uvos.training.examples import Example, read_examples, sampling_odds
from uvos.training.fusion import inputs_of
from uvos.training.held_back import held_back_scores
from uvos.training.loop import RESEARCH_ONLY, Run, fit
from uvos.training.losses import mask_loss

STEPS = 3000
BATCH = 4
SIDE = 448


class Views(NamedTuple):
    """Crops of side S, each around one object. Tensors pass between processes without a copy."""

    crops: Tensor
    hints: Tensor
    boxes: Tensor
    truth: Tensor
    """(B, S, S) coverage, out of 255"""


def _judged(examples: Sequence[Example], network: MotionNetwork) -> list[np.ndarray]:
    """Each example's logits of moving and of objectness, as the ``motion`` stage stores them."""

    def judge(some: list[Example]) -> np.ndarray:
        with devices.inference():
            outputs = network([inputs_of(example) for example in some])
        logits = torch.stack([outputs.moving, outputs.objectness], 1).clamp(ABSENT, -ABSENT)
        return quantised(devices.array(logits), LOGIT_STEP)

    return [logits for _, logits in devices.batched(judge, tqdm(examples, "judging", mininterval=5))]


def _rough(logits: np.ndarray, truth: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """An object's share of the logits. What the network wrongly joins to it stays, as it would in use."""
    owners = resize_labels(np.where(truth, 1, 2 * rivals).astype(np.uint8), logits.shape)
    _, blobs = cv2.connectedComponents(((logits > 0) & (owners != 2)).view(np.uint8))
    joined = np.isin(blobs, blobs[owners == 1]) & (blobs > 0)
    # What it misses altogether still gets a track, from other frames.
    owners = np.where(joined if joined.any() else owners == 1, 1, 2 * ((owners == 2) & (logits > 0)))
    claimed = resize_labels(spread(owners[::2, ::2].astype(np.uint8), REACH), logits.shape) == 1
    return np.where(claimed, logits, np.float32(ABSENT))


def _spoilt(rough: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The motion network has seen these examples; on new footage its outlines wander and it drops parts."""

    def noise(cells: int, channels: int = 1) -> np.ndarray:
        coarse = random.standard_normal((cells, cells, channels), np.float32)
        return cv2.resize(coarse, rough.shape, interpolation=cv2.INTER_CUBIC)

    severity = random.random()
    blurred = cv2.GaussianBlur(rough, (0, 0), 0.2 + 1.5 * severity)
    moved = pull(blurred, noise(10, 2) * 1.5 * severity)
    return moved * (1 - 0.4 * severity) + severity * (1.5 * noise(5) + noise(12)) * (moved > ABSENT + 1)


def _choose_object(
    example: Example, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, bool] | None:
    """Its mask, the mask of all objects like it, and whether it moves. A rider may come with the mount."""
    instances, movers = example.instances(), example.movers()
    visible = np.flatnonzero(np.bincount(instances[::2, ::2].ravel())[1:] > 50) + 1
    if not len(visible):
        return None
    label = random.choice(moving if len(moving := visible[movers[visible] > 0]) else visible)
    if not movers[label]:
        return instances == label, instances > 0, False
    groups = movers.take(instances)
    return groups == movers[label] if random.random() < 0.4 else instances == label, groups > 0, True


def _with_lines(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> scenes.Photo:
    """Now and then with thin parts that the rough mask lacks, or with wires that only pass by."""
    scene = scenes.Scene(image, [scenes.Layer(image, truth.astype(np.float32), pasted=False)])
    if random.random() < 0.08:
        scenes.string_wires(scene, random)
    if random.random() < 0.15:
        scenes.tether(scene, random)
    return scene.image(), scene.labels()


def _view(example: Example, logits: np.ndarray, random: np.random.Generator) -> list[np.ndarray] | None:
    if not (chosen := _choose_object(example, random)):
        return None
    truth, rivals, moves = chosen
    rough = resize(_rough(logits[0 if moves else 1] * np.float32(LOGIT_STEP), truth, rivals), truth.shape)
    box = Box.around(truth if random.random() < 0.3 or rough.max() <= 0 else rough > 0)
    # Sometimes the window is far too large, as it is when objects share it.
    slack = (
        random.uniform(-0.03, 0.7 if random.random() < 0.25 else 0.08, 4) * max(box.shape) * (-1, -1, 1, 1)
    )
    window = Box(*(box + slack).astype(int).tolist()).with_margin(truth.shape)
    image, truth = _with_lines(example.image(), truth, random)
    mirror = np.s_[:, :: random.choice([-1, 1])]
    crop, rough, cover = (each[window.slices][mirror] for each in (image, rough, truth * np.uint8(255)))
    crop = cv2.convertScaleAbs(square(crop, SIDE), alpha=random.uniform(0.75, 1.15))
    return [crop, *prompt(_spoilt(square(rough, SIDE // 4), random), SIDE), square(cover, SIDE)]


def _stacked(views: Sequence[Sequence[np.ndarray]]) -> Views:
    return Views(*(torch.from_numpy(np.stack(parts)) for parts in zip(*views, strict=True)))


def _outline_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Errors count more where object and background mix: along outlines, and on thin parts."""
    nearby = F.avg_pool2d(F.avg_pool2d(truth[:, None], 4), 5, 1, 2, count_include_pad=False)
    weight = (F.interpolate(nearby, scale_factor=4.0)[:, 0] - truth).abs()
    errors = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none")
    return mask_loss(logits, truth) + 0.4 * errors.sum((1, 2)) / (weight.sum((1, 2)) + 500)


def train(run: Run) -> None:
    examples = read_examples(run.examples)
    roughs = _judged(examples, weights.load(MotionNetwork(), run.weights["fusion"]))
    odds = sampling_odds([example.sequence for example in examples], 0.4)
    # COCO's polygons are coarser than SAM's own outlines, so they stay out.
    odds *= [example.source != "coco" and not example.held_back for example in examples]
    odds /= odds.sum()
    sam, size = load_sam(), run.batch or BATCH
    encoder, outliner = Encoder(sam), run.network(lambda: Outliner(sam))

    def draw(random: np.random.Generator) -> Views:
        views: list[list[np.ndarray]] = []
        while len(views) < size:
            row = random.choice(len(examples), p=odds)
            views += filter(None, [_view(examples[row], roughs[row], random)])
        return _stacked(views)

    def outlined(views: Views) -> Tensor:
        with torch.no_grad():
            encoding = encoder(views.crops.numpy())
        return outliner(*(part.to(devices.device()) for part in views[:3]), encoding)

    def loss_of(views: Views) -> Tensor:
        return _outline_loss(outlined(views), views.truth.to(devices.device()) / 255).mean()

    groups = [
        {"params": outliner.decoder.parameters(), "lr": 2e-5 if run.start_from else 6e-5},
        {"params": [*outliner.inlets.parameters(), *outliner.detail.parameters()], "lr": 2e-3},
    ]
    outliner.prompts.requires_grad_(False)
    steps = fit(
        run, outliner, loss_of, draw=draw, steps=STEPS, optimiser=torch.optim.AdamW(groups, fused=True)
    )

    def finished(row: int) -> np.ndarray:
        """Everything that moves, outlined in one window."""
        image = examples[row].image()
        rough = resize(roughs[row][0] * np.float32(LOGIT_STEP), image.shape)
        window = Box.around(rough > 0).with_margin(image.shape).slices
        view, crop = rough[window], square(image[window], SIDE)
        with devices.inference():
            logits = outlined(_stacked([[crop, *prompt(view, SIDE), crop]]))
        view[:] = resize(devices.array(logits[0]), view.shape)
        return rough > 0

    held_back = [row for row, example in enumerate(examples) if example.held_back and example.filmed]
    run.save(
        outliner,
        data=sorted({example.source for example in examples} - {"coco"}),
        recipe=f"uvos.training.outlines: {steps} steps of {size} from {np.count_nonzero(odds)} examples",
        score=held_back_scores([examples[row] for row in held_back], map(finished, held_back)),
        licence=f"{RESEARCH_ONLY} Derived from {SAM2_TINY.name} (Meta, Apache-2.0).",
        cues={"flow": run.flow},
    )
