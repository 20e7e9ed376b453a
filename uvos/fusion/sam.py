"""SAM 2.1 as an outliner: a crop and a rough mask in, a sharp mask out."""

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, Sam2Model
from transformers.utils import logging

from uvos.fusion.detail import Detail
from uvos.fusion.encoder import Encoding
from uvos.models import SAM2_TINY
from uvos.nn import devices
from uvos.nn.attention import attention

_PROMPT_SIDE = 1024
"""SAM reads a box against this side, whatever the size of the picture."""


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, **_: object
) -> tuple[Tensor, None]:
    return attention(query, key, value).transpose(1, 2), None


def load_sam() -> Sam2Model:
    logging.set_verbosity_error()  # It warns that the video model's memory goes unused.
    logging.disable_progress_bar()
    AttentionInterface.register("uvos", _attention)
    return Sam2Model.from_pretrained(SAM2_TINY.fetch(), attn_implementation="uvos")


class Outliner(nn.Module):
    """SAM's mask decoder, with inlets for a rough mask at all three levels.

    Given only a box, SAM picks the rider or the bicycle. The inlets start at zero, so training starts from
    SAM's own behaviour and learns how far to follow the rough mask.
    """

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.prompts, self.decoder = sam.prompt_encoder, sam.mask_decoder
        self.decoder.dynamic_multimask_via_stability = False
        self.inlets = nn.ModuleList(
            nn.Conv2d(1, width, step, step) for width, step in ((32, 1), (64, 2), (256, 4))
        )
        for parameter in self.inlets.parameters():
            nn.init.zeros_(parameter)
        self.detail = Detail()

    def forward(self, crops: Tensor, rough: Tensor, boxes: Tensor, encoding: Encoding) -> Tensor:
        """Logits (B, S, S), from rough ones (B, S/4, S/4) and (B, 4) boxes in fractions of the side.

        Objects in one window share its (1, S, S, 3) ``crops`` and their ``encoding``.
        """
        hint = (rough[:, None] / 3).tanh()
        fine, middle, coarse = (
            level + inlet(hint) for level, inlet in zip(encoding, self.inlets, strict=True)
        )
        side = coarse.shape[-1]
        centres = (torch.arange(side, device=coarse.device) + 0.5) / side
        with devices.full_precision():  # bfloat16 would move a corner by pixels.
            positions = self.prompts.shared_embedding(
                torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)
            )
            corners = self.prompts._embed_boxes(boxes[:, None] * _PROMPT_SIDE)
        masks, *_ = self.decoder(
            image_embeddings=coarse,
            image_positional_embeddings=positions.permute(2, 0, 1)
            .expand(len(coarse), -1, -1, -1)
            .to(coarse.dtype),
            sparse_prompt_embeddings=corners,
            dense_prompt_embeddings=self.prompts.no_mask_embed.weight.view(1, -1, 1, 1).to(coarse.dtype),
            multimask_output=False,
            high_resolution_features=[fine, middle],
        )
        return self.detail(crops, fine, masks[:, 0].float())[:, 0]
