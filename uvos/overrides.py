"""Settings as people write them: YAML files and KEY=VALUE, with nested or dotted keys.

Values are left as text, for each setting to read by its own type. YAML's guess would make 8 of ``010`` and
202401 of ``2024_01``. It imports nothing heavy.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from uvos.errors import UserError

type Keys = tuple[str, ...]
"""The way to a setting, such as ("bnn", "cut", "weight")."""

type Leaves = Iterable[tuple[Keys, Any]]

_NULL, _INCLUDE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """As nested dicts. Later layers override earlier ones, however each spells its keys."""
    return _nest(leaf for layer in layers for leaf in _leaves(layer, ()))


def read_file(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        root = yaml.compose(content, yaml.CSafeLoader)
        if root is None or root.tag == _NULL:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise UserError("expected settings such as `quality: fast`, one to a line")
        return _nest(_yaml_leaves(root, ()))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        raise UserError(f"{path}, {_explain(error, content.decode(errors='replace'))}") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not text in UTF-8") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def read_assignment(assignment: str) -> dict[str, Any]:
    """``KEY=VALUE``. Only a value in brackets or quotes is YAML, so that a file's name may hold a ``#``."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not (key and equals):
        raise UserError(f"{assignment}: expected KEY=VALUE, such as frames.stride=2")
    if text.startswith('"'):
        with suppress(ValueError):  # As `uvos run` quotes a name. YAML would refuse one that is not UTF-8.
            return merge({key: json.loads(text)})
    if text.startswith(("[", "{", '"', "'")):
        with suppress(yaml.YAMLError, UnicodeError):  # "[2024] lake.mp4" is a name after all.
            if node := yaml.compose(text, yaml.CSafeLoader):
                return _nest(_yaml_leaves(node, _descend((), key, isinstance(node, yaml.MappingNode))))
    return merge({key: None if text.lower() in ("", "~", "null") else text})


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """YAML's own words say nothing of the blanks that only look like spaces, the commonest cause."""
    last = error.problem_mark.line + 1 if error.problem_mark else 1
    for number, line in enumerate(text.splitlines()[:last], 1):
        if re.match(r"[^#]*\N{NO-BREAK SPACE}| *\t", line):
            return f"line {number}: holds a tab or a no-break space, where YAML needs plain spaces"
    return f"line {last}: not valid YAML: {error.problem}"


def _descend(where: Keys, key: str, is_section: bool) -> Keys:
    """Dots part a key, but not the name of a variant that is given whole, as in ``w0.5: {method: bnn}``."""
    keys = (*where, *key.split("."))
    if is_section and keys[0] == "variants" and len(where) < 2 < len(keys):
        return "variants", ".".join(keys[1:])
    return keys


def _leaves(value: Any, where: Keys) -> Leaves:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, _descend(where, str(key), isinstance(inner, Mapping)))
    if where and not (isinstance(value, Mapping) and value):
        yield where, value


def _nest(leaves: Leaves) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for keys, value in leaves:
        section = nested
        for key in keys[:-1]:
            if not isinstance(section.get(key), dict):
                section[key] = {}
            section = section[key]
        if isinstance(value, Mapping):
            value = {}  # The caller's own would be written to.
        is_bare = value is None or isinstance(value, dict)
        if not (is_bare and isinstance(section.get(keys[-1]), dict)):
            section[keys[-1]] = value
    return nested


def _yaml_leaves(node: yaml.Node, where: Keys) -> Leaves:
    """A section that comes twice adds up. A setting that comes twice must agree with itself."""
    if not isinstance(node, yaml.MappingNode) or (where and not node.value):
        return [(where, _yaml_value(node))]
    included: dict[Keys, Any] = {}
    own: dict[Keys, Any] = {}
    for key, inner in node.value:
        if key.tag == _INCLUDE:  # "<<: *anchor", or a list of anchors, of which the first wins
            for anchor in inner.value if isinstance(inner, yaml.SequenceNode) else [inner]:
                if not isinstance(anchor, yaml.MappingNode):
                    raise UserError(f"<< on line {key.start_mark.line + 1} takes a section's anchor")
                included = dict(_yaml_leaves(anchor, where)) | included
            continue
        below = _descend(where, str(_yaml_value(key)), isinstance(inner, yaml.MappingNode))
        for keys, value in _yaml_leaves(inner, below):
            if own.setdefault(keys, value) != value:
                values = " and to ".join("null" if each is None else str(each) for each in (own[keys], value))
                raise UserError(f"{'.'.join(keys)} is set twice, to {values}; keep one")
    return (included | own).items()


def _yaml_value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return _nest(_yaml_leaves(node, ()))
    if isinstance(node, yaml.SequenceNode):
        return [_yaml_value(item) for item in node.value]
    return None if node.tag == _NULL else node.value
