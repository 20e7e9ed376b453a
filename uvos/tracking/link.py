"""The ``link`` stage: from a clip's tracklets to its objects. It reads summaries, and no frames.

A frame stores ``members``, a row of ``MEMBERS`` for each object in each detection, and for the objects in
view their ``confidence``, ``kinds`` and ``riders``, as rows of id and value.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uvos.errors import UserError
from uvos.io.masks import MOST_OBJECTS
from uvos.stage import Job, Reader
from uvos.tracking.appearance import unit_parts
from uvos.tracking.association import associate, chained
from uvos.tracking.calibration import CONCEIVABLE, LIKELY, Evidence
from uvos.tracking.groups import Passages
from uvos.tracking.handovers import handovers
from uvos.tracking.kinds import classify
from uvos.tracking.occlusions import Occlusions
from uvos.tracking.painting import MEMBERS
from uvos.tracking.settings import ObjectSettings
from uvos.tracking.tracklets import Shot, read_shots
from uvos.tracking.tracks import Track

_LONGEST_GAP = 500
"""Frames at the usual rate."""
_BLINK, _DART = 2, 4
"""Ends that are left over and this few frames apart gain this logit, since a sharp turn can lose a track."""
_LONGEST_SCRAP, _SCRAP_SHARE = 8, 0.3
"""A track this brief, in frames and against one that it comes off or falls into, was part of that one."""
_CLOSED_ARENA = 100
"""The logit that a link gains where nothing can leave."""
_SPARE_IDS = MOST_OBJECTS // 2
"""Past this, ids are saved for likely tracks, or a night of rain would use them up."""

_MOST_PROPOSALS = 16
"""In a shot, with the likely objects. DAVIS 2017 scores 20 ids, and riders need some."""

type Judge = Callable[[np.ndarray], np.ndarray]
"""From rows of ``Evidence`` to probabilities."""


@dataclass(frozen=True)
class Linked:
    chain: list[int]
    track: Track
    shares: np.ndarray
    """Its rows in groups."""
    evidence: Evidence | None
    """None if it never moves."""
    confidence: float = 0
    proposed: bool = False
    """It is not likely, and is shown all the same."""


class _Linker:
    """Works on chains: lists of the numbers of the tracks that make up one object."""

    def __init__(self, shot: Shot, judge: Judge) -> None:
        self._shot, self._judge, self.occlusions = shot, judge, Occlusions(shot)
        self._passages = Passages(self.occlusions)

    def _track(self, chain: list[int]) -> Track:
        tracks = [self.occlusions.tracks[number] for number in chain]
        return Track.joined(tracks) if tracks[1:] else tracks[0]

    def joined(self, chains: list[list[int]], longest_gap: float, bonus: float = 0) -> list[list[int]]:
        places = {chain[0]: place for place, chain in enumerate(chains)}
        connections = [
            {
                places[after]: self._passages.agreement(chain[-1], after)
                for after in self.occlusions.beyond(chain[-1]) & places.keys()
            }
            for chain in chains
        ]
        worth = self._shot.worth
        tracks = list(map(self._track, chains))
        joined = associate(tracks, connections, worth, longest_gap / worth, bonus, self._shot.idle)
        return [[number for place in own for number in chains[place]] for own in joined]

    def _scraps(self, chains: list[list[int]]) -> dict[int, int]:
        """For the place of a brief chain, that of the longer one with which it exchanges most cells."""
        places = {number: place for place, chain in enumerate(chains) for number in chain}
        lengths = [len(self._track(chain).path) for chain in chains]
        shared = defaultdict[int, Counter[int]](Counter)
        for pair, mass in self.occlusions.flows.items():
            if places.keys() >= set(pair):
                scrap, host = sorted(map(places.__getitem__, pair), key=lengths.__getitem__)
                brief = min(_LONGEST_SCRAP / self._shot.worth, _SCRAP_SHARE * lengths[host])
                if lengths[scrap] <= brief:
                    shared[scrap][host] += mass
        hosts = {scrap: masses.most_common(1)[0][0] for scrap, masses in shared.items()}
        for scrap in hosts:
            while hosts[scrap] in hosts:
                hosts[scrap] = hosts[hosts[scrap]]
        return hosts

    def without_scraps(self, chains: list[list[int]]) -> tuple[list[list[int]], list[list[int]]]:
        """The others, and the scraps. Joined across gaps, a walker's loose feet would pass for an object."""
        scraps = self._scraps(chains)
        others = [chain for place, chain in enumerate(chains) if place not in scraps]
        return others, [chains[place] for place in sorted(scraps)]

    def weighed(self, chains: list[list[int]]) -> list[Linked]:
        """The chains that ever move, then the rest. A group's evidence goes to its largest member."""
        hosts, wholes = self._scraps(chains), defaultdict[int, list[int]](list)
        for place, chain in enumerate(chains):
            wholes[hosts.get(place, place)] += chain
        tracks = [(chains[place], self._track(whole)) for place, whole in sorted(wholes.items())]
        still = [
            Linked(chain, track, track.rows[:0], None)
            for chain, track in tracks
            if track.rows["logit"].max() < 0
        ]
        moving = [(chain, track) for chain, track in tracks if track.rows["logit"].max() >= 0]
        claimed, linked = set[tuple[int, int]](), []
        for chain, track in sorted(moving, key=lambda pair: -pair[1].rows["area"].sum()):
            shares = self._passages.shares(chain)
            keys = shares[["frame", "label"]].tolist()
            credited = Track(shares[[key not in claimed for key in keys]], 0 * track.appearance)
            claimed.update(keys)
            linked.append(
                Linked(chain, track, shares, Evidence.of(Track.joined([track, credited]), self._shot))
            )
        # A group that no track passes through, as when it only ever meets other groups, is an object itself.
        for number in sorted(self.occlusions.groups):
            group = self.occlusions.tracks[number]
            if claimed.isdisjoint(group.rows[["frame", "label"]].tolist()):
                linked.append(Linked([number], group, group.rows[:0], Evidence.of(group, self._shot)))
        evidence = np.array([each.evidence for each in linked]).reshape(-1, len(Evidence._fields))
        confidences = self._judge(evidence).tolist()
        return [
            replace(each, confidence=value) for each, value in zip(linked, confidences, strict=True)
        ] + still


def link_shot(shot: Shot, judge: Judge, count: int | None = None) -> list[Linked]:
    linker = _Linker(shot, judge)
    occlusions = linker.occlusions
    chains = chained(occlusions.tracks.keys() - occlusions.groups, handovers(occlusions))
    # Tracks that meet are joined first. That gives specks a velocity, and shows what is a scrap.
    chains, scraps = linker.without_scraps(linker.joined(chains, 0))
    chains = linker.joined(linker.joined(chains, _LONGEST_GAP), _BLINK, _DART) + scraps
    linked = linker.weighed(chains)
    if count:
        chains = [each.chain for each in linked if each.confidence >= LIKELY]
        linked = linker.weighed(linker.joined(chains, np.inf, _CLOSED_ARENA))
        linked = sorted(linked, key=lambda each: -each.confidence * len(each.track.path))[:count]
    return linked


def _with_proposals(linked: list[Linked]) -> list[Linked]:
    """The likely objects, then the others that are longest in view and largest."""
    likely = [each for each in linked if each.confidence >= LIKELY]
    others = [replace(each, proposed=True) for each in linked if each.confidence < LIKELY]
    others.sort(key=lambda each: -np.sqrt(each.track.path["area"]).sum())
    return likely + others[: max(0, _MOST_PROPOSALS - len(likely))]


def _active_frames(job: Job) -> list[int]:
    return [frame for stretch in job.stretches or [job.frames] for frame in stretch]


def link(job: Job, stored: Reader, judge: Judge, settings: ObjectSettings) -> list[Linked]:
    """The clip's objects. Each one's id is its place, counted from 1."""
    objects: list[Linked] = []
    for shot in read_shots(stored, job.progress(_active_frames(job))):
        linked = link_shot(shot, judge, settings.count)
        for each in _with_proposals(linked) if settings.proposals else linked:
            if each.proposed or each.confidence >= (CONCEIVABLE if len(objects) < _SPARE_IDS else LIKELY):
                objects.append(each)
    check_count(len(objects))
    return objects


def check_count(count: int) -> None:
    if count > MOST_OBJECTS:
        raise UserError(
            f"over {MOST_OBJECTS:,} objects; run the clip in parts with frames.start and frames.end"
        )


def kinds_of(job: Job, objects: Sequence[Linked], mounts: Collection[int] = ()) -> list[int]:
    """``mounts`` are the ids of objects that are no person, though they show one."""
    features = np.array([unit_parts(each.track.appearance)[0] for each in objects])
    carries = np.isin(np.arange(len(objects)) + 1, list(mounts))
    return classify(features, job.weights["kinds"], carries).tolist() if objects else []


def _members(id: int, linked: Linked) -> Iterator[tuple[int, np.void]]:
    rows = np.concatenate([linked.track.rows, linked.shares])
    if linked.confidence < LIKELY and not linked.proposed:
        rows = rows[rows["logit"] >= 0]
    members, shared = np.full(len(rows), id, MEMBERS), ["label", "area", "centre", "covariance"]
    members[shared] = rows[shared]
    return zip(rows["frame"].tolist(), members, strict=True)


def write_links(job: Job, objects: Sequence[Linked], kinds: Sequence[int], riders: Mapping[int, int]) -> None:
    """``riders`` maps the id of a mount to one past those of ``objects``. ``kinds`` covers both."""
    by_frame = defaultdict(list)
    for id, linked in enumerate(objects, 1):
        for frame, row in _members(id, linked):
            by_frame[frame].append(row)
    confidences = [each.confidence for each in objects] + [objects[mount - 1].confidence for mount in riders]
    for frame in _active_frames(job):
        members = np.array(by_frame.pop(frame, []), MEMBERS)
        ids = np.unique(members["id"]).astype(int).tolist()
        ridden = [(id, riders[id]) for id in ids if id in riders]
        ids += [rider for _, rider in ridden]
        job.out.put("members", frame, members.view(np.float32))
        job.out.put("riders", frame, np.array(ridden, np.uint16).reshape(-1, 2))
        for name, values in (("confidence", confidences), ("kinds", kinds)):
            job.out.put(
                name, frame, np.array([(id, values[id - 1]) for id in ids], np.float32).reshape(-1, 2)
            )
