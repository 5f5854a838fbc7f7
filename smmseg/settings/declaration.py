"""How a setting is declared, checked and described."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypeVar, Union, get_args, get_origin

import msgspec

from smmseg.errors import SettingsError

Value = TypeVar("Value")

_NOUNS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def setting(
    default: Value,
    help: str,
    *,
    group: str,
    between: tuple[float, float] | None = None,
    short: str | None = None,
) -> Value:
    """Declare a field of a `Settings` class. See `Setting` for the arguments."""
    metadata = {"help": help, "group": group, "between": between, "short": short}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Setting:
    """One declared setting.

    Attributes:
        name: The config key. The flag is the same with dashes.
        type: The annotation, which values are checked against.
        default: The value when none is given. None means unset.
        help: One or two sentences for `--help` and the reference.
        group: The heading that it is listed under.
        between: The inclusive range of a number.
        short: A one-letter flag, such as "-k".
    """

    name: str
    type: Any
    default: object
    help: str
    group: str
    between: tuple[float, float] | None
    short: str | None

    @property
    def alternatives(self) -> tuple[Any, ...]:
        """The types that a value may have, apart from None."""
        parts = get_args(self.type) if get_origin(self.type) in (Union, UnionType) else [self.type]
        return tuple(part for part in parts if part is not NoneType)

    @property
    def choices(self) -> tuple[str, ...]:
        """The words that a value may be."""
        literals = (part for part in self.alternatives if get_origin(part) is Literal)
        return tuple(word for literal in literals for word in get_args(literal))

    @property
    def allowed(self) -> str:
        """The allowed values in words, such as "a whole number from 2 to 64 or auto"."""
        span = " from {:.10g} to {:.10g}".format(*self.between) if self.between else ""
        kinds = (part for part in self.alternatives if get_origin(part) is not Literal)
        *most, last = (
            *(_NOUNS.get(kind, "a list of numbers") + span for kind in kinds),
            *self.choices,
        )
        return f"{', '.join(most)} or {last}" if most else last

    def checked(self, value: object) -> object:
        """Return the value as the declared type, or refuse it."""
        plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy scalars and arrays
        try:
            converted = msgspec.convert(plain, self.type)
        except msgspec.ValidationError:
            raise self._refusal(plain) from None
        if not self._in_range(converted):
            raise self._refusal(plain)
        return converted

    def _in_range(self, value: object) -> bool:
        if isinstance(value, tuple):
            return all(map(self._in_range, value))
        if not isinstance(value, int | float):
            return True
        return self.between[0] <= value <= self.between[1] if self.between else isfinite(value)

    def _refusal(self, value: object) -> SettingsError:
        nearest = get_close_matches(str(value).lower(), self.choices, n=1)
        hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
        return SettingsError(f"'{self.name}' must be {self.allowed}, not {value!r}{hint}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of settings that is valid from the moment it is made."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            object.__setattr__(self, name, declared.checked(getattr(self, name)))

    @classmethod
    @cache
    def declared(cls) -> dict[str, Setting]:
        """Return the declarations by name."""
        return {f.name: Setting(f.name, f.type, f.default, **f.metadata) for f in fields(cls)}

    @classmethod
    def or_defaults(cls, given: object, **changes: object) -> Self:
        """Return the settings that a caller passed, or the defaults for None, with any changes."""
        if given is not None and not isinstance(given, cls):
            raise SettingsError(f"settings must be a {cls.__name__}, not {type(given).__name__}")
        return (given or cls()).updated(changes)

    def updated(self, changes: Mapping[Any, Any]) -> Self:
        """Return a copy with the changes, naming the nearest setting for an unknown key."""
        for key in changes:
            if key not in self.declared():
                raise SettingsError(
                    f"unknown setting '{key}'; did you mean '{self._nearest(key)}'?"
                )
        return replace(self, **changes)

    @classmethod
    def migrated(cls, stored: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return stored settings with their retired keys replaced."""
        return dict(stored)

    def _nearest(self, key: object) -> str:
        shorts = {s.short[1:]: name for name, s in self.declared().items() if s.short}
        word = str(key).lower()
        return shorts.get(word) or get_close_matches(word, self.declared(), n=1, cutoff=0)[0]
