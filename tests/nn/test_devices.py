import threading
import time

import pytest
import torch

from uvos.errors import UserError
from uvos.nn import devices
from uvos.nn.frozen import Linear
from uvos.nn.room import GPU_FRAMES


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(devices, "device", lambda: torch.device("meta"))


@pytest.mark.parametrize(("fitting", "tried"), [(8, {8}), (3, {8, 4, 2}), (1, {8, 4, 2, 1})])
def test_running_out_of_memory_halves_the_batch_and_loses_nothing(card, fitting, tried):
    sizes = set()

    def double(items):
        sizes.add(len(items))
        if len(items) > fitting and 20 in items:
            raise torch.OutOfMemoryError
        return [2 * item for item in items]

    assert list(devices.batched(double, range(48))) == [(item, 2 * item) for item in range(48)]
    assert sizes == tried


def test_frames_that_fit_only_alone_take_turns(card):
    memory = threading.Lock()

    def fill_the_card(items):
        if len(items) > 1 or not memory.acquire(blocking=False):
            raise torch.OutOfMemoryError
        time.sleep(0.02)
        memory.release()
        return items

    assert list(devices.batched(fill_the_card, range(9))) == [(item, item) for item in range(9)]


@pytest.mark.parametrize(
    ("raised", "seen", "message"),
    [
        (torch.OutOfMemoryError, UserError, "too little free memory"),
        (OSError("unreadable"), OSError, "unread"),
    ],
)
def test_a_frame_that_cannot_be_computed_is_the_callers_error(card, raised, seen, message):
    def fail_late(items):
        if 30 in items:
            raise raised
        return items

    with pytest.raises(seen, match=message):
        list(devices.batched(fail_late, range(99)))


def test_a_gpu_works_on_two_more_batches_while_the_caller_writes_and_on_no_others(card):
    all_three, source = threading.Barrier(3, timeout=10), iter(range(999))

    def meet(items):
        if items[0]:
            all_three.wait()
        return items

    stream = devices.batched(meet, source)
    assert next(stream) == (0, 0)
    all_three.wait()
    stream.close()
    assert next(source) == 3 * GPU_FRAMES // 2


@pytest.mark.parametrize("name", ["cpu", "mps"])
def test_a_cpu_or_an_apple_gpu_starts_no_thread_and_reads_nothing_ahead(monkeypatch, name):
    monkeypatch.setattr(devices, "device", lambda: torch.device(name))
    source = iter(range(9))
    stream = devices.batched(lambda items: [threading.current_thread() for _ in items], source)
    assert (next(stream), next(source)) == ((0, threading.current_thread()), 1)


@pytest.mark.parametrize("name", ["cuda:63", "mps"])
def test_a_device_that_is_not_there_is_an_error(monkeypatch, name):
    monkeypatch.setenv("UVOS_DEVICE", name)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match=name):
        devices.device.__wrapped__()


def test_a_mac_uses_its_gpu_unless_told_not_to(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for asked, chosen in {"auto": "mps", "cpu": "cpu"}.items():
        monkeypatch.setenv("UVOS_DEVICE", asked)
        assert devices.device.__wrapped__() == torch.device(chosen)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_frozen_layer_is_as_exact_for_faint_tokens_as_for_loud_ones(monkeypatch, precision):
    monkeypatch.setattr(devices, "precision", lambda: precision)
    random = torch.Generator().manual_seed(0)
    weight, tokens = (torch.randn(*shape, generator=random) for shape in ((320, 384), (2, 5, 384)))
    tokens *= torch.tensor([0, 0.01, 1, 100, 1e4])[:, None]
    bias = torch.linspace(-0.1, 0.1, 320)
    expected = tokens @ weight.T + bias
    found = Linear(weight, bias)(tokens.to(devices.device(), devices.precision())).cpu()
    assert ((found - expected).norm(dim=-1) < 0.02 * expected.norm(dim=-1)).all()


def test_a_card_too_old_for_pytorch_leaves_the_cpu_and_a_note(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setenv("UVOS_DEVICE", "auto")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert devices.device.__wrapped__() == torch.device("cpu")
    assert "no kernel image" in caplog.text
