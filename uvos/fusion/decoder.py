"""SAM 2.1's prompt encoder and mask decoder (Kirillov et al. 2023), for one mask from a box and points.

They are spelt out because importing ``transformers`` would cost every job seconds. The names of their
attributes are those in the hub's weights.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.fusion.encoder import Encoding
from uvos.nn.attention import attention

_WIDTH, _HEADS = 256, 8
_PROMPT_SIDE = 1024
"""SAM puts a box's corners in the middle of the pixels of such a square, whatever the picture's size."""
_MASK_TOKEN = 2
"""Its place, after those for the presence of an object and for the mask's quality."""


class FourierFeatures(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.positional_embedding = nn.Buffer(torch.empty(2, _WIDTH // 2))

    def forward(self, points: Tensor) -> Tensor:
        """(..., 2) x and y from 0 to 1, to (..., 256)."""
        angles = 2 * torch.pi * (2 * points - 1) @ self.positional_embedding
        return torch.cat([angles.sin(), angles.cos()], -1)


class Prompts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shared_embedding, self.point_embed = FourierFeatures(), nn.Embedding(4, _WIDTH)
        self.no_mask_embed, self.not_a_point_embed = nn.Embedding(1, _WIDTH), nn.Embedding(1, _WIDTH)

    def forward(self, boxes: Tensor) -> Tensor:
        """(B, 4) to (B, 3, 256): two corners, and a blank."""
        corners = self.shared_embedding(boxes.unflatten(1, (2, 2)) + 0.5 / _PROMPT_SIDE)
        blank = self.not_a_point_embed.weight.expand(len(boxes), -1, -1)
        return torch.cat([corners + self.point_embed.weight[2:], blank], 1)

    def with_points(self, boxes: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
        """Likewise, and (B, N, 2) points in the object and out of it."""
        outer, inner, *_ = self.point_embed.weight
        corners, blank = self(boxes).split([2, 1], 1)
        points = self.shared_embedding(inside) + inner, self.shared_embedding(outside) + outer
        return torch.cat([corners, *points, blank], 1)

    def positions(self, rows: int, columns: int) -> Tensor:
        """(rows * columns, 256), of the cells of a picture."""
        device = self.point_embed.weight.device
        y, x = ((torch.arange(side, device=device) + 0.5) / side for side in (rows, columns))
        return self.shared_embedding(torch.cartesian_prod(y, x).flip(1))


class Attention(nn.Module):
    def __init__(self, width: int = _WIDTH // 2) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(_WIDTH, width) for _ in range(3))
        self.o_proj = nn.Linear(width, _WIDTH)

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        parts = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        attended = attention(*(part.unflatten(2, (_HEADS, -1)).transpose(1, 2) for part in parts))
        return self.o_proj(attended.transpose(1, 2).flatten(2))


class Perceptron(nn.Module):
    def __init__(self, width: int, outputs: int, inner_layers: int) -> None:
        super().__init__()
        self.proj_in, self.proj_out = nn.Linear(_WIDTH, width), nn.Linear(width, outputs)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(inner_layers))

    def forward(self, tokens: Tensor) -> Tensor:
        for layer in (self.proj_in, *self.layers):
            tokens = layer(tokens).relu()
        return self.proj_out(tokens)


class TwoWayBlock(nn.Module):
    """The tokens attend to each other and to the picture's cells, and then the cells to them."""

    def __init__(self, is_first: bool) -> None:
        super().__init__()
        self.is_first, self.self_attn, self.mlp = is_first, Attention(_WIDTH), Perceptron(2048, _WIDTH, 0)
        self.cross_attn_token_to_image, self.cross_attn_image_to_token = Attention(), Attention()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.layer_norm3, self.layer_norm4 = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)

    def forward(
        self, tokens: Tensor, cells: Tensor, prompts: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.is_first:
            tokens = self.self_attn(tokens, tokens, tokens)
        else:
            tokens = tokens + self.self_attn(tokens + prompts, tokens + prompts, tokens)
        tokens, placed = self.layer_norm1(tokens), cells + positions
        tokens = self.layer_norm2(tokens + self.cross_attn_token_to_image(tokens + prompts, placed, cells))
        tokens = self.layer_norm3(tokens + self.mlp(tokens))
        return tokens, self.layer_norm4(
            cells + self.cross_attn_image_to_token(placed, tokens + prompts, tokens)
        )


class TwoWayTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([TwoWayBlock(is_first=True), TwoWayBlock(is_first=False)])
        self.final_attn_token_to_image, self.layer_norm_final_attn = Attention(), nn.LayerNorm(_WIDTH)

    def forward(self, prompts: Tensor, cells: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        tokens = prompts
        for layer in self.layers:
            tokens, cells = layer(tokens, cells, prompts, positions)
        tokens = tokens + self.final_attn_token_to_image(tokens + prompts, cells + positions, cells)
        return self.layer_norm_final_attn(tokens), cells


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.obj_score_token, self.iou_token = nn.Embedding(1, _WIDTH), nn.Embedding(1, _WIDTH)
        self.mask_tokens, self.transformer = nn.Embedding(4, _WIDTH), TwoWayTransformer()
        self.upscale_conv1, self.upscale_conv2 = (
            nn.ConvTranspose2d(_WIDTH, 64, 2, 2),
            nn.ConvTranspose2d(64, 32, 2, 2),
        )
        self.upscale_layer_norm = nn.LayerNorm(64, eps=1e-6)
        self.output_hypernetworks_mlps = nn.ModuleList([Perceptron(_WIDTH, 32, 1)])

    def forward(self, encoding: Encoding, positions: Tensor, corners: Tensor) -> Tensor:
        """(B, 1, H/4, W/4) logits."""
        learnt = torch.cat([self.obj_score_token.weight, self.iou_token.weight, self.mask_tokens.weight])
        prompts = torch.cat([learnt.expand(len(corners), -1, -1), corners], 1)
        tokens, cells = self.transformer(prompts, encoding.coarse.flatten(2).mT, positions)
        middle = self.upscale_conv1(cells.mT.unflatten(2, encoding.coarse.shape[2:])) + encoding.middle
        middle = self.upscale_layer_norm(middle.movedim(1, -1)).movedim(-1, 1)
        fine = F.gelu(self.upscale_conv2(F.gelu(middle)) + encoding.fine)
        template = self.output_hypernetworks_mlps[0](tokens[:, _MASK_TOKEN, None])
        return (template @ fine.flatten(2)).unflatten(2, fine.shape[2:])
