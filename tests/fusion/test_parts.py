from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import Sam2Model

from tests.clips import WEIGHTS
from tests.cues.test_batched import camera_flow
from tests.fusion.scenarios import SCENARIOS
from uvos import weights
from uvos.cues.features import normalise
from uvos.cues.regions import spread
from uvos.fusion.affinity import affinity
from uvos.fusion.crops import Box, share_windows
from uvos.fusion.encoder import Encoder, Encoding
from uvos.fusion.evidence import Maps
from uvos.fusion.grouping import find_pieces
from uvos.fusion.line_network import LineNetwork
from uvos.fusion.network import Inputs, MotionNetwork, prepare
from uvos.fusion.sam import Outliner, load_sam
from uvos.models import SAM2_TINY
from uvos.nn import devices


def maps_of(contact=0, embedding=0, flow=0, picture=0):
    """Of 32 x 60 cells, all moving."""
    logits = np.full((3, 64, 120), 6, np.float32)
    logits[2] = -6 + 12 * np.kron(np.broadcast_to(contact, (32, 60)), np.ones((2, 2)))
    return Maps.of(
        logits,
        np.zeros((32, 60, 6), np.float32) + np.float32(embedding),
        np.zeros((32, 60, 2), np.float32) + np.float32(flow),
        np.zeros((32, 60, 3), np.uint8) + np.uint8(picture),
        np.ones((8, 15, 768), np.float32),
    )


def never_one(*_):
    return -1


def test_a_wall_of_contact_parts_objects_unless_their_affinity_joins_them():
    moving, contact = np.zeros((2, 32, 60), np.float32)
    moving[5:20, 5:30] = moving[5:10, 50:55] = 0.9
    contact[4:21, 14:16] = 1
    boxes = [Box.around(piece) for piece in find_pieces(moving, maps_of(contact), never_one)]
    assert boxes == [(15, 5, 30, 20), (5, 5, 15, 20), (50, 5, 55, 10)]
    assert len(find_pieces(moving, maps_of(), never_one)) == 2
    assert len(find_pieces(moving, maps_of(contact), lambda *_: 5)) == 2


@pytest.mark.parametrize(("distance", "widths"), [(1.6, [15, 10]), (0.6, [25])])
def test_embeddings_part_objects_where_there_is_no_wall(distance, widths):
    moving, embedding = np.zeros((32, 60), np.float32), np.zeros((32, 60, 6), np.float32)
    moving[5:20, 5:30], embedding[:, 15:, 3] = 0.9, distance
    pieces = find_pieces(moving, maps_of(embedding=embedding), never_one)
    assert [Box.around(piece).shape[1] for piece in pieces] == widths


def test_the_shipped_affinity_parts_what_differs_in_every_way_and_joins_what_does_not():
    left, right = np.zeros((2, 32, 60), bool)
    left[5:20, 5:20] = right[5:20, 20:34] = True
    side, wall = right[..., None], np.abs(np.arange(60) - 19.5) < 2
    same = maps_of(flow=(left | right)[..., None])
    different = maps_of(wall, 0.7 * side, 1.0 * left[..., None] - side, 200 * side)
    judge = partial(affinity, WEIGHTS["affinity"])
    assert judge(different, left, right) == judge(different, right, left) < 0 < judge(same, left, right)


def test_free_cells_go_to_the_nearest_object():
    owners = np.zeros((3, 24), np.uint16)
    owners[:, 6], owners[:, 11] = 700, 3
    assert spread(owners, 4)[1].tolist() == [0] * 2 + [700] * 7 + [3] * 7 + [0] * 8


@pytest.mark.parametrize("seed", range(10))
def test_shared_windows_hold_their_objects_and_stay_in_the_frame(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(30, 900, 2)
    corners = np.sort(random.integers(0, shape[::-1], (6, 2, 2)), 1) + np.array([[0], [1]])
    boxes = {id: Box(*each.ravel().tolist()) for id, each in enumerate(corners)}
    shared = share_windows({id: box.with_margin(tuple(shape)) for id, box in boxes.items()}, 2)
    frame = Box(0, 0, *shape[::-1])
    assert len(shared) <= 2
    assert sorted(id for _, ids in shared for id in ids) == list(boxes)
    for window, ids in shared:
        assert window.joined(frame) == frame
        assert all(window.joined(boxes[id]) == window for id in ids)


def test_before_tuning_the_outliner_is_sam():
    image, truth = SCENARIOS["enters late"].render(0)
    rows, columns = np.arange(1024) * image.shape[0] // 1024, np.arange(1024) * image.shape[1] // 1024
    image, box = image[rows][:, columns], torch.tensor([Box.around(truth[rows][:, columns] > 0)]).float()
    sam = load_sam()
    with devices.inference():
        encoding = Encoder(sam)(image[None])
        prompts = (image[None], np.zeros((1, 256, 256), np.float32), box.numpy() / 1024)
        ours = Outliner(sam).to(devices.device())(*map(devices.tensor, prompts), encoding)
    with torch.no_grad():
        reference = Sam2Model.from_pretrained(SAM2_TINY.fetch())
        theirs = reference(
            normalise(torch.from_numpy(image)[None]), input_boxes=box[None], multimask_output=False
        )
    ours, theirs = ours[0, 2::4, 2::4].cpu() > 0, theirs.pred_masks[0, 0, 0] > 0
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.98


def test_the_decoder_is_sams_to_rounding():
    random, reference = torch.Generator().manual_seed(0), Sam2Model.from_pretrained(SAM2_TINY.fetch())
    levels = [
        torch.randn(1, width, side, side, generator=random)
        for width, side in ((32, 256), (64, 128), (256, 64))
    ]
    box = torch.tensor([[100.0, 300, 700, 520]])
    reference.mask_decoder.dynamic_multimask_via_stability = False
    with torch.no_grad():
        theirs = reference(image_embeddings=levels, input_boxes=box[None], multimask_output=False).pred_masks[
            0
        ]
        outliner = Outliner(load_sam())
        outliner.detail.forward = lambda crops, fine, logits: logits
        ours = outliner(None, torch.zeros(1, 256, 256), box / 1024, Encoding(*levels))
    assert (ours - theirs).abs().max() < 1e-3 * theirs.std()


def test_mixed_precision_does_not_reach_the_camera_fit():
    flows = [camera_flow()]
    parts = np.zeros((48, 64, 3), np.uint8), np.zeros((6, 8, 768), np.int8), np.zeros((5, 48, 64), np.uint8)
    with torch.autocast("cpu", torch.bfloat16):
        assert not prepare(*parts, flows, flows).motion.any()


def test_no_tensor_is_left_on_the_cpu(monkeypatch):
    monkeypatch.setattr(devices, "device", lambda: torch.device("meta"))
    monkeypatch.setattr(devices, "precision", lambda: torch.float32)
    inputs = Inputs(
        np.zeros((2, 3, 768), np.int8),
        np.zeros((8, 12, 16), np.int8),
        *(np.zeros((16, 24, planes), np.uint8) for planes in (3, 5)),
    )
    assert MotionNetwork().to("meta")([inputs] * 2).moving.shape == (2, 16, 24)

    detail, context = torch.zeros(2, 32, 48, 10, device="meta"), torch.zeros(2, 8, 12, 6, device="meta")
    assert LineNetwork().to("meta")(detail, context).shape == (2, 32, 48)

    sam = load_sam()
    encoding = Encoder(sam)(np.zeros((2, 224, 224, 3), np.uint8))
    rough, boxes = torch.zeros(2, 56, 56, device="meta"), torch.zeros(2, 4, device="meta")
    crops = torch.zeros(2, 224, 224, 3, device="meta")
    assert Outliner(sam).to("meta")(crops, rough, boxes, encoding).shape == (2, 224, 224)


def test_motion_weights_from_before_the_scan_load_and_ignore_it(tmp_path):
    stored = {name: value for name, value in load_file(WEIGHTS["fusion"]).items() if "change." not in name}
    save_file(stored, tmp_path / "old.safetensors")
    network, random = weights.load(MotionNetwork(), tmp_path / "old.safetensors"), np.random.default_rng(0)
    assert all(
        torch.equal(network.state_dict()[name].cpu().float(), value.float()) for name, value in stored.items()
    )
    shapes = (2, 3, 768), (8, 12, 16), (16, 24, 3), (16, 24, 5)
    inputs = Inputs(*(random.integers(1, 100, shape, np.uint8) for shape in shapes))
    with devices.inference():
        given, withheld = (
            network([each]).moving for each in (inputs, inputs._replace(change=0 * inputs.change))
        )
    assert torch.equal(given, withheld)
