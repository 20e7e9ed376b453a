"""From one frame's affinities to its objects, by two multicuts (section III-C).

The first is the paper's, between neighbouring pixels or superpixels, with one more node that stands for the
background. The second, between all the pieces that are left, rejoins what an occluder has split.

The background node names the background, holes included, and stops leaks through a gap in a boundary. The
second multicut's edges are ordinary ones, since lifted edges cannot join what is disconnected.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from bioimage_cpp.segmentation import label, watershed_from_affinities
from scipy.ndimage import distance_transform_edt, maximum_filter, minimum_filter, minimum_filter1d
from scipy.sparse import csr_array
from scipy.special import logit

from uvos.io.frames import resize
from uvos.tmnet.evidence import Evidence
from uvos.tmnet.multicut import multicut
from uvos.tmnet.stages import MulticutSettings

SUPERPIXEL = 8
"""The largest side of a superpixel's seed, in the network's pixels."""
SEED_LOGIT = 0.25
"""The foreground logit beyond which a pixel may be part of a seed."""
SEPARATION_BIAS = 0.8
"""A logit taken off the affinity of two regions, since most pairs in training lay within one region."""
CONTACT_WEIGHT = 0.4
"""Of the affinity along a shared boundary against that of the identities, in the second multicut."""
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
    alike: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def identity_affinity(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Logits that pairs of regions are parts of one object, whether or not they touch."""
        return self.alike(self.identity[first], self.identity[second]) - SEPARATION_BIAS


def describe(regions: np.ndarray, evidence: Evidence) -> Regions:
    """Measure (H, W) ``regions``, numbered from 0."""
    flat = regions.ravel()
    area = np.bincount(flat)
    means = csr_array((1 / area[flat].astype(np.float32), (flat, np.arange(flat.size))))
    identity = means @ resize(evidence.identity, regions.shape).reshape(flat.size, -1)
    return Regions(area, means @ evidence.foreground.ravel(), identity, evidence.alike)


def graph_nodes(affinities: np.ndarray, sides: np.ndarray, settings: MulticutSettings) -> np.ndarray:
    """Pixels or superpixels, from 0. Those grow from seeds along the strongest affinities to the weakest.

    A seed is a connected patch within one cell of a lattice, clear of the valleys of the affinities, and
    with one value in ``sides``, which is 1 or 2, or 0 where no seed may lie.
    """
    if settings.graph == "pixels":
        return np.arange(sides.size).reshape(sides.shape)
    for across, axis in zip(affinities, (1, 0), strict=True):
        sides = sides * ~((across < 0) & (across == minimum_filter1d(across, 3, axis)))
    rows, columns = (np.arange(length) // SUPERPIXEL % 2 for length in sides.shape)
    colour = sides + 2 * rows[:, None] + 4 * columns
    seeds = label(colour * (sides > 0), connectivity=1)
    return watershed_from_affinities(affinities, [(0, 1), (1, 0)], seeds).clip(1).astype(np.intp) - 1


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


def cut_pieces(evidence: Evidence, settings: MulticutSettings) -> np.ndarray:
    """The first multicut: (H, W) connected pieces of moving objects, numbered from 1."""
    sides = np.select([evidence.foreground > SEED_LOGIT, evidence.foreground < -SEED_LOGIT], [1, 2])
    nodes = graph_nodes(evidence.affinities, sides, settings)
    regions = describe(nodes, evidence)
    pairs, length, affinity = boundaries(nodes, evidence.affinities)
    moving = regions.foreground[pairs].min(1) > 0
    signed = affinity - logit(settings.cut_below) + moving * regions.identity_affinity(*pairs.T)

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


def join_pieces(pieces: np.ndarray, evidence: Evidence, settings: MulticutSettings) -> np.ndarray:
    """The second multicut: (H, W) objects, numbered from 1."""
    regions = describe(pieces, evidence)
    count = len(regions.area)
    pairs, _, affinity = boundaries(without_slivers(pieces), evidence.affinities)
    contact = np.zeros((count, count))
    contact[*pairs.T] = affinity

    first, second = np.add(np.triu_indices(count - 1, 1), 1)
    smaller, larger = np.sort([regions.area[first], regions.area[second]], 0)
    support = np.where(smaller < FRAGMENT * larger, FRAGMENT_SUPPORT, CONTACT_WEIGHT * contact[first, second])
    signed = regions.identity_affinity(first, second) + support - logit(settings.cut_below)
    costs = signed * smaller  # Or the slivers along a boundary, which take to both sides, would bridge it.
    objects = multicut(count - 1, np.stack([first, second], 1) - 1, costs, settings.solver)
    large = np.bincount(objects, regions.area[1:]) >= SMALLEST * pieces.size
    return np.append(0, (np.cumsum(large) * large)[objects])[pieces]


def find_objects(evidence: Evidence, settings: MulticutSettings) -> np.ndarray:
    """(H, W) objects, numbered from 1."""
    if evidence.foreground.max() <= SEED_LOGIT:
        return np.zeros(evidence.foreground.shape, np.intp)
    return join_pieces(cut_pieces(evidence, settings), evidence, settings)
