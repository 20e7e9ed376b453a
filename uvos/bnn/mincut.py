"""The exact minimum of a two-label Potts energy (equation 8)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from uvos.errors import UserError


@dataclass(frozen=True)
class Energy:
    unary: np.ndarray
    """(n, 2): each vertex's cost as background and as foreground."""
    edges: np.ndarray
    """(m, 2) vertices, the lower first."""
    pairwise: np.ndarray
    """(m,): what an edge costs when its ends differ. Never negative."""

    def in_integers(self) -> Energy:
        """The same problem in the int32 that both solvers need, less the edges that round to nothing.

        No flow exceeds the sum of the unary terms, and pyGCO refuses any single term above ten million.
        """
        unary = self.unary - self.unary.min(1, keepdims=True)
        pairwise = self.pairwise.clip(max=2 * unary.sum())  # An edge that costly is never cut anyway.
        scale = 1 / max(unary.sum() / 2**29, max(unary.max(), pairwise.max(initial=0)) / 2**20, 1e-12)
        unary, pairwise = (np.rint(costs * scale).astype(np.int32) for costs in (unary, pairwise))
        return Energy(unary, self.edges[pairwise > 0], pairwise[pairwise > 0])


def cut_with_scipy(energy: Energy) -> np.ndarray:
    """(n,) bool. Foreground is what the source reaches after a maximum flow; ties go to background."""
    energy = energy.in_integers()
    count = len(energy.unary)
    source, sink, vertices = count, count + 1, np.arange(count)
    first, second = energy.edges.T
    tails = np.concatenate([np.full(count, source), vertices, first, second])
    heads = np.concatenate([vertices, np.full(count, sink), second, first])
    costs = np.concatenate([*energy.unary.T, energy.pairwise, energy.pairwise])
    capacity = csr_array((costs, (tails.astype(np.int32), heads.astype(np.int32))), (count + 2, count + 2))
    unsaturated = (capacity - maximum_flow(capacity, source, sink).flow) > 0
    return np.isin(vertices, breadth_first_order(unsaturated, source, return_predecessors=False))


def cut_with_pygco(energy: Energy) -> np.ndarray:
    """(n,) bool. With two labels, one expansion from all background is already the global minimum."""
    try:
        from gco import GCO
    except ImportError as error:
        raise UserError("bnn.cut.solver is pygco, which needs gco-wrapper: run `make solvers`") from error

    energy = energy.in_integers()
    if not len(energy.edges):  # pyGCO fails on a graph without edges.
        return energy.unary.argmin(1) == 1
    graph = GCO()
    graph.create_general_graph(len(energy.unary), 2)
    graph.set_data_cost(np.ascontiguousarray(energy.unary))
    graph.set_all_neighbors(*energy.edges.T, energy.pairwise)
    graph.expansion_on_alpha(1)
    labels = graph.get_labels()
    graph.destroy_graph()
    return labels == 1


SOLVERS = {"scipy": cut_with_scipy, "pygco": cut_with_pygco}
