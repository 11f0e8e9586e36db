"""Jinja environments in which a JSON key wins over a Python attribute, and a gap knows its name."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from jinja2 import BaseLoader, Undefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from bridge.config import parse_duration
from bridge.rules import formats
from bridge.rules.missing import Missing, Null, RuleError, present

_FILTERS_THAT_PASS_GAPS_ON = "abs capitalize float int lower replace round string title trim truncate upper"
_CONTAINERS = (Mapping, list, tuple)


def _path(node: nodes.Node) -> str:
    """A field's path, as the author wrote it."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Getattr):
        return f"{_path(node.node)}.{node.attr}"
    if isinstance(node, nodes.Getitem):
        return f"{_path(node.node)}[{_path(node.arg)}]"
    return repr(node.value) if isinstance(node, nodes.Const) else "(...)"


class _FieldCompiler(CodeGenerator):
    _called: nodes.Node | None = None

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        self._called = node.node
        super().visit_Call(node, frame, forward_caller=forward_caller)

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        # Only a call means a method: `data.items` is a field, and `data.items()` the dict's pairs.
        self.write("environment.method(" if node is self._called else "environment.field(")
        self.visit(node.node, frame)
        self.write(f", {node.attr!r}, {_path(node)!r})")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Slice):
            super().visit_Getitem(node, frame)
            return
        self.write("environment.field(")
        self.visit(node.node, frame)
        self.write(", ")
        self.visit(node.arg, frame)
        self.write(f", {_path(node)!r})")


class _NullAwareContext(Context):
    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        return self.environment.null(name=key) if value is None else value  # type: ignore[attr-defined]


class _NullInKey(Missing):
    __slots__ = ()
    condition = "null"


class Sandbox(ImmutableSandboxedEnvironment):
    """With `for_keys`, a null is an error when printed: two facts must never share a key by accident."""

    code_generator_class = _FieldCompiler
    context_class = _NullAwareContext

    def __init__(self, loader: BaseLoader | None = None, *, for_keys: bool = False) -> None:
        super().__init__(
            loader=loader,
            autoescape=lambda name: name is not None and name.lower().endswith(".html"),
            undefined=Missing,
            finalize=_printable_in_key if for_keys else _printable,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            cache_size=-1,
        )
        self.null = _NullInKey if for_keys else Null
        self.globals["duration"] = parse_duration
        self.tests["none"] = lambda value: value is None or isinstance(value, Undefined)
        for name in _FILTERS_THAT_PASS_GAPS_ON.split():
            self.filters[name] = _passing_gaps_on(self.filters[name])
        self.filters |= {"money": formats.money, "date": formats.format_date, "time": formats.format_time}

    def field(self, owner: Any, name: Any, path: str) -> Any:
        if type(owner) is dict or isinstance(owner, _CONTAINERS):
            try:
                value = owner[name]
            except (LookupError, TypeError):
                return Missing(name=path)
        elif owner is None or isinstance(owner, Undefined | int | float):
            return Missing(name=path)
        elif isinstance(owner, str):
            return super().getitem(owner, name) if isinstance(name, int) else Missing(name=path)
        else:  # Jinja's own objects: a loop, a namespace, imported macros.
            value = super().getattr(owner, str(name))
        return self.null(name=path) if value is None else value

    def method(self, owner: Any, name: str, path: str) -> Any:
        return owner if isinstance(owner, Undefined) else super().getattr(owner, name)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Filters such as `map(attribute=...)` come this way."""
        if isinstance(obj, tuple) and isinstance(argument, str):  # A group from `groupby`.
            return super().getitem(obj, argument)
        return self.field(obj, argument, str(argument))


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, _CONTAINERS):
        raise RuleError("a printed field holds an object or a list, not text")
    return "" if value is None else value


def _printable_in_key(value: Any) -> Any:
    if present(value, "a part of the key") == "":
        raise RuleError("a part of the key is empty")
    return _printable(value)


def _passing_gaps_on(original: Callable[..., Any]) -> Callable[..., Any]:
    position = 1 if hasattr(original, "jinja_pass_arg") else 0

    @wraps(original)
    def apply(*args: Any, **kwargs: Any) -> Any:
        value = args[position]
        if value is None:
            return Null(name="a value")
        return value if isinstance(value, Undefined) else original(*args, **kwargs)

    return apply
