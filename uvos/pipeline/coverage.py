"""Which frames of a clip a method's stages see, and how those are split among jobs."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil
from operator import attrgetter

_START, _STOP = attrgetter("start"), attrgetter("stop")
_IDLE_FRAMES = 30
"""Publishing so many costs about what one active frame does."""
_RANGES_IN_A_SPAN, _MOST_SPANS = 5, 96
"""With fewer ranges, starting a span's jobs would outweigh their work. Each reads the whole clip's index."""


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

    def reaching(self, span: range) -> range:
        """Widened to the nearest active frame on either side, whose objects idle frames may hold."""
        before = bisect_left(self.stretches, span.start, key=_START)
        after = bisect_right(self.stretches, span.stop, key=_STOP)
        start = min(span.start, self.stretches[before - 1].stop) - 1 if before else span.start
        stop = max(span.stop, self.stretches[after].start) + 1 if self.stretches[after:] else span.stop
        return range(start, stop)

    def spans(self, length: int) -> list[range]:
        """All of the clip's frames, idle or not, in parts that cost about the same to publish."""
        ends = [0, *(end for each in self.stretches for end in (each.start, each.stop)), length]
        weights = [*[1, _IDLE_FRAMES] * len(self.stretches), 1]
        parts = zip(pairwise(ends), weights, strict=True)
        costs = [0, *accumulate((stop - start) * each for (start, stop), each in parts)]
        count = min(_MOST_SPANS, ceil(costs[-1] / (_IDLE_FRAMES * _RANGES_IN_A_SPAN * self.chunk)))
        starts = []
        for share in split(range(costs[-1]), count):
            within = bisect_right(costs, share.start) - 1
            starts.append(ends[within] + (share.start - costs[within]) // weights[within])
        return [range(*pair) for pair in pairwise([*starts, length])]

    @cached_property
    def range_count(self) -> int:
        return sum(ceil(len(stretch) / self.chunk) for stretch in self.stretches)
