"""What all tables of the settings file have in common."""

import difflib
from typing import Annotated, Any, ClassVar, cast

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Count = Annotated[int, Field(ge=0, strict=True)]
Positive = Annotated[int, Field(ge=1, strict=True)]
Amount = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=64)]


class UnknownKey(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(f'unknown key "{key}"{{where}}.{suggestion(key, known)}')
        self.key = key


class Table(BaseModel):
    """A table of the settings file. An unknown key is an error that names the nearest known one."""

    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        table = {key.strip().lower(): value for key, value in cast(dict[str, Any], data).items()}
        known = cls.known_keys()
        for key in table:
            if key not in known:
                raise UnknownKey(key, known)
        return table


def suggestion(word: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(word, known, n=1, cutoff=0.5)
    return f' Did you mean "{nearest[0]}"?' if nearest else f" Known: {', '.join(known)}."
