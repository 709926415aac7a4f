"""The models of a sweep: those that gibbsga generates, and those that the user gives."""

from collections.abc import Mapping
from typing import Any

from gibbsga.sweep.models.generated import GeneratedModel
from gibbsga.sweep.models.given import GivenModel

__all__ = ["GeneratedModel", "GivenModel", "Model", "stored_model"]

Model = GeneratedModel | GivenModel


def stored_model(table: Mapping[str, Any], packed: bytes) -> Model:
    """A model from its `model_dump` and its `packed`, as a store of any format holds them."""
    if "file_size" in table:
        table = _file_of_format_1(table, len(packed))
    if "problems" in table:
        return GivenModel.model_validate({**table, "contents": packed})
    return GeneratedModel.model_validate(table)


def _file_of_format_1(table: Mapping[str, Any], length: int) -> dict[str, Any]:
    """Format 1 held one problem, among the model's own keys, and without its labels."""
    own = ("format", "checksum", "unit", "offset", "energy_scale", "rounding", "ground_energy")
    problem = {key: table.get(key) for key in own}
    problem |= {"name": table["path"], "size": table["file_size"], "span": (0, length)}
    model = {key: table[key] for key in ("kind", "gibbs", "effort", "format")}
    return model | {"size_of_largest": table["file_size"], "problems": [problem]}
