"""Fingerprints of code, read from its source without importing it.

A stage's code is its own module, the modules that it imports from its own package, and whichever definitions
it reaches in the rest of uvos. Comments, docstrings and layout do not count. Nor do the fields of settings,
whose values are in the key already: a new default changes nothing for a run that overrides it.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).parents[2]

Reference = tuple[str, str | None]
"""A module, and a name in it or None for all of it."""

_DECLARATIONS = ("stages", "settings")
"""Modules that several stages of a package share, and so never count as a whole."""


@cache
def fingerprint(*entries: str) -> str:
    """Of the modules ``entries``. ``module:NAME`` stands for that one definition."""
    waiting: list[Reference] = [
        (module, name or None) for module, _, name in (e.partition(":") for e in entries)
    ]
    packages = {module.rpartition(".")[0] for module, name in waiting if name is None}
    seen: set[Reference] = set()
    texts: set[str] = set()
    while waiting:
        module, name = reference = waiting.pop()
        if reference in seen or not (path := _source(module)):
            continue
        seen.add(reference)
        package, _, leaf = module.rpartition(".")
        whole = package in packages and leaf not in _DECLARATIONS
        statements, references = _read(module, path).select(None if whole else name)
        texts.update(f"{module}\n{statement.text}" for statement in statements)
        waiting += references
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()


@dataclass(eq=False)
class _Statement:
    node: ast.stmt
    turn: int
    """Its place among the statements that bind the same name, where order matters."""

    @cached_property
    def text(self) -> str:
        return f"{self.turn} {ast.unparse(self.node)}"

    @cached_property
    def mentions(self) -> set[tuple[str, str | None]]:
        """Each name that it reads, with the attribute taken from it, if any."""
        nodes = list(ast.walk(self.node))
        attributes = {id(node.value): node.attr for node in nodes if isinstance(node, ast.Attribute)}
        return {(node.id, attributes.get(id(node))) for node in nodes if isinstance(node, ast.Name)}


class _Module:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.imports: dict[str, list[Reference]] = defaultdict(list)
        self.definitions: dict[str, list[_Statement]] = defaultdict(list)
        """By the name that they bind; under "" are the statements that run for their effect."""
        tree = ast.parse(path.read_bytes(), path)
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        for node in _statements(tree):
            _strip(node)
            for alias, reference in _imported(node, package):
                self.imports[alias].append(reference)
        for node in _one_name_an_import(tree.body):
            if (bound := _bound(node)) is not None:
                self.definitions[bound].append(_Statement(node, len(self.definitions[bound])))

    def select(self, name: str | None) -> tuple[list[_Statement], list[Reference]]:
        """The statements behind ``name``, and what they refer to in turn."""
        names = list(self.definitions) if name is None else [name, ""]
        statements = [statement for each in names for statement in self.definitions.get(each, ())]
        references = [reference for each in (name or "", "") for reference in self.imports.get(each, ())]
        for mentioned, attribute in {mention for statement in statements for mention in statement.mentions}:
            if mentioned in self.definitions:
                references.append((self.name, mentioned))
            references += [(module, inner or attribute) for module, inner in self.imports.get(mentioned, ())]
        return statements, references


@cache
def _source(module: str) -> Path | None:
    if module.partition(".")[0] != "uvos":
        return None
    stem = SOURCE.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _read(module: str, path: Path) -> _Module:
    return _Module(module, path)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As ``ast.walk``, but without the expressions, which are most of a tree."""
    yield node
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for inner in getattr(node, field, ()):
            yield from _statements(inner)


def _strip(node: ast.AST) -> None:
    """Drop docstrings, and the fields of settings."""
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        section = isinstance(node, ast.ClassDef) and "Section" in map(ast.unparse, node.bases)
        node.body = [
            inner
            for inner in node.body
            if not (isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Constant))
            and not (section and isinstance(inner, ast.AnnAssign))
        ]


def _imported(node: ast.AST, package: str) -> Iterator[tuple[str, Reference]]:
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            inner = f"{module}.{alias.name}"
            yield alias.asname or alias.name, (inner, None) if _source(inner) else (module, alias.name)
    elif isinstance(node, ast.Import):
        # The empty name is always selected, so a module that is imported like this counts whole.
        yield from (("", (alias.name, None)) for alias in node.names)


def _one_name_an_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        else:
            yield node


def _bound(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Compare(left=ast.Name(id="__name__"))):
            return None
    return ""
