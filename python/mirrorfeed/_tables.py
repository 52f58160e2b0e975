"""Tables that the trainer holds, as sources."""

from collections.abc import Mapping, Sequence
from typing import Any

from mirrorfeed import _core
from mirrorfeed._arguments import source_of, to_node
from mirrorfeed._dataset import Dataset


def from_arrow(
    table: Any, columns: Sequence[str] | Mapping[str, Any] | None = None
) -> Dataset:
    """The rows of a table, with random access. Its Arrow buffers are not copied.

    Args:
        table: One of PyArrow, pandas, Polars or Hugging Face's `datasets`, or anything
            else with `__arrow_c_stream__`. It must not change while it is in use.
        columns: A list of names, or for each field a dtype or a dict of its `from`,
            `dtype`, `shape` and `default`. By default, all of them.
    """
    library = {each.__module__.partition(".")[0] for each in type(table).__mro__}
    if (
        "datasets" in library
        and hasattr(table, "__len__")
        and hasattr(table, "features")
    ):
        table = _rows_of_dataset(table)
    elif (
        "pandas" in library and hasattr(table, "columns") and not any(table.index.names)
    ):
        # What a filter or a sort leaves of the default index is no column.
        table = table.reset_index(drop=True)
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(
            "from_arrow needs a table with __arrow_c_stream__, "
            f"got {type(table).__name__}"
        )
    return source_of(_core.import_table(table.__arrow_c_stream__(), to_node(columns)))


def _rows_of_dataset(dataset: Any) -> Any:
    """Its own `data` knows nothing of a select, a filter or a shuffle."""
    if dataset.format["type"] == "custom":
        raise ValueError(
            "the dataset has a transform, which from_arrow would not apply; remove it "
            "with reset_format(), and use map"
        )
    return dataset.with_format("arrow", dataset.format["columns"])[:]
