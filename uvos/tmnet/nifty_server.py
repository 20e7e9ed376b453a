"""Solves the multicuts that arrive pickled on stdin, until it closes.

nifty has no build for our Python, so this runs as a script in nifty's environment, without uvos.
"""

import pickle
import sys


def serve() -> None:
    from nifty.graph import undirectedGraph
    from nifty.graph.opt.multicut import multicutObjective

    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        nodes, edges, costs = pickle.load(sys.stdin.buffer)
        graph = undirectedGraph(nodes)
        graph.insertEdges(edges)
        objective = multicutObjective(graph, costs)
        clusters = objective.kernighanLinFactory(warmStartGreedy=True).create(objective).optimize()
        pickle.dump(clusters.tolist(), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
