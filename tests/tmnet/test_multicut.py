import sys
from itertools import combinations

import numpy as np
import pytest

from uvos.errors import UserError
from uvos.tmnet.multicut import _nifty_server, multicut, nifty_environment

HAS_NIFTY = nifty_environment() is not None
SOLVERS = ["bioimage", pytest.param("nifty", marks=pytest.mark.skipif(not HAS_NIFTY, reason="needs nifty"))]


def partitions(count):
    found = [[0]]
    for _ in range(count - 1):
        found = [[*each, label] for each in found for label in range(max(each) + 2)]
    return np.array(found)


def energy(clusters, edges, costs):
    return (clusters[..., edges[:, 0]] != clusters[..., edges[:, 1]]) @ costs


@pytest.mark.parametrize("solver", SOLVERS)
def test_reaches_the_exhaustive_optimum_on_nearly_all_small_graphs(solver):
    random = np.random.default_rng(0)
    everything, complete = partitions(7), np.array(list(combinations(range(7), 2)))
    optimal = 0
    for _ in range(100):
        edges = random.permutation(complete)[:15]
        costs = random.normal(size=len(edges))
        reached = energy(multicut(7, edges, costs, solver), edges, costs)
        optimal += reached == pytest.approx(energy(everything, edges, costs).min())
    assert optimal >= 90


@pytest.mark.parametrize("solver", SOLVERS)
def test_kernighan_lin_undoes_a_greedy_mistake(solver):
    # Contraction takes the strongest edge, 0-1, first. The best cut parts exactly those two.
    edges = np.array([[0, 1], [0, 2], [0, 3], [2, 3], [1, 2], [1, 3]])
    clusters = multicut(4, edges, np.array([5.0, 4, 4, 3, -5, -5]), solver)
    assert clusters[0] == clusters[2] == clusters[3] != clusters[1]


@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_nodes_without_edges_stay_apart(nodes):
    assert multicut(nodes, np.zeros((0, 2), int), np.zeros(0), "bioimage").tolist() == list(range(nodes))


@pytest.fixture
def no_solvers(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path))
    _nifty_server.cache_clear()


def test_a_missing_nifty_says_what_to_do(no_solvers):
    with pytest.raises(UserError, match="conda-forge"):
        multicut(2, np.array([[0, 1]]), np.ones(1), "nifty")


def test_a_nifty_that_dies_is_one_line(no_solvers, tmp_path):
    for name in ("conda-meta/nifty-1.2.4-0.json", "bin/python"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("#!/bin/sh\nexit 7\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(UserError, match="status 7"):
        multicut(2, np.array([[0, 1]]), np.ones(1), "nifty")
