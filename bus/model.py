"""The base classes of everything that travels on the bus or rests in the journal."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Frozen data. Validators are built on first use, which keeps start-up short."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Message(Value):
    """A member of the bus's tagged union. Its tag is its class name."""

    kinds: ClassVar[dict[str, type["Message"]]] = {}
    durable: ClassVar[bool] = True
    """False for a message that is never written to the journal."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Message.kinds.setdefault(cls.__name__, cls).__module__ != cls.__module__:
            raise TypeError(f"two messages are called {cls.__name__}")
