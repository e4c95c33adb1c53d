"""Read-only attributes. They are descriptors, since a `__setattr__` would slow every other assignment."""

from collections.abc import Callable, Collection
from typing import TypeVar

from .checks import InputError

Class = TypeVar("Class", bound=type)


class _Fixed:
    """Fixed when the object is made."""

    # There is no __get__, so a read goes straight to the instance.

    def __init__(self, name: str, is_stored: bool) -> None:
        self._name, self._is_stored = name, is_stored

    def __set__(self, instance: object, value: object) -> None:
        if not self._is_stored or self._name in vars(instance):
            raise InputError(f"{self._name} is fixed when this {type(instance).__name__} is made. Make a new one.")
        vars(instance)[self._name] = value


def fixed(names: Collection[str], stored: Collection[str]) -> Callable[[Class], Class]:
    """A class decorator. The `stored` attributes can be assigned once, by `__init__`, and the other `names` never."""

    def decorate(cls: Class) -> Class:
        for name in {*names, *stored} - vars(cls).keys():
            guard = _Fixed(name, name in stored)
            setattr(cls, name, guard if name in stored else property(None, guard.__set__, doc=_Fixed.__doc__))
        return cls

    return decorate
