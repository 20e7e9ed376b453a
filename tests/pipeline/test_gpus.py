import os
import shlex
import sys
import tempfile
from contextlib import ExitStack

import pytest

from tests.pipeline import stand_in_torch
from tests.pipeline.checkout import REPOSITORY, Checkout, sliding_square, write_frames
from uvos.errors import UserError
from uvos.pipeline import gpus

THREE_CARDS = [["a", 19000, True], ["b", 900, True], ["c", 12500, True]]
UNUSABLE = {
    "a build without CUDA": None,
    "driver is too old": "The NVIDIA driver is too old",
    "no kernel image": [["a", 7000, False]],
}


@pytest.fixture
def slots(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)

    def slots_on(cards, device, **environment):
        environment |= stand_in_torch.install(tmp_path, cards)
        environment["PYTHONPATH"] += f":{REPOSITORY}"
        os.environ.update(environment)
        assignments = [f"{name}={value}" for name, value in environment.items()]
        return gpus.slots(device, shlex.join(["env", *assignments, sys.executable, "-m"]))

    return slots_on


@pytest.mark.parametrize(
    ("device", "visible", "expected"),
    [
        ("auto", None, "0:a 1:b 2:c 0:a 2:c 0:a"),
        ("cpu", None, ""),
        ("auto", "", ""),
        ("cuda", "2,GPU-b", "2:c GPU-b:b 2:c"),
        ("cuda:0", "2,1", "2:c 2:c"),
        ("cuda:2", None, "2:c 2:c"),
    ],
)
def test_pytorchs_cards_take_turns_for_as_many_jobs_as_fit(slots, device, visible, expected):
    narrowed = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    assert slots(THREE_CARDS, device, **narrowed) == expected.split()


@pytest.mark.parametrize(("device", "cards"), [("cuda:3", THREE_CARDS), ("cuda", None)])
def test_a_card_that_was_asked_for_must_be_usable(slots, device, cards):
    with pytest.raises(UserError, match=f"device {device} was asked for"):
        slots(cards, device)


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_card_has_no_slot_and_one_note(slots, capsys, cause):
    assert slots(UNUSABLE[cause], "auto") == []
    (note,) = capsys.readouterr().err.splitlines()
    assert "run on the CPU" in note and cause in note


def test_an_old_card_does_not_keep_a_new_one_idle(slots, capsys):
    assert slots([["old", 7000, False], ["new", 7000, True]], "auto") == ["1:new"]
    assert "cuda:0" in capsys.readouterr().err


def test_a_slot_is_held_by_one_job_until_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    choices = ["0:a", "1:b", "0:a"]
    with ExitStack() as running:
        assert running.enter_context(gpus.holding(choices)) == "0"
        with gpus.holding(choices) as second:
            assert (second, running.enter_context(gpus.holding(choices))) == ("1", "0")
        assert running.enter_context(gpus.holding(choices)) == "1"


def test_beside_an_unusable_card_jobs_do_not_queue_for_it(tmp_path):
    checkout = Checkout.copy(tmp_path / "checkout")
    write_frames(checkout.root / "square", sliding_square(3)[0])
    machine = stand_in_torch.install(tmp_path / "machine", UNUSABLE["no kernel image"])
    console = checkout.run(input="square", environment=machine)
    assert "gpu_slots" not in console
    assert console.count("run on the CPU") == 1
