"""Minimum-cost multicut, or correlation clustering: greedy additive edge contraction, then Kernighan-Lin.

On 19 superpixel graphs of about 900 nodes from held-back frames, nifty 1.2.4 and bioimage-cpp 0.10.0 cut the
same edges.
"""

import atexit
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from bioimage_cpp.graph import UndirectedGraph
from bioimage_cpp.graph import multicut as solvers

from uvos.errors import UserError
from uvos.tmnet import nifty_server
from uvos.tmnet.stages import Solver


def multicut(nodes: int, edges: np.ndarray, costs: np.ndarray, solver: Solver) -> np.ndarray:
    """Each node's cluster, numbered from 0, so that the cut edges cost as little as possible.

    ``edges`` is (E, 2), each pair once. A positive cost holds its ends together; a negative one parts them.
    """
    if not len(edges):
        return np.arange(nodes)
    solve = _with_nifty if solver == "nifty" else _with_bioimage
    return np.unique(solve(nodes, edges.astype(np.uint64), costs.astype(np.float64)), return_inverse=True)[1]


def _with_bioimage(nodes: int, edges: np.ndarray, costs: np.ndarray) -> np.ndarray:
    objective = solvers.MulticutObjective(UndirectedGraph.from_edges(nodes, edges), costs)
    solvers.GreedyAdditiveMulticut().optimize(objective)
    return solvers.KernighanLinMulticut().optimize(objective)


def _with_nifty(nodes: int, edges: np.ndarray, costs: np.ndarray) -> np.ndarray:
    server = _nifty_server()
    assert server.stdin and server.stdout
    try:
        pickle.dump((nodes, edges, costs), server.stdin)
        server.stdin.flush()
        return np.array(pickle.load(server.stdout))
    except (BrokenPipeError, EOFError) as error:
        _nifty_server.cache_clear()
        raise UserError(f"nifty, in {nifty_environment()}, ended with status {server.wait()}") from error


def nifty_environment() -> Path | None:
    """The active conda environment if it has nifty, or else the one that ``make nifty`` built."""
    places = filter(None, [os.environ.get("CONDA_PREFIX"), Path(sys.prefix, "nifty")])
    return next((path for path in map(Path, places) if any(path.glob("conda-meta/nifty-[0-9]*"))), None)


@cache
def _nifty_server() -> subprocess.Popen[bytes]:
    if not (environment := nifty_environment()):
        raise UserError(
            "tmnet.multicut.solver: nifty is missing; `make nifty` or `--sdm conda` gets it from conda-forge "
            "(PyPI's is unrelated)"
        )
    command = [str(environment / "bin/python"), "-I", nifty_server.__file__]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(server.communicate)
    return server
