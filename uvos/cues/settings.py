from typing import Literal

from pydantic import Field

from uvos.stage import Section

LONGEST_STRIDE = 4
"""The most frames that ``fields.flows_around`` joins into one step."""
SCAN_BLOCK = 25
"""The most frames that share one background."""
SCAN_REACH = 900
"""The most frames each way from which it is drawn."""


class FlowSettings(Section):
    """Optical flow between neighbouring frames."""

    model: Literal["dis", "flownet2"] = "dis"
    """dis needs no weights; flownet2 needs weights.flownet2."""


class FeatureSettings(Section):
    """DINOv2 features, shared by every method."""

    patches: int = Field(default=858, ge=64, le=16384)
    """Patches in a frame (858 is 22 x 39). More of them find smaller objects, at more time and cache."""


class EdgeSettings(Section):
    """RCF edges of the picture and of the flow, for tmnet."""

    model: Literal["compact", "vgg16"] = "compact"
    """compact is shipped; vgg16 needs weights.rcf_vgg16."""
