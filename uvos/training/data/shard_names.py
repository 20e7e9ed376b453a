"""The shards of examples, and which of them each network learns from. It imports nothing heavy."""

SHARDS = {"davis": 4, "photographs": 10, "footage": 8}
"""How many there are of each kind."""


def _names(**counts: int) -> list[str]:
    return [f"{kind}-{index}" for kind, count in counts.items() for index in range(count)]


SHARP = _names(davis=SHARDS["davis"], photographs=SHARDS["photographs"])
"""Sharp colour pictures of 854 x 480."""
EVERY_KIND = _names(**SHARDS | {"photographs": 4})
"""With fewer photographs, so that all fit in memory."""
