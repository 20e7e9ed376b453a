"""Time uvos on long recordings in which little happens, beside DVR-Scan.

python benchmarks/idle.py [--dvr-scan COMMAND] [--only WORD ...]

The footage is generated: a fixed camera with sensor noise and a running clock, as 720p H.264 at 30 frames a
second. Run it on an idle machine. It prints Markdown tables, and exits with status 1 if a target is missed.
"""

import argparse
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from speed import UVOS, conclude, timed

from uvos.demo.scene import Actor, Scene, line

RATE, SIZE = 30, (720, 1280)
PIECE_SECONDS = 10
"""A recording is pieces of this length, joined without encoding them again."""
VISIT_SECONDS = 5
NOISE = 3
"""Grey levels."""
CASES = {
    "10 idle minutes": (10, 0),
    "15 minutes, one visit": (15, 1),
    "6 minutes, 2% active": (6, 1),
    "60 minutes, 2% active": (60, 14),
}
"""Minutes and visits."""
LEAST_RATIOS = {"10 idle minutes": 2, "15 minutes, one visit": 1}
MOST_GIGABYTES, MOST_PLANNING_SECONDS = 2, 30
SAMPLING_SECONDS = 5


def write_piece(path: Path, visit: bool, size: tuple[int, int] = SIZE) -> Path:
    length, crossing = RATE * PIECE_SECONDS, line((-0.08, 0.72), (1.08, 0.72), RATE * VISIT_SECONDS)
    absent = [None] * ((length - len(crossing)) // 2)
    scene = Scene([Actor("car", 0.16, [*absent, *crossing, *absent])], length, size)
    random, empty = np.random.default_rng(0), scene.render(0)[0]
    noise = np.rint(random.normal(0, NOISE, (2 * size[0], size[1], 1))).repeat(3, 2).astype(np.int16)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "23", "g": "60"})
        stream.cctx.height, stream.cctx.width = size
        for frame in range(length):
            rgb = scene.render(frame)[0] if visit and scene.actors[0].position(frame) else empty
            rgb = cv2.add(rgb, noise[random.integers(size[0]) :][: size[0]], dtype=cv2.CV_8U)
            cv2.putText(rgb, f"12:00:0{frame // RATE}", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode())
    return path


def join(path: Path, pieces: Sequence[Path]) -> Path:
    with av.open(path, "w") as joined:
        for index, piece in enumerate(pieces):
            with av.open(piece) as source:
                own = source.streams.video[0]
                if not index:
                    stream = joined.add_stream_from_template(own)
                shift = int(Fraction(index * PIECE_SECONDS) / own.time_base)
                for packet in source.demux(own):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        joined.mux(packet)
    return path


def recording(scratch: Path, minutes: int, visits: int) -> Path:
    idle, visit = (scratch / f"{name}.mp4" for name in ("idle", "visit"))
    for piece in (idle, visit):
        if not piece.exists():
            write_piece(piece, piece == visit)
    pieces = [idle] * (60 * minutes // PIECE_SECONDS)
    for index in range(visits):
        pieces[(2 * index + 1) * len(pieces) // (2 * visits)] = visit
    return join(scratch / f"{minutes}-{visits}.mp4", pieces)


@contextmanager
def disk_use(folder: Path) -> Iterator[list[float]]:
    """Gigabytes, every few seconds and at the end. Dropped caches may put the peak earlier."""
    sizes, over = list[float](), threading.Event()

    def sample() -> None:
        kibibytes = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout.split()[:1]
        sizes.extend(1024 * int(each) / 1e9 for each in kibibytes)

    def follow() -> None:
        while not over.wait(SAMPLING_SECONDS):
            sample()

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield sizes
    finally:
        over.set()
    sample()


def measure(arguments: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, float, bool]]:
    """Prints a row for each case, and yields each target with what was measured and whether it is met."""

    def wanted(name: str) -> bool:
        return not arguments.only or any(word in name for word in arguments.only)

    for name in filter(wanted, CASES):
        video, results = recording(scratch, *CASES[name]), scratch / "results"
        frames = CASES[name][0] * 60 * RATE
        with disk_use(results) as sizes:
            ours = timed(name, frames, [*UVOS, "run", video, "--results", results])
        gigabytes = max(sizes)
        shutil.rmtree(results)
        theirs = None
        if arguments.dvr_scan and name in LEAST_RATIOS:
            theirs = timed("DVR-Scan", frames, [arguments.dvr_scan, "--input", video, "--scan-only"])
            ratio, least = theirs.seconds / ours.seconds, LEAST_RATIOS[name]
            yield f"{name}: at least {least}x DVR-Scan", ratio, ratio >= least
        if CASES[name][0] == 60:
            yield f"{name}: at most {MOST_GIGABYTES} GB", gigabytes, gigabytes <= MOST_GIGABYTES
        beside = f"{theirs.seconds:.0f} | {theirs.core_seconds:.0f}" if theirs else "|"
        print(
            f"| {name} | {ours.seconds:.0f} | {ours.core_seconds:.0f} | {ours.megabytes:.0f} "
            f"| {gigabytes:.2f} | {beside} |",
            flush=True,
        )
    if wanted(name := "planning 24 hours"):  # Small frames: only their number counts.
        piece = write_piece(scratch / "small.mp4", False, (90, 160))
        video = join(scratch / "day.mp4", [piece] * (24 * 3600 // PIECE_SECONDS))
        command = [*UVOS, "run", video, "--results", scratch / "day", "--", "--dry-run"]
        first, again = (timed(name, 1, command) for _ in range(2))
        for when, each in (("first", first), ("again", again)):
            print(
                f"| {name}, {when} | {each.seconds:.0f} | {each.core_seconds:.0f} | {each.megabytes:.0f} ||||"
            )
        yield (
            f"{name} again: at most {MOST_PLANNING_SECONDS} s",
            again.seconds,
            again.seconds <= MOST_PLANNING_SECONDS,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dvr-scan", default=shutil.which("dvr-scan"), metavar="COMMAND", help="its path")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="the cases whose names hold any of these")
    arguments = parser.parse_args()
    print("| Case | Seconds | Core-seconds | Peak MB | Disk GB | DVR-Scan's seconds | Its core-seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="uvos-bench-") as scratch:
        verdicts = list(measure(arguments, Path(scratch)))
    conclude(verdicts)


if __name__ == "__main__":
    main()
