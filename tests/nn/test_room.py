"""Running out of a GPU's memory outside a batch, as in carrying. The ``meta`` device stands in for it."""

import threading

import numpy as np
import pytest
import torch

from tests.pipeline.checkout import sliding_square, write_frames
from uvos.cues import dis, flow
from uvos.errors import UserError
from uvos.nn import devices
from uvos.pipeline.computing import perform, reader
from uvos.pipeline.planning import make_plan
from uvos.settings import parse

FRAMES, _ = sliding_square(10)
ERRORS = (
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)."),
)


@pytest.fixture
def flow_on_a_card(tmp_path, monkeypatch):
    """Performs the ``flow`` job. After each batch, ``beside`` gets its size, and whether it had a thread."""
    plan = make_plan(parse({"input": write_frames(tmp_path / "cam", FRAMES), "results": tmp_path / "out"}))
    jobs = plan.stage_jobs(*plan.videos.values(), "fusion")
    frames, job = (each for each in jobs if each.rule in ("frames", "flow"))
    perform(plan, frames, plan.results, 1)
    monkeypatch.setattr(devices, "device", lambda: torch.device("meta"))

    def search(batch):
        apart = threading.current_thread() is not threading.main_thread()
        return [(dis.dense_inverse_search(a.grey, b.grey), len(batch), apart) for a, b in batch]

    def run(beside):
        def links(_, pairs):
            for number, (pair, (forward, *batch)) in enumerate(devices.batched(search, pairs)):
                if number == 5:
                    beside(*batch)
                yield pair, (forward, -forward)

        monkeypatch.setitem(flow.MODELS, "dis", links)
        perform(plan, job, plan.results, 1)
        return np.stack([reader(plan, [job], plan.results, 1).get("forward", each) for each in job.frames])

    return run


@pytest.mark.parametrize(("fitting", "error"), [(2, ERRORS[0]), (1, ERRORS[1])])
def test_the_job_starts_over_with_fewer_frames_and_gives_the_same(flow_on_a_card, fitting, error):
    tried = []

    def carry(*batch):
        tried.append(batch)
        if batch[0] > fitting:
            raise error

    found = flow_on_a_card(carry)
    assert tried == [(8, True), (2, True), (1, False)][: 4 - fitting]
    assert found.any() and np.array_equal(found, flow_on_a_card(lambda *_: None))


@pytest.mark.parametrize(
    ("raised", "seen", "message", "attempts"),
    [
        (ERRORS[0], UserError, "too little free memory", 3),
        (RuntimeError("shapes"), RuntimeError, "shapes", 1),
    ],
)
def test_no_room_at_all_is_one_line_and_no_other_error_is_tried_again(
    flow_on_a_card, tmp_path, raised, seen, message, attempts
):
    tried = []

    def carry(*batch):
        tried.append(batch)
        raise raised

    with pytest.raises(seen, match=message):
        flow_on_a_card(carry)
    assert len(tried) == attempts
    assert not list(tmp_path.glob("out/cache/flow/*/*/*"))
