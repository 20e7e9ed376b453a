"""The ``identities`` stage: follows objects forwards through a shot, through pauses, crossings and absences.

It writes each frame's ``owners`` (track ids on the trackers' grid), the ids that stand ``still``, and a
row for each track at the frame where it is ``retired``: its id, the track that it proved part of (or 0),
whether it has a rider, and its ``Evidence``.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, combinations, islice

import cv2
import numpy as np

from uvos.cues.camera import magnitude, residual
from uvos.cues.fields import continues, pull, read_flow, resize_flow, strides
from uvos.cues.settings import LONGEST_STRIDE
from uvos.fusion import tracks
from uvos.fusion.calibration import Evidence
from uvos.fusion.evidence import Sight, components, distance_to, grown
from uvos.fusion.grouping import find_pieces
from uvos.fusion.riders import is_ridden
from uvos.fusion.stages import MemorySettings
from uvos.fusion.tracks import USUAL_RATE, Sighting, Track
from uvos.io.frames import read_frame, read_time, resize
from uvos.stage import Job

_REMEMBERED = 64
"""Hidden objects kept in mind; past that, the longest gone are forgotten."""
_PATIENCE = 0.2
"""Seconds for which a hidden flicker is kept in mind."""
_KINSHIP_TO_MERGE = 3
_STRANGERS = -24
"""The kinship at which two tracks are two objects for good."""
_YOUNG = 0.5
"""Seconds for which a new track may still turn out to be an old one."""
_GLIMPSE = 2
"""Frames."""
_FLOW_AT_REST, _CHANGE_AT_REST = 0.3, 16
"""Cells of flow, and grey levels, that errors and noise stay under."""
_LEAST_ASTIR = 0.1
"""The share of an object that must exceed either."""
_Masks = dict[int, np.ndarray]
_Sightings = dict[int, Sighting]


def _touch(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((grown(first, 2) & second).any())


def _is_part(sight: Sight, piece: Sighting, rest: Sighting, expected: np.ndarray) -> bool:
    """Whether a piece that no track claims belongs to a neighbour, which was ``expected`` there."""
    cut_off = piece.keeps_pace_with(rest) and not _touch(rest.mask, piece.mask)
    scrap = piece.mask.sum() < 0.25 * rest.mask.sum()
    return sight.one_object(rest.mask, piece.mask) or (
        (cut_off or scrap) and expected[piece.mask].mean() > 0.3
    )


def _kinship_vote(sight: Sight, older: Track, first: Sighting, second: Sighting) -> int:
    """One frame's evidence that ``second`` is part of the track seen as ``first``."""
    alike, in_step = sight.one_object(first.mask, second.mask), first.keeps_pace_with(second)
    within, likeness = older.distance_to(second) < 1.1, older.look.likeness(second.look)
    if _touch(first.mask, second.mask):
        minor = second.mask.sum() < 0.4 * older.area or first.mask.sum() < 0.4 * second.mask.sum()
        if alike or (within and minor and (in_step or likeness > 0.6)):
            return 1
        return -1 if in_step or (within and minor) else -4
    if within:  # Perhaps on the far side of a tree.
        return int(likeness > 0.6 or (in_step and (alike or likeness > 0.3)))
    return 0 if alike and in_step else -6


class Tracker:
    def __init__(self, settings: MemorySettings, state: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.tracks = {track.id: track for track in tracks.unpack(state)} if state else {}
        self.owners = state.get("owners", np.zeros((1, 1), np.int32))
        self.next_id, self.shot_length = map(int, state.get("counters", (1, 0)))
        self.kinship = defaultdict(
            int, {(a, b): votes for a, b, votes in np.asarray(state.get("kinship", [])).tolist()}
        )
        """For each pair of tracks: how much more often they looked like one object than like two."""
        self.retired: list[tuple[float, ...]] = []

    def state(self) -> dict[str, np.ndarray]:
        return tracks.pack(list(self.tracks.values())) | {
            "owners": self.owners,
            "counters": np.array([self.next_id, self.shot_length]),
            "kinship": np.array([(*pair, votes) for pair, votes in self.kinship.items()], int),
        }

    def step(self, sight: Sight, flow_back: np.ndarray, ends_shot: bool, interval: float) -> list[int]:
        """Take in the next frame, updating ``owners`` and ``retired``. Returns the ids that stand still."""
        self.retired = []
        self.shot_length += 1
        # Slower footage keeps the usual number of frames, since each frame is a piece of evidence.
        rate = max(USUAL_RATE, round(1 / interval) if interval > 0 else 0)
        flow_back = resize_flow(flow_back, sight.shape)
        scene = -np.median(flow_back[::4, ::4], (0, 1))

        def sighting(mask: np.ndarray) -> Sighting:
            velocity = -np.median(flow_back[mask], 0)
            ridden = self.settings.riders and is_ridden(sight.kinds[mask])
            return Sighting(mask, sight.look(mask), velocity, float(np.hypot(*(velocity - scene))), ridden)

        carried = pull(self.owners, flow_back, nearest=True)
        expected = {id: mask for id in self.tracks if (mask := carried == id).any()}
        seen = self._follow(sight, expected, sighting)
        for newer, older in chain(self._kin(sight, seen), self._returns(seen, rate)):
            part = seen.pop(newer)
            seen[older] = sighting(seen[older].mask | part.mask) if older in seen else part
            self.tracks[older].absorb(self.tracks.pop(newer))
            self.retired.append((newer, older, False, *Evidence(0, 0, 0, 0, 0)))

        self.owners = np.zeros(sight.shape, np.int32)
        for id, each in seen.items():
            self.owners[each.mask] = id
        still = []
        for id, track in self.tracks.items():
            moves = seen[id].mask if id in seen else np.zeros(sight.shape, bool)
            rests = (
                self.settings.pauses and id in expected and track.proofs and moves.sum() < 0.7 * track.area
            )
            free = (self.owners == 0) | moves
            if rests and (whole := sight.still_object(expected[id], track.look, free)) is not None:
                self.owners[whole] = id
                track.see(sighting(whole | moves), None)
                still.append(id)
            elif id in seen:
                track.see(seen[id], float(np.quantile(sight.logit[moves], 0.75)))
            else:
                track.miss()
        self._forget(ends_shot, rate)
        return still

    def _follow(
        self, sight: Sight, expected: _Masks, sighting: Callable[[np.ndarray], Sighting]
    ) -> _Sightings:
        """Give each moving piece to the tracks that flow into it, or a new one."""
        pieces = find_pieces(sight.moving, sight.contact)
        claims: dict[int, _Masks] = defaultdict(dict)
        for id, mask in expected.items():
            shares = [(mask & piece).sum() for piece in pieces]
            if shares and max(shares) > 0.25 * min(mask.sum(), pieces[best := int(np.argmax(shares))].sum()):
                # Something else in its place, as after a cut that went unnoticed, is not the same object.
                overlap = sight.look(mask & pieces[best])
                if self.tracks[id].look.likeness(overlap) > 0.25:
                    claims[best][id] = mask

        seen: _Sightings = {}
        for index, claimants in claims.items():
            for id, part in self._share(sight, pieces[index], claimants).items():
                seen[id] = sighting(part)
        for piece in (piece for index, piece in enumerate(pieces) if index not in claims):
            new = sighting(piece)
            hosts = [id for id in expected if id in seen and _touch(expected[id], piece)]
            hosts.sort(key=lambda id: -expected[id][piece].sum())
            if host := next((id for id in hosts if _is_part(sight, new, seen[id], expected[id])), None):
                seen[host] = sighting(seen[host].mask | piece)
            elif glimpsed := self._glimpsed_beside(piece, seen):
                seen[glimpsed] = new
            else:
                id, self.next_id = self.next_id, self.next_id + 1
                self.tracks[id] = Track(id, new.look, new.corners - new.velocity, new.velocity)
                seen[id] = new
        return seen

    def _glimpsed_beside(self, piece: np.ndarray, seen: _Sightings) -> int | None:
        """A track that has just begun there. Flow misses a sliver that comes out from behind something."""
        if self.owners.shape != piece.shape:
            return None
        near = np.unique(self.owners[grown(piece, 2)]).tolist()
        free = (id for id in near if id in self.tracks and id not in seen)
        return next((id for id in free if self.tracks[id].moving <= _GLIMPSE), None)

    def _share(self, sight: Sight, piece: np.ndarray, expected: _Masks) -> _Masks:
        """Divide a piece in which several tracks meet, by where each is expected and by its colours."""
        if len(expected) == 1:
            return dict.fromkeys(expected, piece)
        fits = [
            cv2.blur(np.log(self.tracks[id].look.colours + 0.01)[sight.colours], (3, 3))
            - distance_to(mask) / 2
            for id, mask in expected.items()
        ]
        best = np.argmax(fits, 0)
        parts = {id: part for index, id in enumerate(expected) if (part := piece & (best == index)).any()}
        # A track that has gone behind another keeps a scrap of it, which looks like the other.
        looks = {id: sight.look(part) for id, part in parts.items()}
        visible = [
            id
            for id, look in looks.items()
            if max(parts, key=lambda other: look.likeness(self.tracks[other].look)) == id
        ]
        if len(visible) < len(expected):
            return self._share(
                sight,
                piece,
                {id: expected[id] for id in visible or [max(parts, key=lambda id: parts[id].sum())]},
            )
        return parts

    def _kin(self, sight: Sight, seen: _Sightings) -> Iterator[tuple[int, int]]:
        """Tracks in view that keep looking like one object, unless they were once well apart."""
        for older, newer in combinations(sorted(seen), 2):
            if older in seen and newer in seen and self.kinship[older, newer] > _STRANGERS:
                vote = _kinship_vote(sight, self.tracks[older], seen[older], seen[newer])
                self.kinship[older, newer] += vote
                if self.kinship[older, newer] >= _KINSHIP_TO_MERGE:
                    yield newer, older

    def _returns(self, seen: _Sightings, rate: float) -> Iterator[tuple[int, int]]:
        """Young tracks that show an absent object again. Enough of it may take some frames to appear."""

        def fit(track: Track, sighting: Sighting) -> float:
            distance = track.distance_to(sighting)
            if distance > 5 and not track.hidden:  # It was in view a frame ago, somewhere else.
                return 0
            return (
                track.look.likeness(sighting.look)
                + 0.2 * np.exp(-(distance**2) / 4)
                - 0.1 * (track.proofs < 3)
            )

        for newer in [id for id in seen if self.tracks[id].moving + 1 <= _YOUNG * rate]:
            fits = {
                id: fit(track, seen[newer])
                for id, track in self.tracks.items()
                if id < newer and id not in seen and self.kinship.get((id, newer), 0) > -10
            }
            if fits and max(fits.values()) > 0.72:
                yield newer, max(fits, key=fits.__getitem__)

    def _forget(self, ends_shot: bool, rate: float) -> None:
        hidden = sorted(
            (track for track in self.tracks.values() if track.hidden), key=lambda track: track.hidden
        )
        patience = _PATIENCE * rate
        kept = [track.id for track in hidden if track.hidden <= patience or track.proofs > 1][:_REMEMBERED]
        for id, track in list(self.tracks.items()):
            if ends_shot or (track.hidden and id not in kept):
                del self.tracks[id]
                evidence = track.evidence(self.shot_length if ends_shot else math.inf, rate)
                self.retired.append((id, 0, track.has_rider, *evidence))
        for pair in [pair for pair in self.kinship if not set(pair) <= self.tracks.keys()]:
            del self.kinship[pair]
        if ends_shot:
            self.shot_length = 0


def _stirring(job: Job, frame: int, moving: np.ndarray) -> np.ndarray:
    """The blobs of ``moving`` that differ from a frame nearby. The scan also shows objects at rest."""
    grey = resize(read_frame(job, frame, grey=True), moving.shape)
    astir = np.zeros(moving.shape, bool)
    for other, flow in chain(*(islice(strides(job, frame, step), 1) for step in (-1, 1))):
        own = residual(flow)
        steadied = pull(
            resize(read_frame(job, other, grey=True), grey.shape), resize_flow(flow - own, grey.shape)
        )
        astir |= (resize(magnitude(own), grey.shape) > _FLOW_AT_REST) | (
            cv2.absdiff(grey, steadied) > _CHANGE_AT_REST
        )
    blobs = components(moving)
    return (np.bincount(blobs.ravel(), astir.ravel()) > _LEAST_ASTIR * np.bincount(blobs.ravel()))[blobs]


def _interval(job: Job, frame: int) -> float:
    """Seconds from frame to frame, about here."""
    near = range(max(0, frame - LONGEST_STRIDE), min(job.length, frame + LONGEST_STRIDE + 1))
    return (read_time(job, near[-1]) - read_time(job, near[0])) / max(1, len(near) - 1)


def run(job: Job, settings: MemorySettings) -> None:
    tracker = Tracker(settings, job.state)
    for frame in job.progress():
        sight = Sight(job, frame)
        if not settings.pauses:
            sight.moving *= _stirring(job, frame, sight.moving > 0.5)
        still = tracker.step(
            sight, read_flow(job, frame, -1), not continues(job, frame, 1), _interval(job, frame)
        )
        job.out.put("owners", frame, tracker.owners)
        job.out.put("still", frame, np.array(still, np.int32))
        job.out.put(
            "retired", frame, np.array(tracker.retired, np.float64).reshape(-1, 3 + len(Evidence._fields))
        )
    job.state.update(tracker.state())
