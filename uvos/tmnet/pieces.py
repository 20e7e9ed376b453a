"""From one frame's affinities to its objects, by two multicuts (section III-C).

The first is the paper's, between neighbouring pixels or superpixels, with one more node that stands for the
background. The second, between all the pieces that are left, rejoins what an occluder has split.
"""

from dataclasses import dataclass

import numpy as np
from bioimage_cpp.segmentation import label, watershed_from_affinities
from scipy.ndimage import distance_transform_edt, maximum_filter, minimum_filter, minimum_filter1d
from scipy.sparse import csr_array
from scipy.special import logit

from uvos.io.frames import resize
from uvos.tmnet.evidence import Evidence, distant_affinity
from uvos.tmnet.multicut import multicut
from uvos.tmnet.stages import MulticutSettings

SUPERPIXEL = 8
"""The largest side of a superpixel's seed, in the network's pixels."""
SURE = 0.25
"""The foreground logit beyond which a pixel may be part of a seed."""
ONE_ORIGIN, TWO_ORIGINS = 1.5, -2.5
"""The logit that two regions gain by coming from one object of the last frame, or from two."""
APART = 0.8
"""The logit that two regions lose by being two: identities were trained on places mostly of one piece."""
CONTACT_WEIGHT = 0.4
"""Of affinity against kinship, in the second multicut."""
FRAGMENT, FRAGMENT_SUPPORT = 0.15, 1.5
"""A piece this much smaller than another is often its limb, and gains this logit whatever lies between."""
SMALLEST = 4e-4
"""The smallest object, as a share of the frame."""


@dataclass(frozen=True)
class Regions:
    """A partition of the frame, with what the multicuts need to know of each of its n regions."""

    area: np.ndarray
    foreground: np.ndarray
    """The mean logit."""
    identity: np.ndarray
    origin: np.ndarray
    """The object of the last frame from which most of the region comes, or 0."""

    def kinship(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Logits that pairs of regions are parts of one object, whether or not they touch."""
        before = self.origin[first], self.origin[second]
        history = np.where(before[0] == before[1], ONE_ORIGIN, TWO_ORIGINS) * (np.minimum(*before) > 0)
        return distant_affinity(self.identity[first], self.identity[second]) + history - APART


def describe(regions: np.ndarray, evidence: Evidence, previous: np.ndarray) -> Regions:
    """Measure (H, W) ``regions``, numbered from 0. ``previous`` is as for ``find_objects``."""
    flat = regions.ravel()
    area = np.bincount(flat)
    means = csr_array((1 / area[flat].astype(np.float32), (flat, np.arange(flat.size))))
    identity = means @ resize(evidence.identity, regions.shape).reshape(flat.size, -1)
    ids = np.unique(previous)
    origin = ids[(means @ (previous.reshape(-1, 1) == ids).astype(np.float32)).argmax(1)]
    return Regions(area, means @ evidence.foreground.ravel(), identity, origin)


def superpixels(evidence: Evidence) -> np.ndarray:
    """Regions from 0, flooded from seeds along the strongest affinities so that they meet at the weakest.

    A seed is a connected patch within one cell of a lattice. It keeps clear of doubtful foreground and of
    the valleys of the affinities.
    """
    side = np.select([evidence.foreground > SURE, evidence.foreground < -SURE], [1, 2])
    for across, axis in zip(evidence.affinities, (1, 0), strict=True):
        side[(across < 0) & (across == minimum_filter1d(across, 3, axis))] = 0
    rows, columns = (np.arange(length) // SUPERPIXEL % 2 for length in side.shape)
    colour = side + 2 * rows[:, None] + 4 * columns
    seeds = label(colour * (side > 0), connectivity=1)
    return watershed_from_affinities(evidence.affinities, [(0, 1), (1, 0)], seeds).clip(1).astype(np.intp) - 1


def boundaries(regions: np.ndarray, affinities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (E, 2) pairs of regions that touch, the length of each boundary, and its mean affinity."""
    first = np.concatenate([regions[:, :-1].ravel(), regions[:-1].ravel()])
    second = np.concatenate([regions[:, 1:].ravel(), regions[1:].ravel()])
    values = np.concatenate([affinities[0, :, :-1].ravel(), affinities[1, :-1].ravel()])
    apart = first != second
    first, second, count = first[apart], second[apart], regions.max() + 1
    keys = np.minimum(first, second) * count + np.maximum(first, second)
    pairs, which, length = np.unique(keys, return_inverse=True, return_counts=True)
    return np.stack(np.divmod(pairs, count), 1), length, np.bincount(which, values[apart]) / length


def cut_pieces(evidence: Evidence, previous: np.ndarray, settings: MulticutSettings) -> np.ndarray:
    """The first multicut: (H, W) connected pieces of moving objects, numbered from 1."""
    shape = evidence.foreground.shape
    nodes = (
        superpixels(evidence) if settings.graph == "superpixels" else np.arange(np.prod(shape)).reshape(shape)
    )
    regions = describe(nodes, evidence, previous)
    pairs, length, affinity = boundaries(nodes, evidence.affinities)
    moving = regions.foreground[pairs].min(1) > 0
    signed = affinity - logit(settings.cut_below) + moving * regions.kinship(*pairs.T)

    count = len(regions.area)
    to_background = np.stack([np.arange(count), np.full(count, count)], 1)
    costs = np.concatenate([length * signed, -regions.area * regions.foreground])
    clusters = multicut(count + 1, np.concatenate([pairs, to_background]), costs, settings.solver)[:-1]
    # A still object has boundaries too, and they may cut it loose from the background.
    moves = np.bincount(clusters, regions.area * regions.foreground) > 0
    return (np.cumsum(moves) * moves)[clusters][nodes]


def without_slivers(pieces: np.ndarray) -> np.ndarray:
    """Pieces that are nowhere three pixels wide join the nearest wider one, whose contacts they hide."""
    wide = np.unique(pieces[minimum_filter(pieces, 3) == maximum_filter(pieces, 3)])
    solid = np.isin(pieces, wide[wide > 0])
    if not solid.any():
        return pieces
    nearest = distance_transform_edt(~solid, return_distances=False, return_indices=True)
    return pieces[*nearest] * (pieces > 0)


def join_pieces(
    pieces: np.ndarray, evidence: Evidence, previous: np.ndarray, settings: MulticutSettings
) -> np.ndarray:
    """The second multicut: (H, W) objects, numbered from 1."""
    regions = describe(pieces, evidence, previous)
    count = len(regions.area)
    pairs, _, affinity = boundaries(without_slivers(pieces), evidence.affinities)
    contact = np.zeros((count, count))
    contact[*pairs.T] = affinity

    first, second = np.add(np.triu_indices(count - 1, 1), 1)
    smaller, larger = np.sort([regions.area[first], regions.area[second]], 0)
    support = np.where(smaller < FRAGMENT * larger, FRAGMENT_SUPPORT, CONTACT_WEIGHT * contact[first, second])
    signed = regions.kinship(first, second) + support - logit(settings.cut_below)
    costs = signed * smaller  # Or the slivers along a boundary, which take to both sides, would bridge it.
    objects = multicut(count - 1, np.stack([first, second], 1) - 1, costs, settings.solver)
    large = np.bincount(objects, regions.area[1:]) >= SMALLEST * pieces.size
    return np.append(0, (np.cumsum(large) * large)[objects])[pieces]


def find_objects(evidence: Evidence, previous: np.ndarray, settings: MulticutSettings) -> np.ndarray:
    """(H, W) objects, numbered from 1. ``previous`` holds the last frame's ids, carried along the flow."""
    if evidence.foreground.max() <= SURE:
        return np.zeros(previous.shape, np.intp)
    return join_pieces(cut_pieces(evidence, previous, settings), evidence, previous, settings)
