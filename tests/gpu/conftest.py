import pytest
import torch

from uvos.nn import devices


@pytest.fixture(autouse=True)
def use_device(monkeypatch):
    """Chooses a device as a user does. Every test here starts on the GPU, or skips."""
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")

    def forget():
        devices.device.cache_clear()
        devices.precision.cache_clear()

    def use(name):
        monkeypatch.setenv("UVOS_DEVICE", name)
        forget()

    use("cuda")
    yield use
    forget()
