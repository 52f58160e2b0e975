"""The dtypes and shapes of elements: given by the user, or learnt from samples."""

import functools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mirrorfeed import _values

# As dimensions in the engine.
UNKNOWN, RAGGED = -1, -2

_LIST_HINT = (
    "; several fields go in a tuple, and rows that differ in length need map_batches"
)


class FieldSpec(NamedTuple):
    """A field's dtype and shape.

    The dtype is NumPy's name, or "string" for bytes, or "str". A dimension of None may
    differ between elements.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()


Spec = dict[str, FieldSpec]
# By field: a dtype, a dtype with a shape, or a mapping of those two.
SpecLike = Mapping[str, Any]
Row = dict[str, Any]
CoreSpec = list[tuple[str, str, list[int]]]


def from_core(fields: CoreSpec, text: Container[str]) -> Spec:
    return {
        name: FieldSpec(
            _values.TEXT if dtype == _values.STRING and name in text else dtype,
            tuple(dim if dim >= 0 else None for dim in shape),
        )
        for name, dtype, shape in fields
    }


def to_core(spec: Spec) -> CoreSpec:
    return [
        (
            name,
            _values.engine_dtype(dtype),
            [UNKNOWN if dim is None else dim for dim in shape],
        )
        for name, (dtype, shape) in spec.items()
    ]


def text_fields(spec: Spec) -> set[str]:
    return {name for name, field in spec.items() if field.dtype == _values.TEXT}


def is_tuple(names: Iterable[str]) -> bool:
    """Whether these are the fields of a tuple that was given no names."""
    names = list(names)
    return names == _numbered(len(names))


def with_variable_length(spec: Spec, names: str | Sequence[str]) -> Spec:
    spec = dict(spec)
    for name in [names] if isinstance(names, str) else names:
        if name not in spec or not spec[name].shape:
            raise ValueError(f"variable_length: {name!r} is no array among {spec}")
        spec[name] = FieldSpec(spec[name].dtype, (None, *spec[name].shape[1:]))
    return spec


def parse(spec: SpecLike) -> Spec:
    def field(given: Any) -> FieldSpec:
        if isinstance(given, Mapping):
            given = FieldSpec(**given)
        dtype, shape = given if isinstance(given, tuple | list) else (given, ())
        dims = tuple(None if dim in (None, UNKNOWN) else int(dim) for dim in shape)
        return FieldSpec(_values.dtype_name(dtype), dims)

    if not isinstance(spec, Mapping):
        raise TypeError('a spec maps names to fields, as in {"x": ("float32", [3])}')
    return {name: field(given) for name, given in spec.items()}


def to_row(result: object, names: Sequence[str] | None, single: str | None) -> Row:
    """A user's result by field.

    The items of a tuple get `names`, or else their own or "0", "1" and so on. Any
    other value that is no mapping is the field `single`.
    """
    if type(result) is dict:
        return result
    if isinstance(result, tuple):
        names = names or getattr(result, "_fields", None) or _numbered(len(result))
        if len(names) != len(result):
            raise ValueError(f"it gave {len(result)} values for the fields {names}")
        return dict(zip(names, result, strict=True))
    if isinstance(result, Mapping):
        return dict(result)
    if result is None or single is None:
        kind = "None" if result is None else f"a {type(result).__name__}"
        raise TypeError(f"it must give a dict of fields, but gave {kind}")
    return {single: result}


@functools.cache
def _numbered(count: int) -> list[str]:
    return [str(i) for i in range(count)]


def to_arrays(row: Row) -> dict[str, NDArray[Any]]:
    """Copies, since the user's code may use its buffers again."""
    arrays = {}
    for name, value in row.items():
        try:
            arrays[name] = _values.to_numpy(value).copy()
            _values.dtype_of(arrays[name])
        except (TypeError, ValueError) as error:
            hint = _LIST_HINT if isinstance(value, list) else ""
            raise about(name, error, hint) from None
    return arrays


def about(field: str, error: TypeError | ValueError, hint: str = "") -> Exception:
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"field {field!r}: {error}{hint}")


def learn(samples: Sequence[Mapping[str, NDArray[Any]]]) -> Spec:
    """A dimension in which the samples differ is unknown."""
    spec = {}
    for name, first in samples[0].items():
        if not isinstance(name, str):
            raise TypeError(f"a field's name must be a string, but one is {name!r}")
        # One that does not fit is an error when its turn comes.
        arrays = [
            sample[name]
            for sample in samples
            if name in sample and sample[name].ndim == first.ndim
        ]
        # NumPy takes an empty list for float64.
        filled = [array for array in arrays if array.size] or [first]
        dtype = _values.dtype_of(filled[0])
        if filled[0].dtype.kind != "O":
            numbers = (array.dtype for array in filled if array.dtype.kind != "O")
            dtype = _values.dtype_name(np.result_type(*numbers))
        shape = tuple(
            lengths[0] if len(set(lengths)) == 1 else None
            for lengths in zip(*(array.shape for array in arrays), strict=True)
        )
        spec[name] = FieldSpec(dtype, shape)
    return spec


class Reader:
    """Gives the engine's values to the user: text as `str`, and tuples as tuples."""

    def __init__(self, spec: Spec) -> None:
        self._names = list(spec)
        self._text = [self._names.index(name) for name in text_fields(spec)]
        self._is_tuple = is_tuple(spec)

    def values(self, values: list[Any]) -> list[Any]:
        for place in self._text:
            values[place] = _values.decoded(values[place])
        return values

    def element(self, values: list[Any]) -> Any:
        if self._is_tuple:
            return tuple(self.values(values))
        return dict(zip(self._names, self.values(values), strict=True))


class Writer:
    """Brings rows into the form that the engine copies from."""

    def __init__(self, spec: Spec, is_declared: bool) -> None:
        self._dtypes = {n: _values.numpy_dtype(f.dtype) for n, f in spec.items()}
        # Who declares float32 wants it; a dtype that was learnt is only a guess.
        self._may_round = is_declared

    def values(self, row: Row) -> list[NDArray[Any]]:
        if row.keys() != self._dtypes.keys():
            raise ValueError(
                f"it gave the fields {list(row)}, but must give {list(self._dtypes)}"
            )
        values = []
        for name, dtype in self._dtypes.items():
            try:
                values.append(_values.convert(row[name], dtype, self._may_round))
            except (TypeError, ValueError) as error:
                raise about(name, error) from None
        return values
