"""The shards of examples, and which of them each network learns from. It imports nothing heavy."""

SHARDS = {"davis": 4, "photographs": 10, "footage": 8, "processions": 2}
"""How many there are of each kind."""


def _names(**counts: int) -> list[str]:
    return [f"{kind}-{index}" for kind, count in counts.items() for index in range(count)]


SHARP = _names(davis=SHARDS["davis"], photographs=SHARDS["photographs"])
"""Sharp colour pictures of 854 x 480."""
EVERY_KIND = _names(davis=SHARDS["davis"], photographs=4, footage=SHARDS["footage"])
"""With fewer photographs, so that all fit in memory."""
_UNSEEN = ["photographs-5", "photographs-6"]
"""None of their photographs is in ``EVERY_KIND``."""
FEWER_SHARP = [*_names(davis=SHARDS["davis"], photographs=1), *_UNSEEN]
"""As many as a short run can use."""
MEETINGS = [*_names(davis=SHARDS["davis"], processions=SHARDS["processions"]), *_UNSEEN]
"""Objects that touch, where the motion network has not seen them; and DAVIS, for real limbs."""
