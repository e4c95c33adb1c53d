"""Many independent copies of a user's object, without as many copies of its torch weights."""

import copy
import random
from typing import Any, Generic, TypeVar

import numpy as np

from ..checks import InputError
from ..seeds import seed_from

_GENERATORS = {
    np.random.Generator: np.random.default_rng,
    np.random.RandomState: np.random.RandomState,
    random.Random: random.Random,
}

Original = TypeVar("Original")


class Copier(Generic[Original]):
    """Deep copies of one object. They share its torch parameters, and each has random generators of its own."""

    def __init__(self, original: Original) -> None:
        self._original = original
        memo: dict[int, Any] = {}
        try:
            copy.deepcopy(original, memo)
        except Exception as error:
            raise InputError(
                f"A {type(original).__name__} keeps state, so each game needs a copy of it, and it cannot be "
                f"copied ({error}). Give its class in place of the object, or define __deepcopy__."
            ) from error
        parts = memo.get(id(memo), [])  # deepcopy lists there every object that it has copied
        self._weights = [part for part in parts if type(part).__module__ == "torch.nn.parameter"]
        self._generators = [part for part in parts if type(part) in _GENERATORS]
        self._sums = self._weight_sums()

    def copy(self, seeds: np.random.Generator) -> Original:
        memo = {id(weight): weight for weight in self._weights}
        memo |= {id(old): _GENERATORS[type(old)](seed_from(seeds) % 2**32) for old in self._generators}
        return copy.deepcopy(self._original, memo)

    def require_unchanged(self) -> None:
        if not np.array_equal(self._sums, self._weight_sums(), equal_nan=True):
            raise InputError(
                "An agent changed its torch weights as it played, and its copies share them, so one seat could tell "
                "another. Give its class in place of the object."
            )

    def _weight_sums(self) -> list[float]:
        return [weight.detach().sum().item() for weight in self._weights]
