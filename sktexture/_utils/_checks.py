"""Parameter validation. Each error names the parameter, its value and the accepted values."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..exceptions import Argument, InputError


def check_number(name: str, value: Any, low: float, high: float, *, integer: bool = False) -> Any:
    """Return `value` as a float, or an int if `integer`, provided that it is in [`low`, `high`]."""
    number_type, noun = (Integral, "an integer") if integer else (Real, "a number")
    is_number = isinstance(value, number_type) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise InputError(
            t"Got {Argument(name, value)}, but it must be {noun} from {low} to {high}."
        )
    return int(value) if integer else float(value)


def check_choice(name: str, value: Any, choices: Any) -> Any:
    """Return `value`, provided that it is a string or boolean in `choices`."""
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise InputError(t"Got {Argument(name, value)}, but it must be one of {tuple(choices)}.")
    return value


def check_distinct_values(name: str, values: Any) -> list[Any]:
    """Return a scalar, or a non-empty sequence without duplicates, as a list."""
    items = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    if not items or len({str(item) for item in items}) < len(items):
        raise InputError(
            t"Got {Argument(name, values)}, but it needs at least one value and no repeats."
        )
    return items


def check_numbers(name: str, values: Any, low: float, high: float, integer: bool = False) -> list:
    """Apply `check_number` to each item of `check_distinct_values`."""
    items = check_distinct_values(name, values)
    return [check_number(name, item, low, high, integer=integer) for item in items]


def check_choices(name: str, values: Any, choices: Any) -> list:
    """Apply `check_choice` to each item of `check_distinct_values`."""
    return [check_choice(name, item, choices) for item in check_distinct_values(name, values)]
