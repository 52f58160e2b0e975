"""Python's arguments in the form that the catalogue of pipeline files reads."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mirrorfeed import _core, _specs, _values

if TYPE_CHECKING:
    from mirrorfeed._callbacks import Callback
    from mirrorfeed._dataset import Dataset

Text: TypeAlias = "str | bytes | os.PathLike[str]"
# A name such as "float32", or a dtype of NumPy, JAX or PyTorch.
DTypeLike: TypeAlias = Any
# Anything with DLPack or the buffer protocol, nested lists, or an Array.
ArrayLike: TypeAlias = Any
# For an inner pipeline, a function of the outer element. A list is as in a file.
PipelineLike: TypeAlias = "Dataset | Callable[[Any], Dataset] | Sequence[Any]"


def given(arguments: dict[str, object]) -> object:
    """Without those that are None. A lone first one is bare, as files have it."""
    values = {name: value for name, value in arguments.items() if value is not None}
    if values and list(values) == list(arguments)[:1]:
        (first,) = values.values()
        if isinstance(first, str):
            return first
    return values


@dataclass
class Inherited:
    """What a dataset takes over from its inputs, which the engine does not know."""

    callbacks: list[Callback] = field(default_factory=list)
    # The fields whose strings the user gave as `str`.
    text: set[str] = field(default_factory=set)

    def add(self, other: Inherited) -> None:
        self.callbacks += other.callbacks
        self.text |= other.text


@dataclass(frozen=True)
class _TextArray:
    array: _core.Array


def to_node(value: Any, inherited: Inherited | None = None) -> object:
    """Scalars become their text. Callbacks and text fields go into `inherited`."""
    from mirrorfeed._dataset import Dataset

    inherited = inherited or Inherited()
    if isinstance(value, _TextArray):
        return value.array
    if value is None or isinstance(
        value, _core.Array | _core.Function | _core.InnerCallable
    ):
        return value
    if isinstance(value, Dataset):
        inherited.add(value._inherited)
        return value._core
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsencode(value)
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, int | float):
        return repr((int if isinstance(value, int) else float)(value)).encode()
    if isinstance(value, Mapping):
        inherited.text |= {k for k, v in value.items() if isinstance(v, _TextArray)}
        return {_key(key): to_node(item, inherited) for key, item in value.items()}
    if isinstance(value, _specs.FieldSpec):
        ((_, dtype, shape),) = _specs.to_core({"": value})
        return to_node({"dtype": dtype, "shape": shape}, inherited)
    if isinstance(value, Sequence):
        return [to_node(item, inherited) for item in value]
    if isinstance(value, type | np.dtype) or type(value).__name__ == "dtype":
        return _values.engine_dtype(_values.dtype_name(value)).encode()
    if hasattr(value, "tolist"):
        return to_node(value.tolist(), inherited)
    raise TypeError(f"mirrorfeed takes no argument of type {type(value).__name__}")


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a name must be a string, but one is {key!r}")
    return key


def to_array(value: ArrayLike) -> object:
    """A mapping describes an array, as in a file."""
    if isinstance(value, _core.Array | Mapping):
        return value
    if _values.is_torch_tensor(value):
        _values.dtype_name(value.dtype)
        return _core.import_array(_values.plain_tensor(value), False)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return _core.import_array(value, False)
    array = _values.to_numpy(memoryview(value) if isinstance(value, bytes) else value)
    dtype = _values.dtype_of(array)
    if array.dtype.kind == "O":
        strings = _core.import_strings(list(_values.encoded(array).flat), array.shape)
        return _TextArray(strings) if dtype == _values.TEXT else strings
    # Neither DLPack nor the engine has another byte order, or strides of any size.
    if not array.dtype.isnative or not array.flags.aligned or _has_odd_strides(array):
        array = array.astype(array.dtype.newbyteorder("="))
    if dtype == "bfloat16":
        return _core.import_array(array.view(np.uint16), True)
    return _core.import_array(array, False)


def _has_odd_strides(array: np.ndarray[Any, Any]) -> bool:
    return any(stride % array.itemsize for stride in array.strides)


def named_arrays(fields: object) -> dict[str, object]:
    arrays = {}
    for name, value in _specs.to_row(fields, None, "value").items():
        try:
            arrays[name] = to_array(value)
        except (TypeError, ValueError) as error:
            raise _specs.about(name, error) from None
    return arrays


def build_source(name: str, arguments: object) -> Dataset:
    inherited = Inherited()
    return source_of(_core.build_source(name, to_node(arguments, inherited)), inherited)


def source_of(core: _core.Dataset, inherited: Inherited | None = None) -> Dataset:
    from mirrorfeed._dataset import Dataset

    inherited = inherited or Inherited()
    inherited.text |= set(core.text_fields)
    return Dataset(core, inherited)


def build_function(name: str, arguments: object) -> _core.Function:
    return _core.build_function(name, to_node(arguments))


def build_array(name: str, arguments: object) -> _core.Array:
    # An array's first argument has the name of its kind, so it is never bare.
    named = arguments if isinstance(arguments, Mapping) else {name: arguments}
    return _core.build_array(name, to_node(named))
