"""Which frames of a clip a method's stages see, and how those are split among jobs."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil
from operator import attrgetter

_START, _STOP = attrgetter("start"), attrgetter("stop")


def split(frames: range, count: int) -> list[range]:
    ends = (frames.start + len(frames) * index // max(1, count) for index in range(count + 1))
    return [range(*pair) for pair in pairwise(ends)]


@dataclass
class Coverage:
    tag: str
    """Stands for these frames of this footage in the names of cache files."""
    stretches: list[range]
    """In order, with idle frames between them."""
    chunk: int
    """The most frames in a range."""
    activity: str | None = None
    """The key of the stage that has pictures of the idle frames, if there are any."""

    def stretch_at(self, frame: int) -> range:
        return self.stretches[bisect_right(self.stretches, frame, key=_START) - 1]

    def ranges_over(self, span: range) -> list[range]:
        """Those that share a frame with ``span``."""
        found = []
        first = bisect_right(self.stretches, span.start, key=_STOP)
        for stretch in self.stretches[first : bisect_left(self.stretches, span.stop, key=_START)]:
            # Range i starts at len * i // count. A day has thousands, so only those near are listed.
            count, size = ceil(len(stretch) / self.chunk), len(stretch)
            low = max(0, (span.start - stretch.start) * count // size - 1)
            high = min(count, (span.stop - stretch.start) * count // size + 1)
            ends = (stretch.start + size * index // count for index in range(low, high + 1))
            found += [range(*pair) for pair in pairwise(ends) if pair[0] < span.stop and span.start < pair[1]]
        return found

    @cached_property
    def range_count(self) -> int:
        return sum(ceil(len(stretch) / self.chunk) for stretch in self.stretches)
