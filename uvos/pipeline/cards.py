"""``python -m uvos.pipeline.cards DEVICE`` prints, as JSON, what PyTorch makes of the GPUs.

Only PyTorch knows how it numbers them and which it can use. It is asked in a process of its own, so that
the scheduler holds no memory on any card.
"""

import json
import sys

import torch

from uvos.nn import devices


def survey(device: str) -> tuple[list[tuple[int, str, int]], list[str]]:
    """Each usable card's number, UUID and free mebibytes, and what is wrong with the others."""
    usable, faults = [], []
    chosen = device.partition(":")[2]
    for index in [int(chosen)] if chosen else range(max(1, torch.cuda.device_count())):
        if fault := devices.fault_of_gpu(index):
            faults.append(fault)
        else:
            uuid, (free, _) = torch.cuda.get_device_properties(index).uuid, torch.cuda.mem_get_info(index)
            usable.append((index, str(uuid), free // 2**20))
    return usable, faults


if __name__ == "__main__":
    print(json.dumps(survey(sys.argv[1])))
