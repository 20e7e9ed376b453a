"""SAM 2.1 as an outliner: a crop and a rough mask in, a sharp mask out."""

from collections.abc import Mapping

from safetensors.torch import load_file
from torch import Tensor, nn

from uvos.fusion.decoder import Decoder, Prompts
from uvos.fusion.detail import Detail
from uvos.fusion.encoder import Encoding
from uvos.models import SAM2_TINY
from uvos.nn import devices

_UNUSED = (
    *(
        "prompts.mask_embed.",
        "decoder.conv_s",
        "decoder.iou_prediction_head.",
        "decoder.pred_obj_score_head.",
    ),
    *(f"decoder.output_hypernetworks_mlps.{index}." for index in (1, 2, 3)),
)
"""The parts of SAM that one mask from a box does not pass through. Stored weights may hold them."""


def load_sam() -> dict[str, Tensor]:
    return load_file(SAM2_TINY.fetch() / "model.safetensors")


def pretrained_parts(sam: Mapping[str, Tensor]) -> tuple[Prompts, Decoder]:
    prompts, decoder = Prompts(), Decoder()
    for part, stored_as in ((prompts, "prompt_encoder"), (decoder, "mask_decoder")):
        part.load_state_dict({name: sam[f"{stored_as}.{name}"] for name in part.state_dict()})
    return prompts, decoder


def _drop_unused(_: nn.Module, stored: dict[str, Tensor], prefix: str, *__: object) -> None:
    for name in [name for name in stored if name.removeprefix(prefix).startswith(_UNUSED)]:
        del stored[name]


class Outliner(nn.Module):
    """SAM's mask decoder, with inlets for a rough mask at all three levels.

    Given only a box, SAM picks the rider or the bicycle. The inlets start at zero, so training starts from
    SAM's own behaviour and learns how far to follow the rough mask.
    """

    def __init__(self, sam: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.prompts, self.decoder = pretrained_parts(sam)
        self.inlets = nn.ModuleList(
            nn.Conv2d(1, width, step, step) for width, step in ((32, 1), (64, 2), (256, 4))
        )
        for parameter in self.inlets.parameters():
            nn.init.zeros_(parameter)
        self.detail = Detail()
        self.register_load_state_dict_pre_hook(_drop_unused)

    def forward(self, crops: Tensor, rough: Tensor, boxes: Tensor, encoding: Encoding) -> Tensor:
        """Logits (B, H, W), from rough ones (B, H/4, W/4) and (B, 4) boxes in fractions of the sides.

        Objects in one window share its (1, H, W, 3) ``crops`` and their ``encoding``.
        """
        hint = (rough[:, None] / 3).tanh()
        fine, middle, coarse = (
            level + inlet(hint) for level, inlet in zip(encoding, self.inlets, strict=True)
        )
        with devices.full_precision():  # bfloat16 would move a corner by pixels.
            corners, positions = self.prompts(boxes), self.prompts.positions(*coarse.shape[2:])
        coarse = coarse + self.prompts.no_mask_embed.weight[..., None, None].to(coarse.dtype)
        masks = self.decoder(Encoding(fine, middle, coarse), positions.to(coarse.dtype), corners)
        return self.detail(crops, fine, masks.float())[:, 0]
