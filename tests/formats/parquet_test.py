"""Parquet and Arrow files, against PyArrow."""

import datetime
import io
import itertools
import json
import os
import random
import shutil
import unittest
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from numpy_pipelines import mapped, text_of
from programs import BIN, DATA, mirrorfeed
from table_files import TableTest, as_bytes, numbered_table

BLOCKS = {"block_shuffle": {"seed": 1}}
TEXTS = ["", "a", "longer than twelve bytes", "Zoë 日本語"]
LISTS = [[1, 2], [], [3], [4, 5, 6]]


def extension(storage, name, **parameters):
    """A table of it as the column x, whether or not PyArrow knows that type."""
    metadata = {
        "ARROW:extension:name": f"arrow.{name}",
        "ARROW:extension:metadata": json.dumps(parameters),
    }
    return pa.table([storage], pa.schema([pa.field("x", storage.type, True, metadata)]))


class Tables:
    """What holds of every form of file."""

    def source(self, *tables, rows=3, **arguments):
        prefix = f"t{len(os.listdir(self.folder))}-"
        for n, table in enumerate(tables):
            table = table if isinstance(table, pa.Table) else pa.table(table)
            self.save(table, self.folder / f"{prefix}{n:02}.data", rows)
        return {self.name: {"files": f"{prefix}*.data"} | arguments}

    def test_each_type_that_is_read_as_it_is(self):
        limits = {
            name: np.array([np.iinfo(name).min, np.iinfo(name).max, 0, 1], name)
            for name in [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]
        }
        floats = {f"f{n}": np.array([-0.5, 0, 3, np.inf], f"f{n}") for n in (2, 4, 8)}
        texts = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
        texts += [pa.string_view(), pa.binary_view()]
        table = pa.table(
            limits
            | floats
            | {f"text{n}": pa.array(TEXTS, kind) for n, kind in enumerate(texts)}
            | {
                "bool": [True, False, False, True],
                "fixed": pa.array([b"ab", b"\0\xff", b"cd", b"ef"], pa.binary(2)),
                "category": pa.array(TEXTS).dictionary_encode(),
                "list": pa.array(LISTS, pa.list_(pa.int16())),
                "large": pa.array(LISTS, pa.large_list(pa.float32())),
                "words": [TEXTS, [], ["x"], [""]],
                "flags": [[True], [], [False, True], [False]],
                "pair": pa.array([[1, 2]] * 4, pa.list_(pa.uint8(), 2)),
                "pairs": pa.array(
                    [[[1, 2]], [], [[3, 4], [5, 6]], []],
                    pa.list_(pa.list_(pa.int8(), 2)),
                ),
            }
        )
        source = self.source(table)
        self.assertEqual(self.rows(source), as_bytes(table.to_pylist()))
        (step,) = self.dump(text_of(source), "--steps", "1")
        for name in limits:
            self.assertEqual(step["replicas"][0][name]["dtype"], name)

    def test_times_and_decimals(self):
        day = datetime.datetime(1970, 1, 3)
        decimals = [
            Decimal("-1.25"),
            Decimal("0.10"),
            Decimal("123456789012345678901.23"),
        ]
        huge = [Decimal(10) ** 60 + 1, -(Decimal(7) ** 70), Decimal(0)]
        table = {
            "date": pa.array([day.date()] * 3, pa.date32()),
            "stamp": pa.array([day] * 3, pa.timestamp("us", "UTC")),
            "time": pa.array([datetime.time(0, 1)] * 3, pa.time32("ms")),
            "span": pa.array([-5] * 3, pa.duration("ns")),
            "decimal": pa.array(decimals, pa.decimal128(30, 2)),
            "huge": pa.array(huge, pa.decimal256(70, 0)),
        }
        times = {"date": 2, "stamp": 172_800_000_000, "time": 60_000, "span": -5}
        expected = [
            times | {"decimal": float(a), "huge": float(b)}
            for a, b in zip(decimals, huge, strict=True)
        ]
        self.assertEqual(self.rows(self.source(table)), expected)

    def test_structs_give_their_members(self):
        chat = [[{"role": "a", "n": 1}, {"role": "b", "n": 2}], []]
        table = {"meta": [{"a": 1, "in": {"b": "x"}}, None], "chat": chat}
        columns = {"m": {"from": "meta", "default": 7}, "chat": {}}
        self.assertEqual(
            self.rows(self.source(table, columns=columns)),
            [
                {"m.a": 1, "m.in.b": b"x", "chat.role": [b"a", b"b"], "chat.n": [1, 2]},
                {"m.a": 7, "m.in.b": b"7", "chat.role": [], "chat.n": []},
            ],
        )

    def test_a_null_is_its_default_or_an_error_of_its_row(self):
        table = {
            "id": range(5),
            "x": [1, 2, 3, None, 5],
            "l": [[1], None, [None], [], [2]],
        }
        filled = {
            "x": {"default": -1},
            "l": {"default": 9},
            "m": {"from": "l", "default": 0},
        }
        rows = self.rows(self.source(table, columns=filled))
        self.assertEqual([row["x"] for row in rows], [1, 2, 3, -1, 5])
        self.assertEqual([row["l"] for row in rows], [[1], [], [9], [], [2]])
        source = self.source(table, columns=["id", "x"])
        self.refused([source, {"batch": 9}], "-00.data, row 3", "'x'", "default")
        self.assertEqual(self.skipping(source), [0, 1, 2, 4])
        listed = self.source(table, columns={"id": {}, "l": {"default": [8, 8]}})
        self.refused([listed], "row 2", "a value of the list is missing")
        self.assertEqual(self.column("l", listed, {"take": 2}), [[1], [8, 8]])

    def test_a_value_must_fit_its_dtype(self):
        values = [1.0, 255.0, 256.0, -1.0, 0.5, float("nan"), 2.0**63, 1e39]
        for dtype, fitting in {
            "uint8": [0, 1],
            "int64": [0, 1, 2, 3],
            "bool": [0],
            "float32": [0, 1, 2, 3, 4, 5, 6],
        }.items():
            source = self.source(
                {"id": range(8), "x": values}, columns={"id": {}, "x": dtype}
            )
            self.assertEqual(self.skipping(source), fitting, dtype)
        self.refused([source], "row 7", "'x'", "does not fit float32")
        self.refused([self.source({"x": ["1"]}, columns={"x": "int8"})], "parse_number")

    def test_shapes(self):
        table = {"id": range(3), "x": [[[1, 2], [3, 4]], [[5, 6]], [[1], [2, 3]]]}
        self.refused(
            [self.source(table, columns=["x"])], "'x'", "list of lists", "`shape`"
        )
        any_rows = self.source(table, columns={"id": {}, "x": {"shape": [-1, 2]}})
        self.assertEqual(self.column("x", any_rows, {"take": 2}), table["x"][:2])
        self.refused([any_rows], "row 2", "lengths 1 and 2")
        flat = self.source({"x": [[1, 2, 3, 4], [1]]}, columns={"x": {"shape": [2, 2]}})
        self.assertEqual(self.column("x", flat, {"take": 1}), [[[1, 2], [3, 4]]])
        self.refused([flat], "row 1", "[1]", "[2, 2]")

    def test_a_tensor_has_its_shape_and_its_own_order_of_axes(self):
        stored = np.arange(5 * 24).reshape(5, 2, 3, 4)
        storage = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
        for axes in itertools.permutations(range(3)):
            kind = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=axes)
            tensors = pa.ExtensionArray.from_storage(kind, storage)
            expected = stored.transpose(0, *(axis + 1 for axis in axes))
            table = {
                "x": tensors,
                "s": pa.StructArray.from_arrays([tensors], ["x"]),
                "l": pa.ListArray.from_arrays([0, 2, 2, 3, 4, 5], tensors),
            }
            flat = {"from": "x", "shape": [24], "dtype": "float32"}
            columns = {"x": {}, "s": {}, "l": {}, "flat": flat}
            rows = self.rows(self.source(table, columns=columns))
            for name in ("x", "s.x"):
                self.assertEqual([row[name] for row in rows], expected.tolist())
            self.assertEqual([x for row in rows for x in row["l"]], expected.tolist())
            self.assertEqual(rows[4]["flat"], expected[4].ravel().tolist())

    def test_a_tensor_of_variable_shape_gives_its_members(self):
        members = {"data": pa.list_(pa.float32()), "shape": pa.list_(pa.int32(), 2)}
        rows = [{"data": [1, 2], "shape": [1, 2]}, {"data": [3], "shape": [1, 1]}]
        storage = pa.array(rows, pa.struct(members))
        source = self.source(extension(storage, "variable_shape_tensor"))
        expected = [{f"x.{name}": row[name] for name in row} for row in rows]
        self.assertEqual(self.rows(source), expected)
        turned = extension(storage, "variable_shape_tensor", permutation=[1, 0])
        self.refused([self.source(turned), "ignore_errors"], "'x'", "permutation")

    def test_a_bool_may_take_a_byte(self):
        flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, -2, 1], "i1"))
        (step,) = self.dump(text_of(self.source({"x": flags}), {"batch": 3}))
        self.assertEqual(step["replicas"][0]["x"]["dtype"], "bool")
        self.assertEqual(step["replicas"][0]["x"]["data"], [False, True, True])

    def test_a_type_is_refused_only_if_it_is_used(self):
        table = {
            "id": [4],
            "m": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        }
        source = self.source(table)
        self.assertEqual(self.skipping(source, {"select": ["id"]}), [4])
        self.refused([source, "ignore_errors"], "-00.data", "'m'", "a map")
        self.refused([self.source(table, columns=["m"])], "'m'", "a map")

    def test_files_go_by_name_and_must_agree(self):
        first, turned = {"id": [0], "x": [1]}, {"x": [2], "more": [""], "id": [1]}
        self.assertEqual(self.column("x", self.source(first, turned)), [1, 2])
        floats = {"id": [1], "x": [2.0]}
        self.refused(
            [self.source(first, floats), "ignore_errors"],
            "-01.data",
            "float64",
            "int64",
        )
        self.assertEqual(
            self.column("x", self.source(first, floats, columns={"x": "int8"})), [1, 2]
        )
        self.refused(
            [self.source(first, {"id": [1]}, columns=["x"])], "-01.data", "'x'"
        )
        nulls = self.source({"x": [None]}, first, columns={"x": {"default": 3}})
        self.assertEqual(self.column("x", nulls), [3, 1])
        units = [{"t": pa.array([1], pa.timestamp(unit))} for unit in ("ms", "us")]
        self.refused([self.source(*units, columns={"t": "int64"})], "timestamp[us]")

    def test_files_with_no_rows(self):
        empty = numbered_table(0, 0)
        self.assertEqual(self.ids(self.source(empty), BLOCKS, {"batch": 2}), [])
        self.assertEqual(self.column("id", self.source(empty, {"id": [1]}, empty)), [1])

    def test_cut_and_foreign_files(self):
        source = self.source(numbered_table(0, 50))
        (path,) = self.folder.glob("*.data")
        content = path.read_bytes()
        for size in (len(content) - 8, len(content) // 2, 20):
            path.write_bytes(content[:size])
            self.refused([source], path.name, "cut short")
        path.write_bytes(b"")
        self.refused([source], path.name, "empty")
        shutil.copy(DATA / "labels.npy", path)
        self.refused([source], path.name, "NumPy")

    def test_damage_never_crashes(self):
        table = {"id": range(40), "t": TEXTS * 10, "l": LISTS * 10}
        table["d"] = pa.array(TEXTS * 10).dictionary_encode()
        text = text_of(self.source(table, rows=20), options={"memory_budget": "256MiB"})
        (path,) = self.folder.glob("*.data")
        content, dice, failures = path.read_bytes(), random.Random(1), 0
        for _ in range(60):
            damaged = bytearray(content)
            for _ in range(3):
                damaged[dice.randrange(len(content))] = dice.choice([0, 127, 255])
            path.write_bytes(damaged)
            result = mirrorfeed("dump", self.write(text))
            self.assertIn(result.returncode, (0, 1, 2), result.stderr)
            failures += path.name in result.stderr
        self.assertGreater(failures, 10)

    def test_shuffles_give_each_row_whole_and_once(self):
        tables = [numbered_table(700 * n, 700, columns=23) for n in range(3)]
        source = self.source(*tables, rows=97)
        for shuffle in (
            BLOCKS,
            {"block_shuffle": {"seed": 2, "lanes": 3, "window_blocks": 3}},
            {"global_shuffle": {"seed": 1}},
            {"shuffle": {"buffer_size": 300, "seed": 1}},
        ):
            text = text_of(source, shuffle, {"batch": 100})
            steps = self.dump(text, "--threads", "4", "--replicas", "3")
            for share in (each for step in steps for each in step["replicas"]):
                for n in range(1, 23):
                    self.assertEqual(
                        share[f"c{n}"]["data"], [i + n for i in share["id"]["data"]]
                    )
            ids = self.values(text, "id", "--threads", "1", "--replicas", "1")
            self.assertEqual(
                ids, [i for s in steps for r in s["replicas"] for i in r["id"]["data"]]
            )
            self.assertEqual(sorted(ids), list(range(2100)))
            self.assertNotEqual(ids, sorted(ids))

    def test_a_null_among_many_numeric_columns(self):
        table = numbered_table(0, 200, columns=12)
        holes = pa.array([None if n % 90 == 5 else n for n in range(200)], pa.int32())
        table = table.append_column("x", holes)
        expected = [n for n in range(200) if n % 90 != 5]
        source = self.source(table, rows=80)
        self.assertEqual(self.skipping(source), expected)
        self.assertEqual(self.column("x", source, {"take": 5}), expected[:5])
        self.refused([source, {"batch": 50}], "row 5", "'x'")

    def test_splits_workers_and_restores(self):
        source = self.source(*(numbered_table(500 * n, 500) for n in range(2)), rows=37)
        parts = [
            self.ids(
                source,
                {"split": {"parts": {"a": 4, "b": 1}, "take": take}},
                BLOCKS,
                {"batch": 64},
            )
            for take in "ab"
        ]
        self.assertEqual(
            (len(parts[1]), sorted(parts[0] + parts[1])), (200, list(range(1000)))
        )
        shares = [
            self.ids(
                source,
                BLOCKS,
                {"batch": 100},
                flags=["--workers", "4", "--worker-index", str(n), "--replicas", "1"],
            )
            for n in range(4)
        ]
        self.assertEqual(
            sorted(x for share in shares for x in share), list(range(1000))
        )
        self.assert_resumes(source, BLOCKS, {"batch": 90})
        read = {"pipeline": [{self.name: "$path"}], "cycle_length": 2}
        files = {"list_files": source[self.name]["files"]}
        self.assert_resumes(
            files,
            {"interleave": read},
            {"shuffle": {"buffer_size": 50, "seed": 1}},
            {"batch": 90},
        )

    def test_a_state_is_refused_for_other_data_or_columns(self):
        state = self.folder / "state"
        source = self.source({"id": range(9), "x": range(9)}, columns={"id": {}})
        self.dump(text_of(source), "--steps", "2", "--save-state", state)
        flags = ["--restore-state", state]
        other = {self.name: source[self.name] | {"columns": {"id": {"from": "x"}}}}
        self.assert_refused(text_of(other), "state", flags=flags)
        (path,) = self.folder.glob("*.data")
        self.save(pa.table({"id": range(1, 10), "x": range(9)}), path, 3)
        self.assert_refused(text_of(source), "state", flags=flags)

    def test_images_as_hugging_face_stores_them(self):
        photos = [(DATA / f"photo-{n}.png").read_bytes() for n in range(3)]
        image = pa.array(
            [{"bytes": each, "path": None} for each in photos],
            pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        )
        source = self.source(
            {"image": image}, columns={"path": {"from": "image.bytes"}}
        )
        files = [{"list_files": "data/photo-[012].png"}, mapped("read_file")]
        decode = mapped("decode_image")
        self.assertEqual(self.rows(source, decode), self.rows(*files, decode))
        (path,) = self.folder.glob("*.data")
        self.assertIn("decode_image", self.starter(path)["pipeline"])

    def test_inspect_knows_a_column_of_sounds(self):
        files = [io.BytesIO(), io.BytesIO()]
        for n, file in enumerate(files):
            soundfile.write(file, np.zeros(800 + n), 8000, format="FLAC")
        self.source({"audio": [{"bytes": file.getvalue()} for file in files]})
        (path,) = self.folder.glob("*.data")
        self.assertIn("decode_audio", self.starter(path)["pipeline"])

    def test_inspect_prints_a_pipeline_that_runs(self):
        table = {
            'odd "name": [1]': range(600),
            "late": [1] * 599 + [None],
            "list": LISTS * 150,
            "map": pa.array([[]] * 600, pa.map_(pa.string(), pa.int8())),
        }
        self.source(table, rows=250)
        (path,) = self.folder.glob("*.data")
        info = self.starter(path)
        self.assertEqual(
            (info["format"], info["rows"], len(info["fields"])), (self.name, 600, 3)
        )
        self.assertIn("# left out: ", mirrorfeed("inspect", path).stdout)


class Parquet(Tables, TableTest):
    name = "parquet"

    def save(self, table, path, rows):
        pq.write_table(table, path, row_group_size=rows, write_page_checksum=True)

    def damage(self, group, column):
        (path,) = self.folder.glob("*.data")
        chunk = pq.read_metadata(path).row_group(group).column(column)
        content = bytearray(path.read_bytes())
        content[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 1
        path.write_bytes(content)

    def test_checksums_are_checked_but_only_in_columns_that_are_read(self):
        source = self.source(numbered_table(0, 30, columns=10), rows=10)
        self.damage(1, 2)
        self.refused(
            [source, {"batch": 5}], "-00.data, row 10", "row group 1", "'c2'", "CRC"
        )
        self.assertEqual(self.skipping(source), [*range(10), *range(20, 30)])
        others = ["id", *(f"c{n}" for n in range(3, 10)), "c1"]
        self.assertEqual(self.skipping(source, {"select": others}), list(range(30)))

    def test_timestamps_of_spark_do_not_wrap(self):
        days = [datetime.datetime(1970, 1, 2), None, datetime.datetime(9999, 12, 31)]
        table = pa.table({"t": pa.array(days, pa.timestamp("us"))})
        pq.write_table(
            table,
            self.folder / "t",
            2,
            use_deprecated_int96_timestamps=True,
            store_schema=False,
        )
        source = {"parquet": {"files": "t", "columns": {"t": {"default": 0}}}}
        self.assertEqual(self.column("t", source, {"take": 2}), [86400 * 10**9, 0])
        self.refused([source], "row 2", "INT96", "2261")

    def test_long_categories_take_little_memory(self):
        words = pa.array(["a" * 4000, "b" * 4000])
        table = pa.table(
            {"w": pa.DictionaryArray.from_arrays(np.arange(50_000) % 2, words)}
        )
        pq.write_table(table, self.folder / "t", store_schema=False)
        hashed = mapped("hash_bucket", num_buckets=2**40)
        text = text_of(
            {"parquet": "t"},
            BLOCKS,
            hashed,
            {"batch": 1000},
            options={"memory_budget": "64MiB"},
        )
        self.assertEqual(len(set(self.values(text, "w"))), 2)

    def test_a_folder_as_spark_writes_it(self):
        self.put("out/_SUCCESS", "")
        for n in range(2):
            pq.write_table(numbered_table(n, 1), self.folder / f"out/part-{n}.parquet")
        self.refused([{"parquet": "out"}], "out/*.parquet")
        self.assertEqual(self.starter(self.folder / "out")["rows"], 2)

    def test_a_row_group_must_fit_the_budget(self):
        source = self.source({"id": np.zeros(8 << 20, "i8")}, rows=8 << 20)
        text = text_of(
            source, "ignore_errors", {"batch": 8}, options={"memory_budget": "32MiB"}
        )
        self.assert_refused(text, "-00.data, row group 0", "memory_budget")

    def test_each_row_group_is_read_once_within_a_small_budget(self):
        ids = np.random.default_rng(1).integers(0, 2**62, 6 << 20)
        source = self.source({"id": ids}, rows=20_000)
        size = sum(path.stat().st_size for path in self.folder.glob("*.data"))
        lanes = {"block_shuffle": {"seed": 1, "lanes": 7, "block_bytes": 1}}
        for stages in (
            [],
            [lanes],
            [{"split": {"parts": {"a": 9, "b": 1}, "take": "a"}}, {"skip": 77}, lanes],
            [{"shuffle": {"buffer_size": 20_000, "seed": 1}}],
        ):
            options = {"memory_budget": "24MiB"}
            text = text_of(source, *stages, {"batch": 4096}, options=options)
            report = mirrorfeed("run", self.write(text), "--profile", "--json")
            self.assertEqual(report.returncode, 0, report.stderr)
            read = json.loads(report.stdout)["profile"]["bytes_read"]
            self.assertTrue(0.8 < read / size < 1.15, (stages, read / size))

    def test_without_its_module_it_says_how_to_get_it(self):
        alone = self.folder / "alone/bin/mirrorfeed"
        alone.parent.mkdir(parents=True)
        shutil.copy(BIN / "mirrorfeed", alone)
        for source in ("parquet", "arrow", "csv", "jsonl"):
            file = self.write(text_of({source: "data/rows.csv"}))
            result = mirrorfeed("dump", file, executable=alone)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn("scripts/install-format-dependencies", result.stderr)


class Feather(Tables, TableTest):
    name = "arrow"

    def save(self, table, path, rows):
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(path, table.schema, options=options) as writer:
            writer.write_table(table, rows)


class ArrowStream(Tables, TableTest):
    name = "arrow"

    def save(self, table, path, rows):
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, rows)

    def test_dictionaries_that_change_and_list_views(self):
        words = [["a", "b"], ["a", "b", "c"], ["z"]]
        views = pa.list_view(pa.int8())
        batches = [
            pa.record_batch(
                {
                    "w": pa.array(each).dictionary_encode(),
                    "v": pa.array(LISTS[: len(each)], views),
                }
            )
            for each in words
        ]
        options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
        with pa.ipc.new_stream(
            self.folder / "s", batches[0].schema, options=options
        ) as out:
            for batch in batches:
                out.write(batch)
        expected = as_bytes(pa.Table.from_batches(batches).to_pylist())
        for mmap in (True, False):
            self.assertEqual(
                self.rows({"arrow": {"files": "s", "mmap": mmap}}), expected
            )

    def test_a_dictionary_that_has_been_replaced_is_not_read_again(self):
        grown = ["ab", "abc", "abc", "z", "zy", "zyx"]
        replaced = ["gh", "gh", "ij", "ijk", "l", "m"]
        batches = [
            pa.record_batch(
                {
                    "id": [n],
                    "v": pa.DictionaryArray.from_arrays([len(v) - 1], list(v)),
                    "w": pa.DictionaryArray.from_arrays([len(w) - 1], list(w)),
                }
            )
            for n, (v, w) in enumerate(zip(grown, replaced, strict=True))
        ]
        path = self.folder / "s"
        options = pa.ipc.IpcWriteOptions(
            emit_dictionary_deltas=True, compression="zstd"
        )
        with pa.ipc.new_stream(path, batches[0].schema, options=options) as out:
            for batch in batches:
                out.write(batch)
        expected = as_bytes(pa.Table.from_batches(batches).to_pylist())
        self.assertEqual(self.rows({"arrow": "s"}), expected)
        # The first frame is in the first dictionary of v.
        path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"lost", 1))
        self.assertEqual(self.skipping({"arrow": "s"}), [3, 4, 5])

    def test_streams_that_were_joined_are_refused(self):
        source = self.source({"id": [1]})
        (path,) = self.folder.glob("*.data")
        path.write_bytes(path.read_bytes() * 2)
        self.refused([source], "more follows")


if __name__ == "__main__":
    unittest.main()
