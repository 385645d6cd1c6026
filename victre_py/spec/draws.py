"""Random properties: how a spec states them, and keyed random numbers to draw them with."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

# Pinned, a [low, high] range, or {value: weight}.
Amount = float | tuple[float, float] | dict[float, float]
Count = int | tuple[int, int] | dict[int, float]

Option = TypeVar("Option")


def within(low: float, high: float) -> WrapValidator:
    """Checks an `Amount` or a `Count`."""

    def allows(given: Any) -> bool:
        values = list(given) if isinstance(given, tuple | dict) else [given]
        in_order = not isinstance(given, tuple) or given[0] <= given[1]
        return in_order and all(low <= value <= high for value in values)

    return _check(allows, f"from {low:g} to {high:g}: one value, [low, high] or {{value: weight}}")


def one_of(*options: str) -> WrapValidator:
    """Checks an option that is pinned or weighted."""
    return _check(lambda _: True, f"{' or '.join(options)}: one value or {{value: weight}}")


def _check(allows: Any, wanted: str) -> WrapValidator:
    def validate(given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        try:
            parsed = parse(given)
        except ValidationError:
            raise ValueError(f"must be {wanted}") from None
        if isinstance(given, bool) or not allows(parsed):
            raise ValueError(f"must be {wanted}")
        if not isinstance(parsed, dict):
            return parsed
        if not 0 < sum(parsed.values()) < math.inf or min(parsed.values()) < 0:
            raise ValueError("weights must not be negative, and one must be above 0")
        # The order in which they were typed must not change the draw.
        return dict(sorted(parsed.items()))

    return WrapValidator(validate)


def extremes(amount: Amount | Count) -> tuple[float, float]:
    values = list(amount) if isinstance(amount, tuple | dict) else [amount]
    return min(values), max(values)


@cache
def even_shares(count: int, axes: int) -> np.ndarray:
    """[point, axis]: Roberts's sequence, which fills the unit cube more evenly than chance does."""
    ratio = np.roots([1, *[0] * (axes - 1), -1, -1]).real.max()
    steps = np.outer(np.arange(1, count + 1), ratio ** -np.arange(1, axes + 1))
    return steps - np.floor(steps)


@dataclass(frozen=True)
class Key:
    """Names a stream of random numbers, so that no draw depends on which others were made."""

    seed: int
    path: tuple[int, ...] = ()

    def __truediv__(self, part: str | int) -> "Key":
        step = zlib.crc32(part.encode()) if isinstance(part, str) else part
        return Key(self.seed, (*self.path, step))

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.path))

    def bits(self) -> int:
        return int(self.generator().integers(2**64, dtype=np.uint64))

    def option(self, given: Option | Mapping[Option, float]) -> Option:
        if not isinstance(given, Mapping):
            return given
        weights = np.array(list(given.values()), float)
        return list(given)[self.generator().choice(len(weights), p=weights / weights.sum())]

    def count(self, given: Count) -> int:
        if isinstance(given, tuple):
            return int(self.generator().integers(*given, endpoint=True))
        return self.option(given)

    def amount(self, given: Amount, *, logarithmic: bool = False) -> float:
        if not isinstance(given, tuple):
            return float(self.option(given))
        (low, high), share = given, self.generator().random()
        return low * (high / low) ** share if logarithmic else low + (high - low) * share
