from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from torch import nn

from uvos import weights
from uvos.errors import UserError
from uvos.nn import devices
from uvos.training.loop import TrainingSetup, fit
from uvos.training.muon import Muon


def build():
    return nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Dropout(0.05), nn.Linear(32, 1))


def train(folder, interrupt_at=None):
    setup = TrainingSetup(folder / "net.safetensors", folder)
    network, calls = setup.network(build), []

    def loss_of(random):
        calls.append(None)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        inputs = torch.from_numpy(random.standard_normal((32, 16), "float32"))
        return (network(inputs)[:, 0] - inputs[:, 0].abs()).square().mean()

    fit(setup, network, loss_of, steps=200, optimiser=Muon(network.parameters(), 2e-2))
    setup.save(network, data="noise")
    return network, len(calls)


def test_a_resumed_run_ends_as_an_undisturbed_one(tmp_path):
    whole, _ = train(tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "resumed", interrupt_at=150)
    resumed, steps = train(tmp_path / "resumed")
    assert steps == 100
    assert all(map(torch.equal, whole.parameters(), resumed.parameters(), strict=False))

    losses = [float(row.split(",")[1]) for row in (tmp_path / "resumed/loss.csv").read_text().split()[1:]]
    assert len(losses) == 200
    assert sum(losses[-10:]) < 0.1 * sum(losses[:10])
    record = weights.record(tmp_path / "resumed/net.safetensors")
    assert record == {"data": "noise", "seed": 0, "cost": record["cost"]}


def test_the_record_has_the_time_before_a_resume_too_and_the_peak_memory(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=5000, monotonic=lambda: clock.now)
    monkeypatch.setattr("uvos.training.cost.time", clock)

    def loss_of(_):
        clock.now += 10
        return network.weight.sum()

    for steps in (2, 5):
        clock.now += 1000
        setup = TrainingSetup(tmp_path / "net.safetensors", tmp_path)
        network = setup.network(lambda: nn.Linear(1, 1))
        fit(setup, network, loss_of, steps=steps, optimiser=torch.optim.SGD(network.parameters()))
    resident = psutil.Process().memory_info().rss / 1e9
    setup.save(network)
    cost = weights.record(setup.output)["cost"]
    assert cost["seconds"] == 50
    assert resident - 0.02 <= cost["peak_memory_gb"] < psutil.virtual_memory().total / 1e9
    assert (cost["device"] == "cpu") == (devices.device().type == "cpu")


def test_steps_are_clipped_and_follow_a_warm_up_and_a_cosine(tmp_path):
    setup = TrainingSetup(tmp_path / "net.safetensors", tmp_path)
    network, positions = setup.network(lambda: nn.Linear(1, 1, bias=False)), []

    def loss_of(_):
        positions.append(network.weight.item())
        return 1000 * network.weight.sum()

    fit(setup, network, loss_of, steps=100, optimiser=torch.optim.SGD(network.parameters(), 0.2))
    steps = -np.diff(positions)
    assert steps[[0, 4, 50, 98]] == pytest.approx([0.02, 1, 0.5, 0.01], abs=0.006)


def test_weights_of_another_network_are_refused_by_name(tmp_path):
    weights.save(build(), tmp_path / "other.safetensors", {})
    with pytest.raises(UserError, match=r"other\.safetensors: not weights for Linear"):
        weights.load(nn.Linear(2, 2), tmp_path / "other.safetensors")


def test_shipped_weights_are_small_and_have_whole_records():
    files = list(weights.shipped("any").parent.glob("*.safetensors"))
    assert 0 < sum(file.stat().st_size for file in files) <= 30e6
    for file in files:
        assert all(weights.record(file).get(key) for key in ("data", "recipe", "score", "licence")), file
