"""The base classes of everything that travels on the bus or rests in the journal."""

import sys
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from pydantic import BaseModel, ConfigDict

P = ParamSpec("P")
Copy = TypeVar("Copy", covariant=True)


class _Replaceable(Protocol[P, Copy]):
    def __replace__(self, *args: P.args, **kwargs: P.kwargs) -> Copy: ...


class TypedAsReplace(Protocol):
    """For Python 3.13, pyright gives each model a `__replace__` that takes any of its fields. This borrows that."""

    def __get__(self, value: _Replaceable[P, Copy], kind: object, /) -> Callable[P, Copy]: ...


class Value(BaseModel):
    """Frozen data. Validators are built on first use, which keeps start-up short."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, defer_build=True)

    if TYPE_CHECKING and sys.version_info >= (3, 13):
        but: ClassVar[TypedAsReplace]
    else:

        def but(self, **changes: object) -> Self:
            """A copy with these fields changed. What lies inside a tuple or a dict is checked by pyright alone."""
            for name, value in changes.items():
                classes, literals = allowed(type(self), name)
                if not isinstance(value, classes) and value not in literals:
                    raise TypeError(f"{type(self).__name__}.{name} cannot be this {type(value).__name__}")
            return self.model_copy(update=changes)


@cache
def allowed(kind: type[Value], name: str) -> tuple[tuple[type, ...], tuple[object, ...]]:
    """The classes and the literal values that a field may hold."""
    if name not in kind.model_fields:
        raise TypeError(f"{kind.__name__} has no field {name}")
    classes: list[type] = []
    literals: list[object] = []
    hints: list[Any] = [kind.model_fields[name].annotation]
    while hints:
        hint = hints.pop()
        origin = get_origin(hint) or hint
        if origin in (Union, UnionType):
            hints += get_args(hint)
        elif origin is Annotated:
            hints.append(get_args(hint)[0])
        elif origin is Literal:
            literals += get_args(hint)
        elif origin is float:
            classes += [float, int]
        else:
            classes.append(origin if isinstance(origin, type) and origin is not Any else object)
    return tuple(classes), tuple(literals)


class Message(Value):
    """A member of the bus's tagged union."""

    kinds: ClassVar[dict[str, type["Message"]]] = {}
    tag: ClassVar[str]
    """Its name on the wire and in the journal. A renamed class keeps it, as in `class New(Message, tag="Old")`."""
    durable: ClassVar[bool] = True
    """False for a message that is never written to the journal."""

    def __init_subclass__(cls, tag: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.tag = tag or cls.__name__
        first = Message.kinds.setdefault(cls.tag, cls)
        if (first.__module__, first.__name__) != (cls.__module__, cls.__name__):
            raise TypeError(f"two messages have the tag {cls.tag}")
