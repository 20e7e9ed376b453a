"""``uvos edit``: correcting a video's results. ``--help`` must be quick, so imports come late."""

import argparse
import math
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from uvos import machine
from uvos.errors import UserError
from uvos.outputs.kinds import Kind

if TYPE_CHECKING:
    from uvos.outputs.corrections import Corrections
    from uvos.pipeline.holdings import Holdings

_ACTIONS = {
    "drop": (1, "remove an object"),
    "merge": (2, "make the second object part of the first"),
    "split": (1, "give an object a new id from a time on"),
    "swap": (2, "exchange two objects' ids from a time on"),
    "kind": (1, "say what an object is"),
    "undo": (0, "take back the last correction"),
    "apply": (0, "apply the file of corrections, after changing it by hand"),
}
"""How many ids each takes, and what it does."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", metavar="VIDEO", help="its name in videos.csv, or its path")
    parser.set_defaults(results=Path("results"), method=None, ids=[], at=None, kind="")
    actions = parser.add_subparsers(dest="action", required=True)
    _add_options(parser)
    for name, (count, purpose) in _ACTIONS.items():
        action = actions.add_parser(name, help=purpose, description=purpose)
        if count:
            action.add_argument("ids", type=int, nargs=count, metavar="ID", help="as in the masks now")
        if name in ("split", "swap"):
            action.add_argument("--at", type=_seconds, required=True, metavar="SECONDS", help="or as 1:30")
        if name == "kind":
            action.add_argument("kind", choices=get_args(Kind))
        _add_options(action)


def main(arguments: argparse.Namespace) -> None:
    from uvos.io.clips import MANIFESTS
    from uvos.io.locks import locked
    from uvos.outputs.draft import undo_unfinished

    results = arguments.results.expanduser().resolve()
    if not (results / MANIFESTS).is_dir():
        raise UserError(f"{results}: holds no results; name their folder with --results")
    with ExitStack() as held:
        try:
            held.enter_context(locked(results / "cache/run.lock", wait=False))
        except BlockingIOError:
            raise UserError(f"{results}: a run or an edit is going on in this folder; wait for it") from None
        undo_unfinished(results)
        print(*_edit(results, arguments), sep="\n")


def _edit(results: Path, arguments: argparse.Namespace) -> list[str]:
    """Returns the lines for the console."""
    from uvos.outputs.publish import republish
    from uvos.pipeline.holdings import Holdings
    from uvos.pipeline.summary import refresh

    holdings = Holdings(results)
    name = _video(holdings, arguments.video)
    method, source = holdings.choose_method(name, arguments.method), holdings.source(name)
    if not (source.content and source.path.exists()):
        raise UserError(
            f"{name}: its footage is needed to redraw the pictures, and is not known to be at {source.path}; "
            "put it back, or give its new place to `uvos run`"
        )
    holdings.store()
    corrections, done = _changed(results, name, method, arguments)
    manifest = republish(results, method, name, source, corrections, machine.cores())
    refresh(results)
    lines = [f"{name}: {done}", *manifest.notes]
    if holdings.sequences[name][method].scores.keys() - manifest.scores.keys():
        lines.append("Its scores were of the masks before; `uvos run` scores it again.")
    return lines


def _changed(results: Path, name: str, method: str, arguments: argparse.Namespace) -> tuple[Corrections, str]:
    """The corrections as they are to be, and what that does."""
    from uvos.outputs.corrections import Correction, Corrections
    from uvos.outputs.parts import Earlier, Whole
    from uvos.outputs.publish import corrected
    from uvos.outputs.relabelling import Inapplicable

    before, action, ids = Corrections.read(results, name), arguments.action, arguments.ids
    if action == "apply":
        return before, f"applied {before.file}"
    if action == "undo":
        if not (last := max(before.of_method(method), default=0)):
            raise UserError(f"{name}: has no correction to undo")
        lines = before.lines[: last - 1] + before.lines[last:]
        return Corrections(before.file, lines), f"took back {before.lines[last - 1]}"

    earlier = Earlier.read(results, method, name)
    assert earlier.manifest
    if earlier.manifest.applied != [str(each) for each in before.of_method(method).values()]:
        raise UserError(f"{before.file}: changed by hand, so ids may have; first use `uvos edit VIDEO apply`")
    relabelling, _ = corrected(Whole(earlier), before, method)
    answers = earlier.manifest.answers
    shown = {track.object for track in answers.tracks} if answers else earlier.ids
    if unknown := [id_ for id_ in ids if id_ not in shown]:
        raise UserError(f"{name}: has no object {unknown[0]}; tracks.csv lists those that it has")
    if len(set(ids)) < len(ids):
        raise UserError(f"{action} takes two different objects")
    correction = Correction(method, action, tuple(map(relabelling.anchor, ids)), arguments.at, arguments.kind)
    try:
        relabelling.correct(correction)
    except Inapplicable as why:
        raise UserError(f"{name}: cannot {action}: {why}") from why
    first, last, since = ids[0], ids[-1], f"from {arguments.at or 0:g} s on"
    done = {
        "drop": f"dropped object {first}",
        "merge": f"merged object {last} into {first}",
        "split": f"object {first} is {relabelling.highest} {since}",
        "swap": f"swapped objects {first} and {last} {since}",
        "kind": f"object {first} is of the kind {arguments.kind}",
    }[action]
    return Corrections(before.file, [*before.lines, f"{correction}  # {done}"]), done


def _video(holdings: Holdings, given: str) -> str:
    if given in holdings.sequences:
        return given
    for name in holdings.sequences:
        if (
            holdings.source(name).path.resolve() == Path(given).resolve()
            and not holdings.latest(name).former_name
        ):
            return name
    raise UserError(f"{given}: no such video in {holdings.results}; videos.csv lists their names")


def _add_options(parser: argparse.ArgumentParser) -> None:
    """They may stand before the action or after it."""
    unset = argparse.SUPPRESS
    parser.add_argument("--results", type=Path, default=unset, metavar="DIR", help="default: results")
    parser.add_argument("--method", default=unset, metavar="NAME", help="if the video has results of several")


def _seconds(text: str) -> float:
    from pydantic import TypeAdapter

    from uvos.io.timecode import Seconds

    try:
        seconds = TypeAdapter[float](Seconds).validate_python(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(f"expected seconds, or a time such as 1:30, not {text}")
    return seconds
