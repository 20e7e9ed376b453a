"""Numbering and timing a video's frames, so that a seam or a lost frame shifts none of the others."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

MAX_REORDER = 16
"""How many frames apart a frame's places in the file and on the screen can be."""
_STEADY_SHARE = 0.75  # of the intervals between frames are the usual one, if the frame rate is constant
_JITTER = 0.2  # of an interval
_MAX_DROPOUT = 10_000  # frames; a longer gap is a garbled timestamp


@dataclass(slots=True, eq=False)
class Slot:
    """One packet of a video stream, and so the place of one frame."""

    number: int
    """In the order of the file."""
    pts: int | None
    key: bool = False
    recording: int = 0
    """Which of the recordings that were joined end to end it belongs to."""
    suspect: bool = False
    """The demuxer or the decoder found fault with it, or the file breaks off after it."""
    lost: bool = False
    """It should give a frame, and gives none."""


def arrange(packets: list[Slot], shown: list[Slot], joinable: bool) -> list[list[Slot]]:
    """Each recording's frames in the order of display: those ``shown``, and the lost ones in between."""
    recordings: dict[int, list[Slot]] = defaultdict(list)
    for slot in shown:
        recordings[slot.recording].append(slot)
    for slot in packets:
        if slot.lost:
            _insert(recordings[slot.recording], slot)
    suspects = [slot.number for slot in packets if slot.suspect]
    return [list(_with_dropouts(slots, suspects, joinable)) for _, slots in sorted(recordings.items())]


def times(recordings: list[list[Slot]], tick: Fraction, rate: float) -> list[float]:
    """Seconds since the first frame. Each recording starts one frame after the one before it ends."""
    seconds: list[float] = []
    for slots in recordings:
        start = seconds[-1] + 1 / rate if seconds else 0.0
        if stamps := sorted(distinct_stamps(slots)):  # AVI stamps its frames in the order of the file
            seconds += [start + (stamp - stamps[0]) * tick.numerator / tick.denominator for stamp in stamps]
        else:
            seconds += [start + count / rate for count in range(len(slots))]
    return seconds


def distinct_stamps(slots: list[Slot]) -> list[int]:
    """The timestamps, or none at all if one is missing or repeated."""
    stamps = [slot.pts for slot in slots if slot.pts is not None]
    return stamps if len(set(stamps)) == len(slots) else []


def in_display_order(slots: list[Slot]) -> bool:
    """Whether the timestamps say when each of these frames is shown."""
    stamps = distinct_stamps(slots)
    return bool(stamps) and stamps == sorted(stamps)


def steady_interval(slots: list[Slot]) -> int | None:
    """The ticks from frame to frame, if the timestamps show a constant frame rate."""
    if len(slots) < 2 or not in_display_order(slots):
        return None
    gaps = [after - before for before, after in pairwise(distinct_stamps(slots))]
    usual = median_low(gaps)
    usual_gaps = sum(abs(gap - usual) <= _JITTER * usual for gap in gaps)
    return usual if usual_gaps >= _STEADY_SHARE * len(gaps) else None


def ends_in_gap(slots: list[Slot], depth: int) -> bool:
    """Whether frames are missing among the last ``depth``, as when reordered frames were still to come."""
    interval, last = steady_interval(slots), distinct_stamps(slots[-depth - 1 :])
    return interval is not None and round((last[-1] - last[0]) / interval) >= len(last)


def _insert(slots: list[Slot], lost: Slot) -> None:
    """Before the first frame that is due later: by timestamp, or else by its place in the file."""
    near = max(0, bisect_left(slots, lost.number, key=lambda slot: slot.number) - 2 * MAX_REORDER)

    def is_later(slot: Slot) -> bool:
        return slot.number > lost.number if lost.pts is None or slot.pts is None else slot.pts > lost.pts

    slots.insert(next((at for at in range(near, len(slots)) if is_later(slots[at])), len(slots)), lost)


def _with_dropouts(slots: list[Slot], suspects: list[int], joinable: bool) -> Iterator[Slot]:
    """Frames whose packets are gone leave a gap in a constant frame rate, beside a suspect packet.

    A gap elsewhere is the camera's own. So is one before a keyframe that another recording may begin with.
    """
    if not suspects or not (interval := steady_interval(slots)):
        yield from slots
        return
    yield slots[0]
    for slot, (before, stamp) in zip(slots[1:], pairwise(distinct_stamps(slots)), strict=True):
        steps = round((stamp - before) / interval)
        if (
            1 < steps < _MAX_DROPOUT
            and not (joinable and slot.key and slot is not slots[-1])
            and any(abs(slot.number - suspect) <= MAX_REORDER for suspect in suspects)
        ):
            yield from (Slot(-1, before + (stamp - before) * n // steps, lost=True) for n in range(1, steps))
        yield slot
