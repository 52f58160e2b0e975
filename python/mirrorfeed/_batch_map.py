"""A user's function of batches whose rows may differ in length.

A batch that a function gives has one shape, and to pad it could take a thousand times
its size. So each such row leaves the function as one string, in NumPy's format, which
the engine decodes without the GIL once the batch is rows again.
"""

from __future__ import annotations

import dataclasses
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mirrorfeed import _functions, _specs, _values, fn
from mirrorfeed._arguments import Inherited, to_node
from mirrorfeed._specs import FieldSpec, Row, Spec

if TYPE_CHECKING:
    from mirrorfeed._dataset import Dataset


def map_batches(
    data: Dataset,
    function: Callable[..., Any],
    batch_size: int,
    options: _functions.CallOptions,
) -> Dataset:
    if not callable(function):
        raise TypeError("map_batches takes your own function; give others to map")
    varying = []
    for name, (_, shape) in data.element_spec.items():
        if None in shape[1:]:
            raise ValueError(f"field {name!r} may vary only in its first dimension")
        if None in shape:
            varying.append(name)
    batches = (
        data.padded_batch(batch_size, lengths=varying)
        if varying
        else data.batch(batch_size)
    )
    own = _BatchMap(function, batches, options, varying)
    before = batches._inherited
    arguments = {"fn": own.build(), "num_parallel_calls": options.parallel_calls}
    rows = type(data)(
        batches._core.add_stage("map", to_node(arguments)),
        Inherited([*before.callbacks, own], own.text_after(before.text)),
    ).unbatch()
    for name, (dtype, shape) in own.lists.items():
        dims = [_specs.UNKNOWN if dim is None else dim for dim in shape]
        rows = rows.map(fn.decode_npy(dtype, shape=dims), field=name)
    return rows


class _BatchMap(_functions.Map):
    def __init__(
        self,
        function: Callable[..., Any],
        batches: Dataset,
        options: _functions.CallOptions,
        padded: Sequence[str],
    ) -> None:
        self._padded = padded
        self._is_declared = options.output is not None
        # The results that go as strings, each with the spec of one row.
        self.lists: Spec = {}
        if options.output is not None:
            rows = _specs.parse(options.output)
            self.lists = {name: row for name, row in rows.items() if None in row.shape}
            output = {name: self._batch_of(name, row) for name, row in rows.items()}
            options = dataclasses.replace(options, output=output)
        super().__init__(function, batches, options)
        for name, row in self.lists.items():
            if row.dtype in (*_values.STRINGS, "bfloat16"):
                raise ValueError(
                    f"field {name!r}: rows that differ in length must hold NumPy's "
                    f"numbers, and not {row.dtype}"
                )

    def _batch_of(self, name: str, row: FieldSpec) -> FieldSpec:
        if name in self.lists:
            return FieldSpec(_values.STRING, (None,))
        return FieldSpec(row.dtype, (None, *row.shape))

    def _learn(self, data: Dataset) -> tuple[Spec, bool]:
        samples: dict[str, list[NDArray[Any]]] = {}
        in_lists = set()
        for _, result in self._sample(data, dict):
            for name, rows in result.items():
                if not isinstance(rows, list | tuple):
                    rows = _values.to_numpy(rows)
                    if rows.ndim == 0:
                        raise ValueError(f"field {name!r} needs an item for each row")
                else:
                    in_lists.add(name)
                arrays = [_specs.to_arrays({name: row})[name] for row in rows]
                samples.setdefault(name, []).extend(arrays)
        output = {}
        for name, arrays in samples.items():
            if not arrays:
                raise ValueError(
                    "there is no row to learn a spec from; give map_batches `output`"
                )
            row = _specs.learn([{name: array} for array in arrays])[name]
            if row.shape and name in in_lists:
                row = FieldSpec(row.dtype, (None, *row.shape[1:]))
            if None in row.shape:
                self.lists[name] = row
            output[name] = self._batch_of(name, row)
        return output, False

    def _argument(self, values: list[Any]) -> object:
        batch = dict(zip(self._input, self._reader.values(values), strict=True))
        for name in self._padded:
            rows = zip(batch[name], batch.pop(f"{name}_length"), strict=True)
            batch[name] = [row[:length] for row, length in rows]
        return tuple(batch.values()) if _specs.is_tuple(batch) else batch

    def _row(self, values: list[Any], entropy: int | None) -> Row:
        result = dict(super()._row(values, entropy))
        for name in self.lists.keys() & result.keys():
            dtype = _values.numpy_dtype(self.lists[name].dtype)
            try:
                result[name] = [
                    _as_npy(_values.convert(row, dtype, self._is_declared))
                    for row in result[name]
                ]
            except (TypeError, ValueError) as error:
                raise _specs.about(name, error) from None
        return result


def _as_npy(array: NDArray[np.generic]) -> bytes:
    """As numpy.save, which takes ten times as long for a short row."""
    header = (
        f"{{'descr':'{array.dtype.str}','fortran_order':False,'shape':{array.shape}}}"
    ).encode()
    return b"\x93NUMPY\1\0%b%b%b" % (
        struct.pack("<H", len(header)),
        header,
        array.tobytes(),
    )
