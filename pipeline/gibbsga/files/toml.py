"""TOML files that are checked against a pydantic model, with one plain message for a mistake."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from gibbsga.errors import InputError
from gibbsga.files.text import read_text

_REMEDIES = {
    "model_type": "must be a table; write it under a [heading]",
    "dict_type": "must be a table; write it under a [heading]",
    "finite_number": "is not a finite number; give one",
    "int_from_float": "is not a whole number; give one",
    "greater_than": "is too small; use more than {gt:g}",
    "greater_than_equal": "is too small; use at least {ge:g}",
    "less_than_equal": "is too large; use at most {le:g}",
    "bool_type": "is neither true nor false; give one of them",
    "literal_error": "is not known; use {expected}",
}


def problem(text: str) -> PydanticCustomError:
    """A mistake whose text already names the key and the remedy."""
    return PydanticCustomError("explained", "{text}", {"text": text})


def _plain_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("is not a number; give one")
    return value + 0 if isinstance(value, float) else value  # −0.0 becomes 0.0


Whole = Annotated[int, BeforeValidator(_plain_number)]
Real = Annotated[float, BeforeValidator(_plain_number)]
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Table(BaseModel):
    """A TOML table whose keys may be in any letter case, and must all be known."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        known, lowered = list(cls.model_fields), {}
        for key, value in table.items():
            name = str(key).lower()
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"did you mean {close[0]}?" if close else f"use only {', '.join(known)} here"
                raise problem(f"unknown key {key!r}; {hint}")
            if name in lowered:
                raise problem(f"{name} is given twice, in different letter case; keep one")
            lowered[name] = value
        return lowered


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, most_megabytes=10))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not valid TOML: {error}; correct that line") from None


def check[Checked: BaseModel](
    model: type[Checked], table: Any, source: str, within: str = ""
) -> Checked:
    """Validate a table that stands at `within` in the file `source`."""
    try:
        return model.model_validate(table)
    except ValidationError as failure:
        error = failure.errors()[0]
    key = ".".join(part for part in (within, *error["loc"]) if part and isinstance(part, str))
    if error["type"] == "explained":
        message = f"[{key}] {error['msg']}" if key else error["msg"]
    elif error["type"] == "missing":
        message = f"{key} is missing; add it"
    else:
        fallback = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        fallback = fallback.partition(", unable")[0]
        remedy = _REMEDIES.get(error["type"], "").format(**error.get("ctx", {})) or fallback
        message = f"{key or 'the sweep'} = {error['input']!r:.80} {remedy}"
    raise InputError(f"{source}: {message}")


def lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in table.items() if value is not None}


def kind_of(table: Any, kinds: Collection[str], source: str, within: str) -> str:
    """The `kind` of the table at `within`, which decides what its other keys are."""
    if not isinstance(table, Mapping):
        heading = within.partition(".")[0]
        raise InputError(f"{source}: {within} is not a table; give each its own [{heading}.NAME]")
    keys = lowered(table)
    kind = str(keys.get("kind")).strip().lower()
    if kind not in kinds:
        stated = f"= {keys['kind']!r} is not known" if "kind" in keys else "is missing"
        raise InputError(f"{source}: {within}.kind {stated}; use one of {', '.join(kinds)}")
    return kind
