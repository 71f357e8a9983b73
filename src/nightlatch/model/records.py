"""For the values that every call makes."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that the type checker keeps frozen. One that checks for itself is far slower to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
