"""A mypy plugin that spares an array of unknown rank the indexing overloads for arrays of one rank.

Most of NumPy's overloads of ``ndarray.__getitem__`` are for one rank. An unknown rank fits them all, so mypy
tries each, and does so again for every overload of each call or operator around the subscript: one line can
take minutes. The general overloads, which remain, accept the same keys.
"""

from collections.abc import Callable

from mypy.nodes import Decorator
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import CallableType, Instance, TupleType, Type, TypeVarType, UninhabitedType, get_proper_type


def _has_one_rank(type_: Type) -> bool:
    match get_proper_type(type_):
        case TypeVarType(upper_bound=inner) | Instance(args=[inner, _]):
            return _has_one_rank(inner)
        case TupleType(items=[side, *_]):
            # Sides of Never are NumPy's way to match only arrays of unknown rank.
            return not isinstance(get_proper_type(side), UninhabitedType)
    return False


def _unless_for_one_rank(call: MethodSigContext) -> CallableType:
    overload = call.default_signature
    definition = (
        overload.definition.func if isinstance(overload.definition, Decorator) else overload.definition
    )
    if _has_one_rank(definition.type.arg_types[0]) and not _has_one_rank(call.type):
        # A hook cannot drop an overload, but mypy passes over one that takes no key.
        return overload.copy_modified(arg_types=[], arg_kinds=[], arg_names=[])
    return overload


class Indexing(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        return _unless_for_one_rank if fullname == "numpy.ndarray.__getitem__" else None


def plugin(version: str) -> type[Plugin]:
    return Indexing
