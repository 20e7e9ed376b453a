"""From a verdict on each second to the stretches of frames that the stages see."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from enum import IntEnum

from uvos.stage import Reader

PROBE_REACH = 8
"""Frames each way that the search for idle footage sees."""
_LEAD = 3
"""Seconds of unexplained change that join the activity beside them: the network may miss an entrance."""
_FEWEST_FRAMES = 16
"""Of a margin, which the motion network needs around a frame however slow the footage is."""
_SHORTEST_GAP = 60
"""Frames. Skipping fewer would save less than a stretch's own jobs cost to start."""


class State(IntEnum):
    IDLE = 0
    CHANGED = 1
    """Something new was seen, but no moving object."""
    ACTIVE = 2


def run(activity: Reader, times: Sequence[float], margin: float) -> list[range]:
    """``activity`` has a ``second`` at the first frame of each: where it stops, and its ``State``."""
    seconds, frame = [], 0
    while frame < len(times):
        stop, state = activity.get("second", frame).tolist()
        seconds.append((range(frame, stop), state))
        frame = stop
    found: list[range] = []
    for index in (index for index, (_, state) in enumerate(seconds) if state == State.ACTIVE):
        first = last = index
        while first > max(0, index - _LEAD) and seconds[first - 1][1]:
            first -= 1
        while last < min(len(seconds) - 1, index + _LEAD) and seconds[last + 1][1]:
            last += 1
        start, end = seconds[first][0][0], seconds[last][0][-1]
        start = min(start - _FEWEST_FRAMES, bisect_left(times, times[start] - margin))
        stop = max(end + 1 + _FEWEST_FRAMES, bisect_right(times, times[end] + margin))
        if found and start - found[-1].stop < _SHORTEST_GAP:
            start = found.pop().start
        found.append(range(max(0, start), min(len(times), stop)))
    return found


def skipping_notes(seconds: int) -> list[str]:
    """For the user, if any ``seconds`` were skipped in the state ``CHANGED``."""
    note = f"skipped {seconds:,} s of change that showed no object; activity.skip: false looks closer"
    return [note] if seconds else []
