"""Zarr arrays, against the Zarr package."""

import json
import shutil
import struct
import unittest
import warnings

import numcodecs
import numpy as np
import zarr
from zarr import codecs

from chunked_arrays import (
    DTYPES,
    ArrayTest,
    SharedTests,
    noise,
    numbered,
    require_modules,
    rows_of,
    text,
)

V2_COMPRESSORS = [
    None,
    numcodecs.Blosc(),
    numcodecs.Blosc("zstd", shuffle=numcodecs.Blosc.BITSHUFFLE),
    numcodecs.GZip(),
    numcodecs.LZ4(),
    numcodecs.Zlib(),
    numcodecs.Zstd(checksum=True),
]


def v3_compressors():
    return [
        [],
        [codecs.BloscCodec()],
        [codecs.GzipCodec()],
        [codecs.ZstdCodec()],
        [codecs.ZstdCodec(), codecs.Crc32cCodec()],
        [codecs.Crc32cCodec(), codecs.GzipCodec(), codecs.ZstdCodec()],
        [codecs.numcodecs.Shuffle(elementsize=1), codecs.numcodecs.LZ4()],
        [codecs.numcodecs.Zlib()],
    ]


def random_v2(dice, values):
    shuffle = numcodecs.Shuffle(values.itemsize)
    return {
        "zarr_format": 2,
        "dtype": values.dtype.newbyteorder(dice.choice("<>")),
        "order": dice.choice("CF"),
        "filters": dice.choice([None, [shuffle], [shuffle, numcodecs.Fletcher32()]]),
        "compressors": dice.choice(V2_COMPRESSORS),
        "chunk_key_encoding": {"name": "v2", "separator": dice.choice("./")},
    }


def random_v3(dice, chunks):
    axes = range(len(chunks))
    names = {"name": dice.choice(["default", "v2"]), "separator": dice.choice("./")}
    options = {
        "filters": [
            codecs.TransposeCodec(order=dice.sample(axes, len(axes)))
            for _ in range(dice.choice([0, 1, 2]))
        ],
        "serializer": codecs.BytesCodec(endian=dice.choice(["little", "big"])),
        "compressors": dice.choice(v3_compressors()),
        "chunk_key_encoding": names,
    }
    if dice.random() < 0.4:
        shape = tuple(size * dice.randint(1, 3) for size in chunks)
        place = dice.choice(["start", "end"])
        options["shards"] = {"shape": shape, "index_location": place}
    return options


class ZarrTest(ArrayTest):
    def setUp(self):
        super().setUp()
        # It warns of all that other implementations may lack.
        self.enterContext(warnings.catch_warnings(action="ignore"))

    def array(self, name="a"):
        return {"zarr": f"{name}.zarr"}

    def create(self, name, shape, chunks, **options):
        path = self.folder / f"{name}.zarr"
        options = {"dtype": "i4", "overwrite": True} | options
        return zarr.create_array(path, shape=shape, chunks=chunks, **options)

    def store(self, name, values, chunks, dice=None, **options):
        options = {"dtype": values.dtype, "compressors": codecs.GzipCodec()} | options
        if dice:
            is_v2 = dice.random() < 0.4
            options |= random_v2(dice, values) if is_v2 else random_v3(dice, chunks)
        self.create(name, values.shape, chunks, **options)[...] = values

    def store_keys(self, name, arrays):
        group = zarr.open_group(self.folder / f"{name}.zarr", mode="w")
        for key, values in arrays.items():
            chunks = (4, *values.shape[1:])[: values.ndim]
            group.create_array(key, data=values, chunks=chunks)

    def flip(self, path, offset):
        data = bytearray((self.folder / path).read_bytes())
        data[offset] ^= 0x55
        self.put(path, bytes(data))

    def damage(self, name, place):
        self.flip(f"{name}.zarr/c/" + "/".join(map(str, place)), 30)

    def edit(self, name="zarr.json", **members):
        path = self.folder / "a.zarr" / name
        path.write_text(json.dumps(json.loads(path.read_text()) | members))


class Shared(SharedTests, ZarrTest):
    pass


class Layouts(ZarrTest):
    def assert_all_read(self, arrays):
        """They are by name, and have as many rows as each other."""
        steps = self.dump(text({n: self.array(n) for n in arrays}, {"batch": 7}))
        for name, array in arrays.items():
            with self.subTest(name):
                self.assert_same(rows_of(steps, name), array[...])

    def test_every_dtype_and_codec(self):
        arrays = {}
        choices = [(2, dtype, None) for dtype in DTYPES]
        choices += [(2, ">" + dtype, None) for dtype in DTYPES]
        choices += [(3, dtype, None) for dtype in DTYPES]
        choices += [(2, "f4", each) for each in V2_COMPRESSORS]
        choices += [(3, "f4", each) for each in v3_compressors()]
        for n, (version, dtype, compressors) in enumerate(choices):
            options = {"zarr_format": version, "compressors": compressors}
            array = self.create(n, (9, 70), (4, 50), dtype=dtype, **options)
            array[...] = noise((9, 70), dtype)
            arrays[str(n)] = array
        self.assert_all_read(arrays)

    def test_a_chunk_that_is_not_stored_holds_the_fill_value(self):
        fills = [("f4", np.nan), ("f8", -np.inf), ("f2", 0.1), ("?", True)]
        fills += [("c8", complex(np.nan, 2)), ("c16", 1 - 2j), (">i2", -300)]
        fills += [("u8", 2**64 - 1), ("i8", -(2**63)), ("i4", None)]
        layouts = [{"zarr_format": 2}, {}, {"shards": (4, 4)}]
        arrays = {}
        for dtype, fill in fills:
            for layout in layouts:
                name = str(len(arrays))
                options = layout | {"dtype": dtype, "fill_value": fill}
                arrays[name] = self.create(name, (9, 4), (2, 2), **options)
                arrays[name][2:4, :2] = 0 if fill else 1
        self.assert_all_read(arrays)

    def test_a_fill_value_may_be_bits_and_attributes_may_be_nan(self):
        attributes = {"limits": [float("nan"), float("-inf")], 'a "NaN"': "\\"}
        self.create("a", (3,), (2,), dtype="f4")
        self.edit(fill_value="0x3fc00000", attributes=attributes)
        self.assert_reads(self.array(), np.full(3, 1.5, "f4"))

    def test_plain_chunks_need_no_module(self):
        self.store("a", numbered(9, 2), (2, 2), compressors=None)
        result = self.without_modules(self.array())
        steps = map(json.loads, result.stdout.splitlines())
        self.assert_same(rows_of(steps), numbered(9, 2))

    def test_a_key_names_an_array_of_a_group(self):
        for version in (2, 3):
            path = self.folder / "a.zarr"
            group = zarr.open_group(path, mode="w", zarr_format=version)
            group.create_array("run/state", data=numbered(9, 2), chunks=(4, 2))
            group.create_array("value", data=np.arange(9))
            self.assert_reads(self.array() | {"key": "/run/state"}, numbered(9, 2))
            for key in ({}, {"key": "run"}, {"key": "state"}):
                words = "holds 'value', 'run/state'"
                self.assert_array_refused(self.array() | key, "a.zarr", words)
            steps = self.inspect("a.zarr")[1]
            order = rows_of(steps, "/value")
            self.assert_same(rows_of(steps, "run/state"), numbered(9, 2)[order])

    def test_rounded_values_are_read(self):
        values = np.random.default_rng(1).normal(size=(9, 5)).astype("f4")
        for version, rounding in [
            (2, numcodecs.BitRound(5)),
            (2, numcodecs.Quantize(1, "<f4")),
            (3, codecs.numcodecs.BitRound(keepbits=5)),
            (3, codecs.numcodecs.Quantize(digits=1)),
        ]:
            options = {"zarr_format": version, "compressors": None}
            self.store("a", values, (4, 3), filters=[rounding], **options)
            wanted = zarr.open_array(self.folder / "a.zarr")[...]
            self.assertFalse(np.array_equal(wanted, values))
            self.assert_reads(self.array(), wanted)
        options = {"filters": [numcodecs.Quantize(1, "<f4", "<f2")], "zarr_format": 2}
        self.store("a", values, (4, 3), compressors=None, **options)
        self.assert_array_refused(self.array(), "'quantize' with the astype '<f2'")

    def test_inspect_prints_a_pipeline_that_runs(self):
        self.store("a", numbered(30), (4,))
        output, steps = self.inspect("a.zarr")
        for words in ("# format: zarr", "# rows: 30", "block_shuffle"):
            self.assertIn(words, output)
        self.assertEqual(sorted(rows_of(steps, "value")), list(range(30)))


class BadInput(ZarrTest):
    def test_what_is_not_read_is_refused_by_name(self):
        plain = {"name": "bytes", "configuration": {"endian": "little"}}
        for words, members in {
            "'numcodecs.bz2'": {"codecs": [plain, {"name": "numcodecs.bz2"}]},
            "'sharding_indexed'": {"codecs": ["sharding_indexed", "gzip"]},
            "'gzip' is out of order": {"codecs": ["gzip", plain]},
            "'string'": {"data_type": "string"},
            "'numpy.datetime64'": {"data_type": {"name": "numpy.datetime64"}},
            "'rectilinear'": {"chunk_grid": {"name": "rectilinear"}},
            "'hashed'": {"chunk_key_encoding": {"name": "hashed"}},
            "'packed'": {"storage_transformers": [{"name": "packed"}]},
            "extension 'scale'": {"scale": {"by": 2}},
            "format 4": {"zarr_format": 4},
            "scalar": {"shape": []},
            "fill value 3000000000": {"fill_value": 3_000_000_000},
            "shape [-4]": {"shape": [-4]},
            "do not fit": {"shape": [4, 4]},
            "too large": {"shape": [2**62]},
            "damaged metadata": {"codecs": 3},
        }.items():
            self.create("a", (4,), (2,))
            self.edit(**members)
            self.assert_array_refused(self.array(), "a.zarr/zarr.json", words)
        for words, members in {
            "'delta'": {"filters": [{"id": "delta", "dtype": "<i4"}]},
            "'<U3'": {"dtype": "<U3"},
            "do not fit": {"chunks": [0]},
        }.items():
            self.create("a", (4,), (2,), zarr_format=2)
            self.edit(".zarray", **members)
            self.assert_array_refused(self.array(), "a.zarr/.zarray", words)

    def test_what_is_no_store_is_refused(self):
        self.assert_array_refused(self.array(), "a.zarr", "no such folder")
        self.put("a.zarr/other", "")
        self.assert_array_refused(self.array(), "a.zarr", "no zarr.json")
        self.assert_array_refused({"zarr": "a.zarr/other"}, "is a file")
        for content in ("", '{"zarr_format": 3, "sh', "[]", "[" * 100000):
            self.put("a.zarr/zarr.json", content)
            self.assert_array_refused(self.array(), "a.zarr/zarr.json")

    def test_a_claimed_size_is_checked_before_it_is_allocated(self):
        self.create("a", (4,), (2,))
        grid = {"name": "regular", "configuration": {"chunk_shape": [2**50]}}
        self.edit(chunk_grid=grid)
        self.assert_array_refused(self.array(), "a.zarr/c/0", "memory_budget")

    def test_a_cut_chunk_or_one_of_another_size_is_an_error(self):
        for compressor in V2_COMPRESSORS:
            options = {"zarr_format": 2, "compressors": compressor}
            self.store("a", numbered(200), (100,), **options)
            whole = (self.folder / "a.zarr/1").read_bytes()
            encode = compressor.encode if compressor else bytes
            others = [bytes(encode(numbered(size))) for size in (99, 101)]
            for content in (b"", whole[:3], whole[:-1], *others):
                with self.subTest(compressor=compressor, size=len(content)):
                    self.put("a.zarr/1", content)
                    self.assert_array_refused(self.array(), "a.zarr/1: chunk [1]")

    def test_checksums_are_checked(self):
        self.store("a", numbered(4, 20), (2, 20), compressors=codecs.Crc32cCodec())
        self.damage("a", (1, 0))
        self.assert_array_refused(self.array(), "c/1/0", "crc32c")

    def test_a_damaged_shard_is_an_error(self):
        self.store("a", numbered(40), (10,), shards=(20,))
        whole = (self.folder / "a.zarr/c/1").read_bytes()
        self.flip("a.zarr/c/1", -10)
        self.assert_array_refused(self.array(), "c/1", "index", "crc32c")
        self.put("a.zarr/c/1", whole[:20])
        self.assert_array_refused(self.array(), "c/1", "index", "cut short")
        index = struct.pack("<4Q", 0, 2**50, 0, 1)
        self.put("a.zarr/c/1", whole[:-36] + bytes(numcodecs.CRC32C().encode(index)))
        self.assert_array_refused(self.array(), "c/1", f"gives it {2**50} bytes")

    def test_a_file_that_cannot_be_opened_is_not_a_missing_chunk(self):
        def refused(words):
            file = text({"x": self.array()}, {"ignore_errors": {}}, {"batch": 1})
            self.assert_refused(file, "a.zarr/c/1/0", words)

        self.store("a", numbered(4, 2), (2, 2))
        chunk = self.folder / "a.zarr/c/1/0"
        chunk.unlink()
        chunk.symlink_to("not fetched")
        refused("broken link")
        chunk.unlink()
        chunk.mkdir()
        refused("not a regular file")
        shutil.rmtree(chunk.parent)
        chunk.parent.symlink_to("not mounted")
        refused("broken link")

    def test_what_is_removed_meanwhile_is_not_a_missing_chunk(self):
        store = self.folder / "a.zarr"
        for remove in (
            lambda: store.rename(self.folder / "elsewhere"),
            lambda: shutil.rmtree(store / "c"),
            (store / "c/250/0").unlink,
        ):
            self.store("a", numbered(1024, 4096), (4, 4096), compressors=None)
            errors = self.fail_after(self.array(), remove)
            self.assertIn("removed while it was in use", errors)


if __name__ == "__main__":
    require_modules("codecs")
    unittest.main()
