"""The ``uvos`` command. ``--help`` must be quick, so each subcommand imports what it needs."""

import argparse
import json
import os
import re
import sys
from itertools import batched
from pathlib import Path
from typing import Any, get_args

from uvos import __version__, machine
from uvos.errors import UserError
from uvos.io.datasets import Protocol
from uvos.overrides import merge, read_assignment, read_file
from uvos.pipeline import editing

_NOT_SETTINGS = {"command", "config", "cores", "dry_run", "set", "slurm", "verbose"}
"""The other arguments of `uvos run` are stored under the names of their settings."""


def main() -> None:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    arguments, passed_on = parser.parse_args(words[:split]), words[split + 1 :]
    try:
        if arguments.command == "run":
            command = snakemake_command(arguments, passed_on)
            silent = {"UVOS_SILENT": "1"} if "--quiet=all" in command else {}
            os.execve(sys.executable, command, os.environ | silent)
        if passed_on:
            parser.error("only `uvos run` takes arguments after --")
        (editing.main if arguments.command == "edit" else _score)(arguments)
    except UserError as error:
        sys.exit(f"uvos: {error}")
    except OSError as error:
        sys.exit(f"uvos: {error.filename}: {error.strerror}")


def snakemake_command(arguments: argparse.Namespace, passed_on: list[str]) -> list[str]:
    package = Path(__file__).parent
    home = package / "bundled" if (package / "bundled").is_dir() else package.parent
    settings, words = _overrides(arguments, passed_on)
    # Snakemake would answer a key that it cannot take with a traceback.
    if unfit := [key for key in settings if not re.fullmatch(r"[A-Za-z]\w+", key)]:
        raise UserError(f"{unfit[0]}: no such setting")
    entries = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    slurm = ["--profile", str(home / "workflow/profiles/slurm")]
    where = slurm if arguments.slurm else ["--cores", arguments.cores]
    return [
        sys.executable,
        "-P",
        "-m",
        "snakemake",
        "--snakefile",
        str(home / "workflow/Snakefile"),
        *(["--config", *entries] if entries else []),
        *where,
        *["--dry-run"] * arguments.dry_run,
        *([] if arguments.verbose or arguments.dry_run or arguments.slurm or words else _silent(home)),
        *words,
    ]


def _silent(home: Path) -> list[str]:
    """The default profile as flags, since Snakemake announces a profile however quiet it is."""
    profile = read_file(home / "workflow/profiles/default/config.yaml") | {"quiet": "all"}
    flags = (f"--{name}" if value == "true" else f"--{name}={value}" for name, value in profile.items())
    return ["--workflow-profile=none", *flags]


def _overrides(arguments: argparse.Namespace, passed_on: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The settings from all over the command line, and the rest of the words for Snakemake.

    Snakemake itself heeds only its last --config and its last --configfile, and refuses an empty file.
    """
    parser = argparse.ArgumentParser("uvos run --", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="extend", type=Path, default=[])
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    passed, words = parser.parse_known_args(passed_on)
    options = {
        name: value
        for name, value in vars(arguments).items()
        if name not in _NOT_SETTINGS and value is not None
    }
    if paths := options.pop("input"):
        options["input"] = paths if paths[1:] else paths[0]
    assigned = map(read_assignment, [*arguments.set, *passed.config])
    return merge(*map(read_file, [*arguments.config, *passed.configfile]), options, *assigned), words


def _score(arguments: argparse.Namespace) -> None:
    from uvos.scoring.summary import score

    scores = score(
        arguments.masks,
        arguments.dataset,
        arguments.protocol,
        arguments.split,
        arguments.sequences.split(",") if arguments.sequences else (),
        arguments.stability,
        arguments.cores or machine.cores(),
    )
    print(scores)
    if arguments.csv:
        scores.write_csv(arguments.csv)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "uvos", description="Find, outline and track the moving objects in a video."
    )
    parser.add_argument("--version", action="version", version=f"uvos {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser(
        "run", help="make masks, overlays and a report", epilog="Arguments after -- go to Snakemake."
    )
    run.add_argument(
        "input",
        nargs="*",
        metavar="PATH",
        help="videos and folders of frames or clips, or a DAVIS, FBMS, CDnet or MOT root (default: the demo)",
    )
    run.add_argument("--results", metavar="DIR", help="where to write (default: results)")
    run.add_argument(
        "--method", dest="methods", help="fusion (default), bnn or tmnet, or several with commas"
    )
    run.add_argument("--quality", help="fast, balanced (default) or best")
    run.add_argument("--start", dest="frames.start", metavar="TIME", help="seconds, or such as 1:30")
    run.add_argument("--end", dest="frames.end", metavar="TIME", help="likewise")
    for name, meaning in {
        "ignore": "LEFT,TOP,RIGHT,BOTTOM or 'X,Y X,Y X,Y ...' in fractions of the frame, or a picture",
        "watch": "likewise; all else is ignored",
    }.items():
        run.add_argument(
            f"--{name}", dest=f"frames.{name}", action="append", type=_area, metavar="AREA", help=meaning
        )
    run.add_argument(
        "--sensitivity",
        dest="fusion.sensitivity",
        metavar="S",
        help="0.01 to 0.9; higher misses less (default: 0.5)",
    )
    run.add_argument(
        "--export",
        dest="outputs.exports",
        action="extend",
        type=lambda text: text.replace(",", " ").split(),
        metavar="A,B",
        help="cvat, coco, yolo, mot_challenge, mots, movement, matte, subject, cutouts, mot or youtube_vis",
    )
    run.add_argument("--split", help="of a dataset (default: val)")
    run.add_argument("--sequences", metavar="A,B", help="only these clips")
    run.add_argument("--truth", metavar="DIR", help="your own masks or MOTChallenge boxes to score against")
    run.add_argument("--device", help="auto (default), cpu, cuda, cuda:N or mps")
    run.add_argument("--cores", default="all", metavar="N", help="default: all")
    run.add_argument("--slurm", action="store_true", help="submit the jobs to SLURM")
    run.add_argument("--verbose", action="store_true", help="show Snakemake's own messages")
    run.add_argument("--dry-run", action="store_true", help="list the jobs, and run none")
    run.add_argument(
        "--config", action="append", default=[], type=Path, metavar="FILE", help="settings in YAML"
    )
    run.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting, such as frames.stride=2"
    )

    editing.add_arguments(commands.add_parser("edit", help="drop, merge, split, swap or name objects"))

    score = commands.add_parser("score", help="score anyone's masks")
    score.add_argument("masks", type=Path, metavar="MASKS", help="a folder of <sequence>/<frame>.png")
    score.add_argument(
        "dataset", type=Path, metavar="DATASET", help="a DAVIS, FBMS, CDnet or MOT root, or your own labels"
    )
    score.add_argument("--protocol", choices=get_args(Protocol), help="default: the dataset's own")
    score.add_argument("--split", default="val", help="default: val")
    score.add_argument("--sequences", metavar="A,B", help="only these")
    score.add_argument("--csv", type=Path, metavar="FILE", help="write each object's scores and their mean")
    score.add_argument("--no-stability", dest="stability", action="store_false", help="skip T, which is slow")
    score.add_argument("--cores", type=_positive, metavar="N", help="default: all")
    return parser


def _area(text: str) -> str | list[str] | list[list[str]]:
    """Numbers are a box if there are four, and else a polygon's corners."""
    if not re.fullmatch(r"[-\d\s.,;()\[\]]+", text):
        return text
    numbers = re.findall(r"[-\d.]+", text)
    return numbers if len(numbers) <= 4 else [list(corner) for corner in batched(numbers, 2, strict=False)]


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text}")
    return int(text)
