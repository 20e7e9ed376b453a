import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from torch import nn

from tests.cues.seeded import seeded_weights
from uvos.cues import checkpoints
from uvos.errors import UserError

WEIGHTS = seeded_weights(nn.Conv2d(2, 3, 1))
PREFIXED = {f"module.{name}": value for name, value in WEIGHTS.items()}


class TouchesWhenUnpickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
@pytest.mark.parametrize(
    "content",
    [WEIGHTS, PREFIXED, {"epoch": 0, "best_EPE": 1e10, "state_dict": WEIGHTS}, {"state_dict": PREFIXED}],
    ids=["bare", "prefixed", "wrapped", "both"],
)
def test_every_layout_loads(tmp_path, content, zipped):
    torch.save(content, tmp_path / "net.pth.tar", _use_new_zipfile_serialization=zipped)
    network = checkpoints.load(nn.Conv2d(2, 3, 1), tmp_path / "net.pth.tar")
    torch.testing.assert_close(dict(network.cpu().state_dict()), WEIGHTS)


def test_a_checkpoint_saved_from_a_gpu_loads_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:7")
    torch.save(WEIGHTS, tmp_path / "net.pth", _use_new_zipfile_serialization=False)
    assert b"cuda:7" in (tmp_path / "net.pth").read_bytes()
    torch.testing.assert_close(checkpoints.read(tmp_path / "net.pth"), WEIGHTS)


def test_legacy_tensors_keep_their_type_and_layout_and_must_be_whole(tmp_path):
    grid, path = torch.arange(24.0).view(4, 6), tmp_path / "net.pth"
    content = {"part": grid[1:, 2::2].T, "grid": nn.Parameter(grid), "count": torch.tensor(7)}
    content |= {"half": grid.bfloat16(), "none": torch.zeros(0, 3)}
    torch.save(content, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(checkpoints.read(path), content)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="not a complete"):
        checkpoints.read(path)


@pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
def test_code_in_a_checkpoint_is_refused_and_not_run(tmp_path, zipped):
    content = {"state_dict": WEIGHTS, "extra": TouchesWhenUnpickled(tmp_path / "touched")}
    torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match="more than plain tensors"):
        checkpoints.read(tmp_path / "net.pth")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("<!DOCTYPE html><title>Too large to scan for viruses</title>"),
        lambda path: path.write_bytes(path.read_bytes()[:400]),
        lambda path: torch.save([1, 2], path),
        lambda path: torch.save({"weight": WEIGHTS["weight"]}, path),
        lambda path: torch.save(nn.Conv2d(2, 4, 1).state_dict(), path),
    ],
    ids=["empty", "web page", "cut short", "list", "missing tensor", "other shapes"],
)
def test_a_wrong_file_is_named_in_one_line(tmp_path, write):
    torch.save(WEIGHTS, path := tmp_path / "net.pth")
    write(path)
    with pytest.raises(UserError, match=r"\A[^\n]*net\.pth: [^\n]+\Z"):
        checkpoints.load(nn.Conv2d(2, 3, 1), path)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("flownet2", None, "weights.flownet2 is not set.*NVIDIA/flownet2-pytorch.*research only"),
        ("rcf_vgg16", "gone.pth", "gone.pth: no such file.*yun-liu/RCF-PyTorch.*CC BY-NC-SA"),
    ],
)
def test_a_missing_checkpoint_says_where_to_get_it_and_its_licence(tmp_path, name, source, message):
    with pytest.raises(UserError, match=message):
        checkpoints.locate(name, source, tmp_path)


def test_a_url_is_downloaded_once(tmp_path):
    torch.save(WEIGHTS, tmp_path / "net.pth")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        url = f"http://127.0.0.1:{server.server_port}/net.pth"
        threading.Thread(target=server.handle_request, daemon=True).start()
        path = checkpoints.locate("flownet2", url, tmp_path / "downloads")
    torch.testing.assert_close(checkpoints.read(path), WEIGHTS)
    assert checkpoints.locate("flownet2", url, tmp_path / "downloads") == path


def test_the_workflow_can_look_for_checkpoints_without_importing_torch():
    code = "import sys, uvos.cues.checkpoints; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
