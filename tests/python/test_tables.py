"""Tables as sources: the trainer's own, and files."""

import gc
import re

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mirrorfeed as mf
from helpers import DATA, run, script

ROWS = {"id": [0, 1, 2, 3], "text": ["a", "Zoë", "", "longer than a view holds"]}
ROWS["tokens"] = [[1, 2], [], [3], [4]]


def columns_of(data):
    rows = [{k: np.asarray(v).tolist() for k, v in row.items()} for row in data]
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize(
    "make",
    [pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame, datasets.Dataset.from_dict],
)
def test_each_library_gives_its_rows(make):
    assert columns_of(mf.from_arrow(make(ROWS))) == ROWS


def test_selections_are_followed():
    frame = pd.DataFrame(ROWS)
    for table in (
        pa.concat_tables([pa.table(ROWS).slice(3), pa.table(ROWS).slice(1, 2)]),
        frame.iloc[[3, 1, 2]],
        pl.DataFrame(ROWS)[[3, 1, 2]],
        datasets.Dataset.from_dict(ROWS).select([3, 1, 2]),
    ):
        expected = {
            name: [values[n] for n in (3, 1, 2)] for name, values in ROWS.items()
        }
        assert columns_of(mf.from_arrow(table)) == expected
    with pytest.raises(ValueError, match="transform"):
        mf.from_arrow(datasets.Dataset.from_dict(ROWS).with_transform(dict))


def test_columns_nulls_and_mistakes():
    table = pl.DataFrame(
        {
            "x": [1, None],
            "s": [{"a": b"z"}, {"a": b"y"}],
            "c": pl.Series(["u", "v"], dtype=pl.Categorical),
        }
    )
    data = mf.from_arrow(
        table, {"x": {"dtype": np.float32, "default": -1}, "s": {}, "c": {}}
    )
    assert columns_of(data) == {"x": [1, -1], "s.a": [b"z", b"y"], "c": ["u", "v"]}
    with pytest.raises(ValueError, match="row 1: column 'x'"):
        list(mf.from_arrow(table))
    with pytest.raises(ValueError, match="unknown column 'y'"):
        mf.from_arrow(table, ["y"])
    with pytest.raises(ValueError, match="not a table"):
        mf.from_arrow(pa.chunked_array([[1]]))
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        mf.from_arrow({"x": [1]})


def test_a_stream_that_fails_is_an_error():
    def batches():
        yield pa.record_batch(ROWS)
        raise OSError("the disk has gone")

    reader = pa.RecordBatchReader.from_batches(pa.table(ROWS).schema, batches())
    with pytest.raises(ValueError, match="the disk has gone"):
        mf.from_arrow(reader)


def test_the_table_lives_as_long_as_its_feed_and_is_not_copied():
    before = pa.total_allocated_bytes()
    data = (
        mf.from_arrow(pa.table({"id": range(100_000)}))
        .global_shuffle(seed=1)
        .batch(999)
    )
    gc.collect()
    assert pa.total_allocated_bytes() - before >= 800_000
    assert sorted(np.concatenate([batch["id"] for batch in data])) == list(
        range(100_000)
    )


def test_files_give_text_as_str():
    names = ["id", "text"]
    expected = columns_of(mf.parquet(DATA / "rows-zstd.parquet", names))
    assert expected["text"][:2] == ["two words", "日本語"]
    assert columns_of(mf.arrow(DATA / "rows.feather", columns=names)) == expected
    assert columns_of(mf.csv(DATA / "rows.csv", columns=names)) == expected
    assert columns_of(mf.jsonl(DATA / "rows.jsonl.zst", columns=names)) == expected
    hdf5 = mf.arrays.hdf5(DATA / "runs.h5", "run/packed")
    both = mf.from_tensor_slices({"a": hdf5, "b": mf.arrays.zarr(DATA / "v3.zarr")})
    first = next(iter(both))
    assert (
        first["a"].tolist()
        == first["b"].tolist()
        == [[1.5, -3.5], [2.5, -2.5], [1, -1]]
    )


@pytest.mark.parametrize("first", ["ours", "theirs"])
def test_our_arrow_and_pyarrows_share_a_process(first):
    file = str(DATA / "rows-zstd.parquet")
    steps = {
        "ours": f"print(len(list(mf.parquet({file!r}, ['id']))))",
        "theirs": f"import pyarrow.parquet as pq; print(len(pq.read_table({file!r})))",
    }
    code = "\n".join([steps[first], *steps.values(), "import h5py"])
    assert run(*script(code)).split() == ["11"] * 3


def test_a_tensor_arrives_as_pyarrow_gives_it():
    values = np.arange(12).reshape(2, 2, 3).transpose(0, 2, 1)
    table = pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(values)})
    assert [row["x"].tolist() for row in mf.from_arrow(table)] == values.tolist()


@pytest.mark.parametrize(
    "text",
    ["[", '{"shape": [3]}', '{"shape": [-2]}', '{"shape": [2], "permutation": [1]}'],
)
def test_a_tensor_with_wrong_metadata_is_refused(text):
    metadata = {
        "ARROW:extension:name": "arrow.fixed_shape_tensor",
        "ARROW:extension:metadata": text,
    }
    schema = pa.schema([pa.field("x", pa.list_(pa.int8(), 2), metadata=metadata)])
    with pytest.raises(ValueError, match="wrong metadata"):
        mf.from_arrow(pa.table([[[1, 2]]], schema), ["x"])


def test_a_function_of_one_text_column_leaves_the_others_text(tmp_path):
    (tmp_path / "cat.txt").write_text("meow")
    (tmp_path / "a.csv").write_text(f"file,kind,unused\n{tmp_path}/cat.txt,cat,1\n")
    rows = mf.csv(tmp_path / "a.csv", ["file", "kind"])
    row = next(iter(rows.map(mf.fn.read_file(), field="file")))
    assert row == {"file": b"meow", "kind": "cat"}


def test_workers_that_share_one_row_group_are_told_so(tmp_path):
    pq.write_table(pa.table({"x": np.arange(100_000)}), tmp_path / "a.parquet")
    data = mf.parquet(tmp_path / "a.parquet").block_shuffle(seed=1).batch(512)
    strategy = mf.MirroredStrategy(workers=8, worker_index=5, devices="host")
    feed = strategy.distribute(data)
    assert "read the data 8.0 times" in feed.plan.warnings[0]
    assert "Smaller chunks or row groups" in str(feed.plan)
    assert sum(step.replicas[0].rows for step in feed) == 12_500
    # Its own rows take 98 KiB, and it may have listed those of later epochs.
    assert re.search(r"and used (\d+\.\d KiB|[12]\.\d MiB)", str(feed.profile()))
