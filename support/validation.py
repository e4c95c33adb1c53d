"""Settings and files are checked by pydantic. Here its errors become ours, which name the value and the way out."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, ValidationError
from pydantic_core import ErrorDetails

from .checks import InputError, as_count, brief, flag, python_scalar, suggest

MAX_LISTED = 64


def checked_by(check: Callable[[str, Any], Any]) -> BeforeValidator:
    """A function that takes a field's name and value, and returns the value or raises InputError."""
    return BeforeValidator(lambda value, info: check(info.field_name, value))


Count = Annotated[int, Strict(), checked_by(as_count)]
"""A whole number, also as 1e6 or "100k"."""
Number = Annotated[float, Strict(), BeforeValidator(python_scalar)]
Flag = Annotated[bool, checked_by(flag)]


def listed(fewest: int = 0) -> BeforeValidator:
    """For a tuple field, which also takes a single value."""

    def as_tuple(name: str, given: object) -> tuple[object, ...]:
        values = given if isinstance(given, list | tuple | range) else [given]
        if not fewest <= len(values) <= MAX_LISTED:
            raise InputError(f"{name} takes {fewest} to {MAX_LISTED} values, not {len(values)}.")
        return tuple(values)

    return checked_by(as_tuple)


class Model(BaseModel):
    """Frozen, with no unknown fields. A field's docstring is its help."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as failure:
            raise InputError(_explain(type(self), failure.errors()[0])) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
        return str(cause)
    name, value = str(error["loc"][0]), error["input"]
    if error["type"] == "extra_forbidden":
        return f"Unknown key {brief(name)}. {suggest(name, model.model_fields)}"
    if error["type"] == "literal_error":
        choices = re.findall("'(.*?)'", error["ctx"]["expected"])  # as in "'soap' or 'adam'"
        return f"Unknown {name} {brief(value)}. {suggest(value, choices)}"
    field = model.model_fields[name]
    bounds = {key: getattr(limit, key) for limit in field.metadata for key in ("ge", "le") if hasattr(limit, key)}
    if len(bounds) < 2:
        return f"{name}={brief(value)}: {error['msg']}."
    if type(bounds["le"]) is int and "float" not in repr(field.annotation):
        return f"{name}={brief(value)} must be a whole number from {bounds['ge']:,} to {bounds['le']:,}."
    return f"{name}={brief(value)} must be a number from {bounds['ge']:g} to {bounds['le']:g}."
