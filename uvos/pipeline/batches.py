"""Packing short clips into batches, each of which starts Python and PyTorch once."""

import heapq
from collections.abc import Sequence
from math import ceil

from uvos.io.fingerprints import digest
from uvos.pipeline.plan import Video

_BATCH_FRAMES = 1500
"""About what a batch holds, unless that would leave cores idle. Its start-up is then under 1%."""
_CLIP_OVERHEAD_FRAMES = 5
_LONGEST_MEMBER = 3000
_MEMBERS_FOR_A_CORE = 4
"""A clip of several ranges joins a batch only among so much other work that it need not spread over cores."""


def pack(videos: Sequence[Video], cores: int, chunk: int) -> dict[str, list[Video]]:
    """By a name for each batch. The videos that are in none get a job for each stage and range."""
    share = sum(video.length for video in videos) // (_MEMBERS_FOR_A_CORE * cores)
    short = [video for video in videos if video.length <= max(chunk, min(share, _LONGEST_MEMBER))]
    total = sum(video.length + _CLIP_OVERHEAD_FRAMES for video in short)
    count = min(len(short), cores * ceil(total / (cores * _BATCH_FRAMES)))
    batches: list[list[Video]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for video in sorted(short, key=lambda video: -video.length):
        load, index = loads[0]
        batches[index].append(video)
        heapq.heapreplace(loads, (load + video.length + _CLIP_OVERHEAD_FRAMES, index))
    return {digest([video.id for video in batch]): batch for batch in batches}
