"""The encoder's two streams, in a thin form for frozen DINOv2 features and in the paper's ResNet form.

A stream is four stages, whose outputs are 4, 2, 1 and 1/2 times the size of the network's base grid.
"""

from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

from uvos.models import RESNET_50
from uvos.nn.layers import convolution
from uvos.tmnet.inputs import MOTION_PLANES

RESNET_WIDTHS = (256, 512, 1024, 2048)


class Stream(NamedTuple):
    stages: nn.ModuleList
    widths: tuple[int, ...]


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = convolution(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


def thin_streams() -> tuple[Stream, Stream]:
    """Appearance and motion. They only have to add detail and motion to what DINOv2 knows."""
    appearance_widths, motion_widths = (16, 32, 128, 96), (16, 32, 48, 48)
    appearance = [convolution(a, b, stride=2) for a, b in pairwise((3, *appearance_widths))]
    motion = [nn.Sequential(convolution(a, b, stride=2), Residual(b)) for a, b in pairwise(motion_widths)]
    return (
        Stream(nn.ModuleList(appearance), appearance_widths),
        Stream(nn.ModuleList([convolution(MOTION_PLANES, motion_widths[0]), *motion]), motion_widths),
    )


def resnet_streams(pretrained: bool) -> tuple[Stream, Stream]:
    """Two ResNet-50s. Motion arrives at a quarter of the image's size, so a convolution is its stem."""
    from transformers import ResNetConfig, ResNetModel

    def stream(stem: nn.Module | None) -> Stream:
        resnet = ResNetModel.from_pretrained(RESNET_50.fetch()) if pretrained else ResNetModel(ResNetConfig())
        first, *others = resnet.encoder.stages
        stages = [nn.Sequential(stem or resnet.embedder, first), *others]
        return Stream(nn.ModuleList(stages), RESNET_WIDTHS)

    return stream(None), stream(convolution(MOTION_PLANES, ResNetConfig().embedding_size))
