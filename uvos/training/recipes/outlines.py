"""Recipe for ``outlines.safetensors``: SAM's mask decoder, tuned to finish rough masks."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from uvos import weights
from uvos.fusion.crops import ABSENT, Box, prompt, square
from uvos.fusion.encoder import Encoder
from uvos.fusion.evidence import LOGIT_STEP
from uvos.fusion.network import MotionNetwork
from uvos.fusion.sam import Outliner, load_sam
from uvos.io.frames import resize
from uvos.models import SAM2_TINY
from uvos.nn import devices
from uvos.nn.losses import boundary_errors, mask_loss
from uvos.nn.quantisation import quantised
from uvos.training.data.examples import Example, read_examples, sampling_probabilities
from uvos.training.data.held_back import held_back_scores
from uvos.training.data.samples.outlines import SIDE, Batch, sample, stacked
from uvos.training.loop import RESEARCH_ONLY, TrainingSetup, fit
from uvos.training.recipes.fusion import inputs_of

STEPS = 10000
BATCH = 4
_FILMED_SHARE = 0.5
"""Of the samples. DAVIS has the most exact outlines."""
_SHORT_OUTLINE = 500
"""Pixels, added to each crop's outline, so that a few pixels of one do not count as much as a long one."""


def _motion_logits(examples: Sequence[Example], network: MotionNetwork) -> list[np.ndarray]:
    """Each example's logits of moving and of objectness, as the ``motion`` stage stores them."""

    def predict(some: list[Example]) -> np.ndarray:
        with devices.inference():
            outputs = network([inputs_of(example) for example in some])
        logits = torch.stack([outputs.moving, outputs.objectness], 1).clamp(ABSENT, -ABSENT)
        return quantised(devices.array(logits), LOGIT_STEP)

    return [logits for _, logits in devices.batched(predict, tqdm(examples, "rough masks", mininterval=5))]


def _outline_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Errors count more where object and background mix: along outlines, and on thin parts."""
    nearby = F.avg_pool2d(F.avg_pool2d(truth[:, None], 4), 5, 1, 2, count_include_pad=False)
    errors, weight = boundary_errors(logits, truth, F.interpolate(nearby, scale_factor=4.0)[:, 0])
    return mask_loss(logits, truth) + 0.4 * errors.sum((1, 2)) / (weight.sum((1, 2)) + _SHORT_OUTLINE)


def train(setup: TrainingSetup) -> None:
    # COCO's polygons are coarser than SAM's own outlines, so they stay out.
    examples = [example for example in read_examples(setup.examples) if example.source != "coco"]
    roughs = _motion_logits(examples, weights.load(MotionNetwork(), setup.weights["fusion"]))
    probabilities = sampling_probabilities([example.sequence for example in examples], _FILMED_SHARE)
    probabilities *= [not example.held_back for example in examples]
    probabilities /= probabilities.sum()
    sam, size = load_sam(), setup.batch or BATCH
    encoder, outliner = Encoder(sam), setup.network(lambda: Outliner(sam))

    def draw(random: np.random.Generator) -> Batch:
        samples: list[list[np.ndarray]] = []
        while len(samples) < size:
            row = random.choice(len(examples), p=probabilities)
            samples += filter(None, [sample(examples[row], roughs[row], random)])
        return stacked(samples)

    def outlined(samples: Batch) -> Tensor:
        with torch.no_grad():
            encoding = encoder(samples.crops.numpy())
        return outliner(*(part.to(devices.device()) for part in samples[:3]), encoding)

    def loss_of(samples: Batch) -> Tensor:
        return _outline_loss(outlined(samples), samples.truth.to(devices.device()) / 255).mean()

    groups = [
        {"params": outliner.decoder.parameters(), "lr": 4e-5 if setup.start_from else 6e-5},
        {"params": [*outliner.inlets.parameters(), *outliner.detail.parameters()], "lr": 2e-3},
    ]
    outliner.prompts.requires_grad_(False)
    steps = fit(
        setup, outliner, loss_of, draw=draw, steps=STEPS, optimiser=torch.optim.AdamW(groups, fused=True)
    )

    def predicted_mask(row: int) -> np.ndarray:
        """Everything that moves, outlined in one window."""
        image = examples[row].image()
        rough = resize(roughs[row][0] * np.float32(LOGIT_STEP), image.shape)
        window = Box.around(rough > 0).with_margin(image.shape).slices
        seen, crop = rough[window], square(image[window], SIDE)
        with devices.inference():
            logits = outlined(stacked([[crop, *prompt(seen, SIDE), crop]]))
        seen[:] = resize(devices.array(logits[0]), seen.shape)
        return rough > 0

    held_back = [row for row, example in enumerate(examples) if example.held_back and example.filmed]
    setup.save(
        outliner,
        data=sorted({example.source for example in examples}),
        recipe=f"{__name__}: {steps} steps of {size} from {np.count_nonzero(probabilities)} examples",
        score=held_back_scores([examples[row] for row in held_back], map(predicted_mask, held_back)),
        licence=f"{RESEARCH_ONLY} Derived from {SAM2_TINY.name} (Meta, Apache-2.0).",
        cues={"flow": setup.flow},
    )
