"""The ``hindsight`` stage: goes back through a shot, knowing how each track ended.

It drops the tracks that came to nothing, joins those that proved to be one object, and finds each object in
the frames before it first moved. It writes ``owners``, ``still`` and ``confidence`` under the final ids,
and as ``riders`` the ids of each mount and its rider, whose cells ``owners`` gives to the mount.
Tracks that are conceivable but not likely are left as they are, in ``unlikely_owners`` and ``unlikely``.
"""

import numpy as np

from uvos.cues.fields import continues, pull, read_flow, resize_flow
from uvos.errors import UserError
from uvos.fusion.calibration import CONCEIVABLE, LIKELY, probability
from uvos.fusion.evidence import Look, Sight, grown, spread
from uvos.fusion.stages import MemorySettings
from uvos.fusion.tracks import pack_looks, unpack_looks
from uvos.stage import Job

_MOST_OBJECTS = np.iinfo(np.uint16).max
_SPARE_IDS = _MOST_OBJECTS // 2
"""Past this, ids are saved for likely tracks, or a night of rain would use them up."""


class Hindsight:
    def __init__(self, settings: MemorySettings, state: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.objects: dict[int, int] = dict(state["objects"].tolist()) if state else {}
        """The final id of each track that is kept."""
        self.confidences: list[float] = state["confidences"].tolist() if state else [0.0]
        """By final id."""
        self.riders: dict[int, int] = dict(state["riders"].tolist()) if state else {}
        """By the id of the mount."""
        self.owners = state.get("owners", np.zeros((1, 1), np.uint16))
        self.unlikely = np.zeros_like(self.owners)
        self.looks = dict(zip(state["seen"].tolist(), unpack_looks(state), strict=True)) if state else {}
        """Of the objects in ``owners``."""

    def state(self) -> dict[str, np.ndarray]:
        return pack_looks(list(self.looks.values())) | {
            "seen": np.array(list(self.looks), int),
            "objects": np.array(list(self.objects.items()), int),
            "riders": np.array(list(self.riders.items()), int),
            "confidences": np.array(self.confidences),
            "owners": self.owners,
        }

    def learn(self, retired: np.ndarray, confidences: np.ndarray) -> None:
        for track, whole, has_rider, confidence in np.c_[retired[:, :3], confidences][::-1].tolist():
            if whole in self.objects:
                self.objects[int(track)] = self.objects[whole]
            elif not whole and confidence >= (CONCEIVABLE if len(self.confidences) < _SPARE_IDS else LIKELY):
                self.objects[int(track)] = len(self.confidences)
                self.confidences.append(confidence)
                if has_rider and confidence >= LIKELY:
                    self.riders[self.objects[int(track)]] = len(self.confidences)
                    self.confidences.append(confidence)
        if len(self.confidences) > _MOST_OBJECTS:
            raise UserError(
                f"more than {_MOST_OBJECTS} objects; run the clip in parts with frames.start and frames.end"
            )

    def rated(self, ids: list[int]) -> np.ndarray:
        """Rows of id and confidence."""
        return np.array([(id, self.confidences[id]) for id in sorted(ids) if id], np.float32).reshape(-1, 2)

    def step(
        self, sight: Sight, tracks: np.ndarray, still_tracks: np.ndarray, flow_on: np.ndarray | None
    ) -> list[int]:
        """Take in the frame before the last one, updating ``owners``. Returns the ids that stand still."""
        later, later_looks = self.owners, self.looks
        ids, cells = np.unique(tracks, return_inverse=True)
        final = np.array([self.objects.get(id, 0) for id in ids.tolist()], np.uint16)
        likely = np.array([self.confidences[id] >= LIKELY for id in final])
        self.owners = (final * likely)[cells]
        self.looks = {id: sight.look(self.owners == id) for id in np.unique(self.owners).tolist() if id}
        still = [self.objects[track] for track in still_tracks.tolist() if track in self.objects]
        if flow_on is not None:
            carried = pull(later, resize_flow(flow_on, sight.shape), nearest=True)
            for id, look in later_looks.items():
                expected, moves = carried == id, self.owners == id
                if moves.sum() >= 0.85 * expected.sum():
                    continue
                found = (
                    sight.still_object(expected, look, (self.owners == 0) | moves)
                    if self.settings.pauses
                    else None
                )
                if found is not None:
                    still.append(id)
                elif moves.any() or (found := self._within_another(sight, carried, id, look)) is None:
                    continue
                self.owners[found] = id
                self.looks[id] = look.towards(sight.look(found), 0.05)
        self._adopt(tracks)
        self.unlikely = final[cells] * (self.owners == 0)
        return still

    def _within_another(self, sight: Sight, carried: np.ndarray, id: int, look: Look) -> np.ndarray | None:
        """Where the object is in a frame from before the tracker could tell it from its neighbour."""
        region = (spread(carried, 3) == id) & (self.owners > 0)
        if region.sum() < 0.6 * (carried == id).sum():
            return None
        host = np.bincount(self.owners[region]).argmax()
        own = sight.look(region)
        apart = (carried == host).any() and own.likeness(look) > max(0.7, own.likeness(self.looks[host]))
        return region if apart else None

    def _adopt(self, tracks: np.ndarray) -> None:
        """A dropped track that is an object's small neighbour was a part of it, such as a hand or a bag."""
        dropped = np.where(self.owners == 0, tracks, 0)
        areas = np.bincount(self.owners.ravel())
        for track in np.unique(dropped[dropped > 0]):
            part = dropped == track
            contact = np.bincount(self.owners[grown(part, 5)], minlength=2)[1:]
            if contact.any() and part.sum() < 0.5 * areas[whole := contact.argmax() + 1]:
                self.owners[part] = whole


def run(job: Job, settings: MemorySettings) -> None:
    hindsight = Hindsight(settings, job.state)
    tracked = job.inputs["identities"]
    for frame in job.progress(job.frames[::-1]):
        retired = tracked.get("retired", frame)
        hindsight.learn(retired, probability(retired[:, 3:], job.weights["verdict"]))
        flow_on = read_flow(job, frame, 1) if continues(job, frame, 1) else None
        still = hindsight.step(
            Sight(job, frame), tracked.get("owners", frame), tracked.get("still", frame), flow_on
        )
        riders = {id: hindsight.riders[id] for id in hindsight.looks if id in hindsight.riders}
        job.out.put("riders", frame, np.array(list(riders.items()), np.uint16).reshape(-1, 2))
        job.out.put("owners", frame, hindsight.owners)
        job.out.put("still", frame, np.array(still, np.uint16))
        job.out.put("confidence", frame, hindsight.rated([*hindsight.looks, *riders.values()]))
        job.out.put("unlikely_owners", frame, hindsight.unlikely)
        job.out.put("unlikely", frame, hindsight.rated(np.unique(hindsight.unlikely).tolist()))
    job.state.update(hindsight.state())
