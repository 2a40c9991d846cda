"""A model's values as JSON with arrays set aside. Only the kinds listed here are ever built from a file."""

import dataclasses
import inspect
import math
from importlib import import_module
from pathlib import PurePath
from typing import Any

import numpy as np
from scipy import sparse

# The names are part of the file format and never change; the modules may.
_ESTIMATORS = dict.fromkeys(["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVCCV", "SVRCV"], "widemargin")
_RECORDS = {
    "PreparedModel": "widemargin.files.prepared_model",
    "TableEncoding": "widemargin.files.preparation",
    "SparseEncoding": "widemargin.files.preparation",
    "NumericColumn": "widemargin.files.columns",
    "CategoryColumn": "widemargin.files.columns",
    "Scaling": "widemargin.files.scaling",
}
_SPLITTERS = dict.fromkeys(
    [
        *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit", "PredefinedSplit"),
        *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "RepeatedKFold", "RepeatedStratifiedKFold"),
        *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
    ],
    "sklearn.model_selection",
)
_SPARSE = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array}


class UnknownKindError(Exception):
    """A file names a kind of value that this release does not have."""


def is_model(value: object) -> bool:
    return _is_one_of(value, _ESTIMATORS) or (_is_one_of(value, _RECORDS) and type(value).__name__ == "PreparedModel")


def encode(value: Any, arrays: list[np.ndarray], where: str) -> Any:
    """Describe a value in JSON, adding its arrays to `arrays`; `where` names it in an error."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, where) for item in items]

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays, f"{where}.{name}") for name, item in items.items()}

    kind = type(value).__name__
    if isinstance(value, np.ma.MaskedArray):
        return {"kind": "masked", "items": each([value.data, np.ma.getmaskarray(value)])}
    if isinstance(value, np.generic):
        return {"kind": "scalar", "array": encode(np.asarray(value), arrays, where)}
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return {"kind": "objects", "shape": value.shape, "items": each(value.ravel())}
    if isinstance(value, np.ndarray):
        place = next((place for place, array in enumerate(arrays) if array is value), len(arrays))
        arrays[place : place + 1] = [value]
        return {"kind": "array", "number": place}
    if isinstance(value, float) and not math.isfinite(value):
        return {"kind": "float", "text": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | range):
        return each(value)
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": each(value)}
    if isinstance(value, dict):
        return {"kind": "dict", "keys": each(value), "items": each(value.values())}
    if kind in _SPARSE:
        return {"kind": kind, "shape": each(value.shape), "items": each([value.data, value.indices, value.indptr])}
    if isinstance(value, np.random.RandomState):
        return {"kind": "RandomState", "items": each(value.get_state())}
    if _is_one_of(value, _RECORDS):
        return {"kind": kind, "parameters": named({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})}
    if _is_one_of(value, _SPLITTERS):
        settings = vars(value) | getattr(value, "cvargs", {})
        names = inspect.signature(type(value)).parameters
        return {"kind": kind, "parameters": named({name: settings[name] for name in names})}
    if _is_one_of(value, _ESTIMATORS):
        parameters = value.get_params(deep=False)
        state = {name: item for name, item in value.__getstate__().items() if name not in parameters}
        return {"kind": kind, "parameters": named(parameters), "state": named(state)}
    if callable(value):
        raise TypeError(
            f"Cannot save {where}: it is a function, and a model file holds no code. "
            "Use a named kernel or score, or kernel='precomputed'"
        )
    if hasattr(value, "__array__"):  # a pandas series given as a grid, say
        return encode(np.asarray(value), arrays, where)
    raise TypeError(f"Cannot save {where}: a model file cannot hold a value of type {kind}")


def decode(description: Any, arrays: list[np.ndarray]) -> Any:
    """The inverse of `encode`."""
    if isinstance(description, list):
        return [decode(item, arrays) for item in description]
    if not isinstance(description, dict):
        return description
    kind = description["kind"]
    items = decode(description.get("items", []), arrays)
    match kind:
        case "array":
            return arrays[description["number"]]
        case "scalar":
            return decode(description["array"], arrays)[()]
        case "masked":
            return np.ma.MaskedArray(*items)
        case "objects":
            return np.fromiter(items, object, len(items)).reshape(description["shape"])
        case "float":
            return float(description["text"])
        case "tuple":
            return tuple(items)
        case "dict":
            return dict(zip(decode(description["keys"], arrays), items, strict=True))
        case "csr_matrix" | "csr_array":
            matrix = _SPARSE[kind](tuple(items), shape=tuple(decode(description["shape"], arrays)))
            matrix.check_format()  # compiled code trusts the indices
            return matrix
        case "RandomState":
            generator = np.random.RandomState()
            generator.set_state(tuple(items))
            return generator
    homes = _ESTIMATORS | _RECORDS | _SPLITTERS
    if kind not in homes:
        raise UnknownKindError(kind)
    parameters = {name: decode(item, arrays) for name, item in description["parameters"].items()}
    value = getattr(import_module(homes[kind]), kind)(**parameters)
    if kind in _ESTIMATORS:
        value.__setstate__(vars(value) | {name: decode(item, arrays) for name, item in description["state"].items()})
    return value


def _is_one_of(value: object, homes: dict[str, str]) -> bool:
    """Subclasses do not count, since they would come back as something else."""
    kind = type(value).__name__
    return kind in homes and type(value) is getattr(import_module(homes[kind]), kind)
