"""Times as a player shows them."""

import re
from typing import Annotated

from pydantic import BeforeValidator

_CLOCK = re.compile(r"\d+(:[0-5]?\d){1,2}(\.\d+)?")


def _from_clock(value: object) -> object:
    if not isinstance(value, str) or ":" not in value:
        return value
    if not _CLOCK.fullmatch(value.strip()):
        raise ValueError(f"should be seconds, minutes:seconds or hours:minutes:seconds, not {value!r}")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(value.split(":"))))


Seconds = Annotated[float, BeforeValidator(_from_clock)]
"""A setting that takes 90, 1:30 and 00:01:30 alike."""
