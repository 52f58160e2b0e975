"""The mean and the spread of a dataset's numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mirrorfeed import _core, fn
from mirrorfeed._feed import Skipped


@dataclass(frozen=True, eq=False)
class FieldStats:
    """The statistics of one field's finite values.

    Each array has no dimension, or one with an entry for each position on `axis`, which
    counts from the end. `mean` is complex if the values are, and then `min` and `max`
    are over both parts. `std` is as NumPy's.
    """

    dtype: str
    axis: int | None
    count: NDArray[np.int64]
    non_finite: NDArray[np.int64]
    mean: NDArray[Any]
    std: NDArray[np.float64]
    min: NDArray[np.float64]
    max: NDArray[np.float64]

    def normalize(self) -> _core.Function:
        """The function for `map` that gives the field a mean of 0 and a std of 1.

        Where the values are all equal, it only subtracts the mean. It gives float64
        or complex128 for such a field, and where a mean is over 1,024 times its std.
        """
        dwarfed = (self.std > 0) & (np.abs(self.mean) > 1024 * self.std)
        is_wide = self.dtype in ("float64", "complex128") or dwarfed.any()
        wide = "complex128" if self.dtype.startswith("complex") else "float64"
        return fn.normalize(
            self.mean.real.tolist(),
            np.where(self.std == 0, 1.0, self.std).tolist(),
            dtype=wide if is_wide else None,
            axis=self.axis,
            scale=1,
            imaginary_mean=self.mean.imag.tolist() if self.mean.imag.any() else None,
        )


class Stats(Mapping[str, FieldStats]):
    """The statistics of a dataset, by field. Print it."""

    def __init__(self, core: _core.Stats) -> None:
        self._core = core
        self._fields = {field.name: _from_core(field) for field in core.fields}

    @property
    def rows(self) -> int:
        """The rows that were read."""
        return self._core.rows

    @property
    def skipped(self) -> Skipped:
        """What `ignore_errors` has left out."""
        return Skipped(*self._core.skipped())

    def __getitem__(self, name: str) -> FieldStats:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self._core.text()


def _from_core(field: _core.FieldStats) -> FieldStats:
    def array(values: object) -> NDArray[Any]:
        return np.array(values).reshape(() if field.axis is None else (-1,))

    parts = zip(field.mean, field.imaginary_mean, strict=False)
    return FieldStats(
        dtype=field.dtype,
        axis=field.axis,
        count=array(field.count),
        non_finite=array(field.non_finite),
        mean=array([complex(*each) for each in parts] or field.mean),
        std=array(field.deviation),
        min=array(field.min),
        max=array(field.max),
    )
