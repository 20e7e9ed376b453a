"""Time every way into uvos, from frames to PNG masks with a cold cache, against SAM 2.1 video propagation.

python benchmarks/speed.py DAVIS2016_ROOT [--only WORD ...]

Run it on an idle machine. Both sides get every core, and the GPU unless CUDA_VISIBLE_DEVICES is empty.
It prints Markdown tables, and exits with status 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.io.masks import read_mask
from uvos.models import SAM2_TINY

CLIPS = ("car-shadow", "dog", "libby", "drift-straight")
RATIOS = {"fusion fast": 45, "fusion balanced": 20, "fusion best": 4, "bnn": 22, "tmnet": 19}
UVOS = (sys.executable, "-m", "uvos")
REPOSITORY = Path(__file__).parents[1]
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
"""A small process to start each command from, since a child's peak memory begins at its parent's."""


@dataclass
class Timing:
    name: str
    frames: int
    seconds: float
    core_seconds: float
    megabytes: float
    stages: dict[str, float] = field(default_factory=dict)
    """Seconds spent in each stage's jobs."""
    cache_bytes: int = 0

    def row(self, baseline: float) -> str:
        total = sum(self.stages.values())
        largest = sorted(self.stages.items(), key=lambda item: -item[1])
        shares = ", ".join(
            f"{name} {100 * seconds / total:.0f}" for name, seconds in largest if seconds > total / 50
        )
        cache = f"{self.cache_bytes / self.frames / 1e6:.2f}" if self.cache_bytes else ""
        rate = self.frames / self.seconds
        return (
            f"| {self.name} | {self.frames} | {self.seconds:.1f} | {rate:.2f} | {rate * baseline:.1f}x "
            f"| {self.core_seconds / self.seconds:.1f} | {self.megabytes:.0f} | {cache} | {shares} |"
        )


def frames_of(davis: Path, clip: str) -> list[np.ndarray]:
    paths = sorted((davis / "JPEGImages/480p" / clip).glob("*.jpg"))
    return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]


def time_baseline(davis: Path) -> tuple[float, str]:
    """Seconds a frame of SAM 2.1 tiny as shipped (20 frames, one object, faster precision), and on what."""
    import torch
    from transformers import Sam2VideoInferenceSession, Sam2VideoModel

    from uvos.cues.features import normalise
    from uvos.nn import devices

    device = devices.device()
    torch.backends.cuda.enable_cudnn_sdp(True)  # PyTorch's default, which our own jobs turn off
    pictures = np.stack([cv2.resize(frame, (1024, 1024)) for frame in frames_of(davis, "car-shadow")[:20]])
    first = cv2.resize(
        np.float32(read_mask(davis / "Annotations/480p/car-shadow/00000.png") > 0), (1024, 1024)
    )

    def propagate(dtype: torch.dtype, frames: int) -> np.ndarray:
        model = Sam2VideoModel.from_pretrained(SAM2_TINY.fetch(), dtype=dtype).to(device)
        session = Sam2VideoInferenceSession(
            normalise(torch.from_numpy(pictures[:frames])),
            480,
            854,
            inference_device=device,
            dtype=dtype,
        )
        session.add_mask_inputs(
            session.obj_id_to_idx(1), 0, torch.from_numpy(first > 0.5)[None, None].float()
        )
        session.obj_with_new_inputs = [1]
        times = [time.perf_counter()]
        for output in model.propagate_in_video_iterator(session, start_frame_idx=0):
            output.pred_masks.cpu()
            times.append(time.perf_counter())
        return np.diff(times)

    faster = min({devices.precision(), torch.float32}, key=lambda dtype: propagate(dtype, 3)[-1])
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    return propagate(faster, 20).mean(), f"{name} in {str(faster).removeprefix('torch.')}"


def timed(name: str, frames: int, command: list[object], results: Path | None = None) -> Timing:
    done = subprocess.run(
        [sys.executable, "-c", STOPWATCH, *map(str, command)], capture_output=True, text=True, cwd=REPOSITORY
    )
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr}")
    timing = Timing(name, frames, *map(float, done.stdout.split()))
    if results:
        for file in (results / "benchmarks").rglob("*.tsv"):
            stage = file.relative_to(results / "benchmarks").parts[0].removesuffix(".tsv")
            timing.stages[stage] = timing.stages.get(stage, 0) + pd.read_csv(file, sep="\t").s.sum()
        timing.cache_bytes = sum(file.stat().st_size for file in (results / "cache").rglob("*.h5"))
    return timing


def write_video(path: Path, frames: list[np.ndarray], length: int, height: int = 480) -> Path:
    """``frames`` played to and fro until there are ``length`` of them."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 24, {"preset": "veryfast", "crf": "20"})
        size = stream.cctx.width, stream.cctx.height = 2 * round(height * 8 / 9), height
        for rgb in islice(cycle(frames + frames[-2:0:-1]), length):
            picture = av.VideoFrame.from_ndarray(cv2.resize(rgb, size), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def crowd(length: int) -> list[np.ndarray]:
    """Fifteen balls in three rows, rolling in turn left and right."""
    places = [
        (0.14 + 0.18 * column, 0.55 + 0.17 * row, (-1) ** row * 0.09)
        for row in range(3)
        for column in range(5)
    ]
    balls = [Actor("ball", 0.07, line((x - way / 2, y), (x + way, y), length)) for x, y, way in places]
    return Scene(balls, length, camera=Camera(pan=(0.001, 0))).clip()[0]


def cases(davis: Path, scratch: Path) -> Iterator[tuple[str, Callable[[str], Timing]]]:
    clip = frames_of(davis, "bus")
    total = sum(len(list((davis / "JPEGImages/480p" / name).glob("*.jpg"))) for name in CLIPS)

    def dataset(name: str) -> Timing:
        method, _, quality = name.partition(" ")
        settings = [f"input={davis}", f"sequences={','.join(CLIPS)}", f"results={scratch / name}"]
        settings += [f"methods={method}", f"quality={quality or 'balanced'}", "stability=false"]
        snakemake = [sys.executable, "-m", "snakemake", "--cores", "all", "--config"]
        return timed(name, total, [*snakemake, *settings], scratch / name)

    def footage(
        length: int,
        height: int = 480,
        copies: int = 1,
        source: Callable = lambda: clip,
        quality: str = "fast",
    ) -> Callable:
        def run(name: str) -> Timing:
            folder, results, frames = scratch / f"{name} input", scratch / name, source()
            for copy in range(copies):  # Each starts elsewhere, or they would share one cache.
                write_video(
                    folder / f"{copy}.mp4", (frames + frames[::-1])[copy:][: len(frames)], length, height
                )
            command = [*UVOS, "run", folder, "--results", results, "--quality", quality]
            return timed(name, length * copies, command, results)

        return run

    def api(name: str) -> Timing:
        code = "import sys, uvos; uvos.segment(sys.argv[1], quality='fast')"
        return timed(name, 80, [sys.executable, "-c", code, write_video(scratch / "api.mp4", clip, 80)])

    def score(name: str) -> Timing:
        return timed(name, 1376, [*UVOS, "score", davis / "Annotations/480p", davis, "--no-stability"])

    yield from dict.fromkeys(RATIOS, dataset).items()
    yield "10 frames", footage(10)
    yield "480p", footage(80)
    yield "480p, balanced", footage(80, quality="balanced")
    yield "1080p", footage(80, 1080)
    yield "4K", footage(80, 2160)
    yield "15 objects", footage(40, source=lambda: crowd(40))
    yield "3,000 frames", footage(3000)
    yield "100 clips", footage(4, copies=100)
    yield "Python API", api
    yield "uvos score", score


def targets(timings: dict[str, Timing], baseline: float) -> Iterator[tuple[str, float, bool]]:
    for name, least in (RATIOS | {"480p, balanced": 14}).items():
        if name in timings:
            ratio = baseline * timings[name].frames / timings[name].seconds
            yield f"{name}: at least {least}x the baseline", ratio, ratio >= least
    if short := timings.get("10 frames"):
        yield "10 frames: at most 12 s", short.seconds, short.seconds <= 12
    if {"480p", "1080p"} <= timings.keys():
        ratio = timings["1080p"].seconds / timings["480p"].seconds
        yield "1080p: at most 1.5x the time of 480p", ratio, ratio <= 1.5
    seconds = min(timed("help", 1, [*UVOS, "--help"]).seconds for _ in range(3))
    yield "uvos --help: at most 0.3 s", seconds, seconds <= 0.3


def host_time(davis: Path) -> tuple[str, float, bool]:
    import host

    table = host.measure(davis / "JPEGImages/480p" / CLIPS[0])
    print(f"\n{host.markdown(table)}")
    milliseconds = table["CPU ms"]["all"]
    return "CPU time that a GPU run keeps: at most 60 ms a frame", milliseconds, milliseconds <= 60


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("davis", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the cases whose names hold any of these")
    arguments = parser.parse_args()

    with ProcessPoolExecutor(1) as pool:  # Apart, so that it gives a GPU's memory back.
        baseline, device = pool.submit(time_baseline, arguments.davis).result()
    print(f"Baseline: {baseline:.3g} s a frame, on {device}, with {len(os.sched_getaffinity(0))} cores.\n")
    print(
        "| Case | Frames | Seconds | Frames/s | Ratio | Busy cores | Peak MB | Cache MB/frame | Stages, % |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|---|")
    timings = {}
    with tempfile.TemporaryDirectory(prefix="uvos-bench-") as scratch:
        for name, run in cases(arguments.davis, Path(scratch)):
            if not arguments.only or any(word in name for word in arguments.only):
                timings[name] = run(name)
                print(timings[name].row(baseline), flush=True)
    verdicts = list(targets(timings, baseline))
    if not arguments.only or "host" in arguments.only:
        verdicts.append(host_time(arguments.davis))
    conclude(verdicts)


def conclude(verdicts: list[tuple[str, float, bool]]) -> None:
    print("\n| Target, for two cores | Measured | Met |\n|---|--:|---|")
    for target, measured, met in verdicts:
        print(f"| {target} | {measured:.2f} | {'yes' if met else '**no**'} |")
    sys.exit(not all(met for *_, met in verdicts))


if __name__ == "__main__":
    main()
