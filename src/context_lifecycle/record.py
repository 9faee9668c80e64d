"""Immutable records that cost nothing to import: `dataclasses` would double the hook's start-up."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self, dataclass_transform

    class Namespace:  # to the type checker, a SimpleNamespace has every attribute
        def __init__(self, **fields: object) -> None: ...

else:
    Namespace = type(sys.implementation)  # `SimpleNamespace`, without loading `types`

    def dataclass_transform(**_):
        return lambda cls: cls


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record(Namespace):
    """Declare fields as in a frozen, keyword-only dataclass. Defaults must be immutable."""

    if TYPE_CHECKING:  # the type checker takes the fields from the annotations

        def __init_subclass__(cls, frozen: bool = True) -> None: ...

    else:
        _fields = _required = frozenset()

        def __init_subclass__(cls, frozen=True):
            cls._fields = cls._fields.union(cls.__annotations__)
            required = cls._required.union(cls.__annotations__).difference(vars(cls))
            cls._required = frozenset(name for name in required if not hasattr(cls, name))
            if not frozen:
                cls.__setattr__ = Namespace.__setattr__

        def __init__(self, **fields):
            if not self._fields.issuperset(fields):
                unknown, known = min(fields.keys() - self._fields), ", ".join(sorted(self._fields))
                raise TypeError(f"{type(self).__name__} has no field {unknown}; it has {known}")
            if not fields.keys() >= self._required:
                missing = min(self._required.difference(fields))
                raise TypeError(f"{type(self).__name__} needs the field {missing}")
            vars(self).update(fields)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def given(self) -> dict[str, Any]:
        """Returns the fields that differ from their defaults."""
        defaults = type(self)
        return {k: v for k, v in vars(self).items() if v != getattr(defaults, k, ...)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.given() == other.given()

    def __ne__(self, other: object) -> bool:
        return not self == other

    if not TYPE_CHECKING:  # the type checker would take this to mean that any attribute exists

        def __setattr__(self, name, value):
            raise AttributeError(f"{type(self).__name__} is immutable; use replace({name}=...)")
