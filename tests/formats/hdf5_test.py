"""HDF5 arrays, against h5py."""

import os
import random
import resource
import subprocess
import unittest
import zlib
from unittest import mock

import h5py
import hdf5plugin
import numpy as np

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
from programs import BIN, mirrorfeed

# Those of HDF5 2.0 are newer than many a libhdf5.
NEW_FORMAT = ("v110", "v110")
COMPRESSORS = {
    "none": {},
    "gzip": {"compression": "gzip"},
    "lzf": {"compression": "lzf"},
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "lz4 in blocks": hdf5plugin.LZ4(nbytes=100),
    "blosc": hdf5plugin.Blosc(),
    "blosc with zstd": hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
}


class Hdf5Test(ArrayTest):
    def open(self, name="a", **options):
        return h5py.File(self.folder / f"{name}.h5", "w", **options)

    def array(self, name="a", key="x"):
        return {"hdf5": f"{name}.h5", "key": key}

    def store_keys(self, name, arrays):
        with self.open(name) as file:
            for n, (key, values) in enumerate(arrays.items()):
                # Some are contiguous.
                is_chunked = values.ndim > 0 and len(values) >= 4 and n % 3 > 0
                chunks = (4, *values.shape[1:]) if is_chunked else None
                file.create_dataset(key, data=values, chunks=chunks)

    def store(self, name, values, chunks, dice=None):
        options = {"compression": "gzip"}
        # Each of these has another kind of index.
        limits = (None,) * values.ndim
        libver = None
        if dice:
            options = dict(dice.choice(list(COMPRESSORS.values())))
            options["shuffle"] = dice.random() < 0.5
            options["fletcher32"] = dice.random() < 0.3
            values = values.astype(values.dtype.newbyteorder(dice.choice("<<>")))
            sizes = map(max, values.shape, chunks)
            limits = tuple(dice.choice([size, size, None]) for size in sizes)
            libver = dice.choice([None, NEW_FORMAT])
        with self.open(name, libver=libver) as file:
            if dice and dice.random() < 0.15:
                file["x"] = values
            else:
                options |= {"chunks": chunks, "maxshape": limits}
                file.create_dataset("x", data=values, **options)

    def flip(self, name, offset):
        with open(self.folder / f"{name}.h5", "r+b") as file:
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ 0x55]))

    def damage(self, name, place):
        with h5py.File(self.folder / f"{name}.h5") as file:
            origin = tuple(np.multiply(place, file["x"].chunks))
            chunk = file["x"].id.get_chunk_info_by_coord(origin)
        self.flip(name, chunk.byte_offset + chunk.size // 2)

    def assert_reads_as_h5py(self, name="a"):
        with h5py.File(self.folder / f"{name}.h5") as file:
            wanted = {key: file[key][...] for key in file}
        fields = {key: self.array(name, key) for key in wanted}
        steps = self.dump(text(fields, {"batch": 7}))
        for key, values in wanted.items():
            with self.subTest(key):
                self.assert_same(rows_of(steps, key), values)


class Shared(SharedTests, Hdf5Test):
    pass


class Layouts(Hdf5Test):
    def test_every_dtype_in_both_byte_orders(self):
        with self.open() as file:
            for dtype in [order + each for each in DTYPES for order in "<>"]:
                values = noise((9, 5), dtype)
                file[f"plain {dtype}"] = values
                file.create_dataset(dtype, data=values, chunks=(4, 3), shuffle=True)
            kinds = h5py.enum_dtype({"a": 1, "b": 7}, basetype="i2")
            file.create_dataset("enum", data=np.full(9, 7, "i2"), dtype=kinds)
        self.assert_reads_as_h5py()

    def test_every_filter(self):
        # Noise that no filter can shrink, which some then leave out.
        dense = np.random.default_rng(0).integers(0, 256, (30, 701), "u1")
        with self.open() as file:
            for name, options in COMPRESSORS.items():
                for n, values in enumerate([numbered(30, 701, dtype="f8"), dense]):
                    more = {"chunks": (7, 333), "shuffle": True, "fletcher32": True}
                    file.create_dataset(f"{name} {n}", data=values, **more, **options)
            for value in (0, 255):
                values = np.full((30, 1024), value, "u1")
                file.create_dataset(f"sum {value}", data=values, fletcher32=True)
        self.assert_reads_as_h5py()

    def test_each_chunk_has_its_own_filter_mask(self):
        values = numbered(4, 64)
        with self.open() as file:
            options = {"chunks": (1, 64), "shuffle": True, "compression": "gzip"}
            dataset = file.create_dataset("x", (4, 64), "i4", **options)
            for mask, row in enumerate(values):
                data = row if mask & 1 else row.view("u1").reshape(-1, 4).T
                data = data.tobytes() if mask & 2 else zlib.compress(data.tobytes())
                dataset.id.write_direct_chunk((mask, 0), data, mask)
        self.assert_reads(self.array(), values)

    def test_what_was_never_written_holds_the_fill_value(self):
        for libver in (None, NEW_FORMAT):
            with self.open(libver=libver, userblock_size=512) as file:
                for n, (dtype, fill) in enumerate(
                    [("f4", np.nan), (">i2", -3), ("c16", 1 - 2j), ("u1", None)]
                ):
                    options = {"shape": (9, 4), "dtype": dtype, "fillvalue": fill}
                    file.create_dataset(f"plain {n}", **options)
                    options |= {"chunks": (2, 3), "compression": "lzf"}
                    file.create_dataset(f"empty {n}", **options)
                    file.create_dataset(f"sparse {n}", **options)[3:5, :2] = 1
                options = {"chunks": (2,), "fillvalue": 5, "fill_time": "never"}
                file.create_dataset("never", (9,), "i4", **options)[:2] = 1
            self.assert_reads_as_h5py()

    def test_what_only_libhdf5_decodes(self):
        values = numbered(50, 40, dtype=">i4")
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        with self.open() as file:
            file.create_dataset("compact", data=values, dcpl=compact)
            file.create_dataset("scaled", data=values, chunks=(7, 9), scaleoffset=0)
            options = {"chunks": (7, 9), "scaleoffset": 0, "fillvalue": 3}
            file.create_dataset("sparse", (50, 40), "i4", **options)[9] = 8
        self.assert_reads_as_h5py()

    def test_every_compressor_after_a_filter_of_libhdf5(self):
        # The system may have plugins.
        os.environ["HDF5_PLUGIN_PATH"] = str(self.folder / "none")
        self.addCleanup(os.environ.pop, "HDF5_PLUGIN_PATH")
        values = numbered(50, 400) % 16 * 17
        with self.open() as file:
            for name, options in COMPRESSORS.items():
                more = {"chunks": (7, 400), "scaleoffset": 0}
                file.create_dataset(name, data=values, **more, **options)
            chunk = file["zstd"].id.get_chunk_info(0)
        self.assert_reads_as_h5py()
        self.flip("a", chunk.byte_offset)
        self.assert_array_refused(self.array(key="zstd"), "chunk at [0, 0]")

    def test_a_large_big_endian_dataset(self):
        values = numbered(3, 700, 500, dtype=">i4")
        with self.open() as file:
            file["x"] = values
        some = {"map": {"fn": "slice", "axis": 1, "step": 499}}
        got = self.rows(self.array(), some, {"batch": 2})
        self.assert_same(got, values[:, :, ::499])

    def test_a_user_block_as_matlab_writes_it(self):
        values = noise((9, 2), "c16")
        for size, title in [(512, b"MATLAB 7.3 MAT-file"), (16384, b"Some notes")]:
            with self.open(userblock_size=size) as file:
                file["plain"] = values.real
                pairs = values.view([("real", "f8"), ("imag", "f8")])
                file.create_dataset("x", data=pairs, chunks=(4, 2), compression="gzip")
            with open(self.folder / "a.h5", "r+b") as file:
                file.write(title)
            self.assert_reads(self.array(), values)
            self.assert_reads(self.array(key="plain"), values.real)
            self.assertIn("# format: hdf5", self.inspect("a.h5")[0])

    def test_a_file_with_netcdf4s_dimension_scales(self):
        values = noise((9, 4), "f4")
        with self.open(track_order=True, libver=("v108", "v108")) as file:
            options = {"maxshape": (None, 4), "compression": "gzip", "shuffle": True}
            variable = file.create_dataset("x", data=values, **options)
            for axis, name in enumerate(["time", "depth"]):
                file.create_dataset(name, (values.shape[axis],), ">f4").make_scale(name)
                variable.dims[axis].attach_scale(file[name])
            for n in range(20):
                file[f"note {n}"] = "text"
        self.assert_reads(self.array(), values)
        self.assertIn("#   depth: float32[4]", self.inspect("a.h5")[0])

    def test_without_mmap_the_file_is_read_at_the_start(self):
        self.store("a", numbered(9, 4), (2, 4))
        self.assert_reads(self.array() | {"mmap": False}, numbered(9, 4))

    def test_many_files_take_few_descriptors(self):
        for n in range(300):
            self.store(f"{n:03}", numbered(4, 2, first=8 * n), (1, 2))
        file = text({"x": self.array("*")}, {"global_shuffle": {}}, {"batch": 100})
        steps = self.dump(
            file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )
        self.assertEqual(sorted(rows_of(steps).ravel()), list(range(2400)))

    def test_inspect_prints_a_pipeline_that_runs(self):
        values = numbered(30, 5)
        with self.open() as file:
            file.create_dataset("run/x", data=values, chunks=(4, 5), compression="lzf")
            file["run/ids"] = np.arange(30)
            file["grid"] = np.arange(5.0)
            file["name"] = "a string"
            file["run/loop"] = file["run"]
            file["nowhere"] = h5py.SoftLink("/gone")
            file["outside"] = h5py.ExternalLink("b.h5", "x")
        output, steps = self.inspect("a.h5")
        self.assertRegex(output, "# left out: 'name': .*string")
        self.assertRegex(output, "# left out: 'outside': .*external link")
        for words in ("# rows: 30", "grid: float64[5]", "block_shuffle"):
            self.assertIn(words, output)
        self.assert_same(rows_of(steps, "run/x"), values[rows_of(steps, "run/ids")])

    def test_a_glob_matches_more_keys_than_are_listed(self):
        self.store_keys("a", {f"{n:04}/x": numbered(1, first=n) for n in range(1100)})
        self.assert_reads(self.array(key="*/x"), numbered(1100))
        self.assertIn("# rows: 1100", self.inspect("a.h5")[0])

    def test_a_glob_finds_a_group_under_each_of_its_hard_links(self):
        with self.open() as file:
            for n in range(4):
                file[f"train/demo_{n}/x"] = numbered(1, first=n)
            file["best"] = file["train/demo_2"]
            file["train/demo_loop"] = file["train"]
            file["train/demo_soft"] = h5py.SoftLink("/best")
            file["train/demo_outside"] = h5py.ExternalLink("b.h5", "/")
            file["train/demo_array"] = numbered(1)
        self.assert_reads(self.array(key="train/demo_*/x"), numbered(4))
        self.assert_reads(self.array(key="/train/*loop/demo_?/x"), numbered(4))

    def test_the_command_links_none_of_the_libraries(self):
        needed = subprocess.check_output(["readelf", "-d", BIN / "mirrorfeed"])
        self.assertIn(b"libc.so", needed)
        self.assertNotRegex(needed, b"hdf5|blosc|lzf|libdeflate")


class BadInput(Hdf5Test):
    def test_a_missing_key_lists_what_is_there(self):
        with self.open() as file:
            file["run/state"] = file["other"] = numbered(3)
        for key in ("state", "run", "run/states", "no/such", ""):
            array = self.array(key=key)
            self.assert_array_refused(array, "a.h5", "holds 'other', 'run/state'")

    def test_what_is_not_read_is_refused_by_name(self):
        self.store("b", numbered(4), (2,))
        with self.open() as file:
            file["strings"] = ["a", "b"]
            file["a compound of {a, b}"] = np.zeros(3, [("a", "i4"), ("b", "f4")])
            file["scalar"] = 3
            file["floats with 15 bits"] = np.zeros(3, "f16")
            file["external link"] = h5py.ExternalLink("b.h5", "x")
            outside = [(str(self.folder / "raw"), 0, 12)]
            file.create_dataset("external storage", (3,), "i4", external=outside)
            layout = h5py.VirtualLayout((4,), "i4")
            layout[:] = h5py.VirtualSource("b.h5", "x", (4,))
            file.create_virtual_dataset("virtual dataset", layout)
            file.create_dataset("bzip2", data=numbered(99), **hdf5plugin.BZip2())
            keys = list(file)
        # The system may have plugins.
        os.environ["HDF5_PLUGIN_PATH"] = str(self.folder / "none")
        self.addCleanup(os.environ.pop, "HDF5_PLUGIN_PATH")
        for key in keys:
            result = self.assert_array_refused(self.array(key=key), "a.h5")
            self.assertEqual(result.stderr.count(key), 2, result.stderr)

    def test_other_files_are_named(self):
        np.save(self.folder / "x.npy", numbered(3))
        self.assert_array_refused({"hdf5": "x.npy", "key": "x"}, "a NumPy array")
        self.put("a.h5", b"")
        self.assert_array_refused(self.array(), "a.h5", "is empty")
        self.put("a.h5", "Some text\n" * 200)
        self.assert_array_refused(self.array(), "a.h5", "signature not found")
        self.store("a", numbered(3), (2,))
        self.assert_array_refused({"npy": "a.h5"}, "{hdf5: PATH, key: NAME}")

    def test_a_cut_file_is_refused(self):
        self.store("a", noise((50, 50), "f4"), (7, 50))
        whole = (self.folder / "a.h5").read_bytes()
        for size in (8, 60, 1000, len(whole) - 1):
            self.put("a.h5", whole[:size])
            self.assert_array_refused(self.array(), "a.h5", "cannot open it as HDF5")

    def test_fletcher32_finds_damage_with_any_compressor(self):
        for name, options in COMPRESSORS.items():
            with self.subTest(name):
                with self.open() as file:
                    more = {"chunks": (2, 999), "fletcher32": True}
                    file.create_dataset("x", data=numbered(4, 999), **options, **more)
                self.damage("a", (1, 0))
                words = ["a.h5: dataset 'x', chunk at [2, 0]", "fletcher32"]
                self.assert_array_refused(self.array(), *words)

    def test_a_chunk_of_another_size_is_an_error(self):
        for name, options in COMPRESSORS.items():
            for length in (500, 1500):
                with self.subTest(name, length=length), self.open() as file:
                    other = file.create_dataset(
                        "other", data=np.ones(length, "i4"), chunks=length, **options
                    )
                    mask, data = other.id.read_direct_chunk((0,))
                    # With no filter at all, the index may keep no size.
                    dataset = file.create_dataset(
                        "x", 1000, "i4", chunks=1000, shuffle=not options, **options
                    )
                    dataset.id.write_direct_chunk((0,), data, mask)
                self.assert_array_refused(self.array(), "chunk at [0]", "decodes to")

    def test_a_damaged_index_is_not_taken_for_missing_chunks(self):
        self.store("a", numbered(300, 2), (1, 2))
        self.flip("a", (self.folder / "a.h5").read_bytes().rindex(b"TREE\1\0"))
        result = self.assert_array_refused(self.array(), "a.h5", "cannot find it")
        self.assertNotIn("[0,0]", result.stdout)

    # libhdf5 leaks a header that it fails to load.
    @mock.patch.dict(os.environ, LSAN_OPTIONS="detect_leaks=0")
    def test_a_damaged_header_gives_one_message(self):
        with self.open(libver=NEW_FORMAT) as file:
            file.create_dataset("x", data=numbered(9), chunks=(2,))
        self.flip("a", (self.folder / "a.h5").read_bytes().rindex(b"OHDR") + 40)
        self.assert_array_refused(self.array(), "a.h5", "checksum")

    def test_a_shape_beyond_its_maximum_is_refused(self):
        with self.open(libver="earliest") as file:
            file.create_dataset("x", data=numbered(777), chunks=(100,))
        both = (777).to_bytes(8, "little") * 2
        self.flip("a", (self.folder / "a.h5").read_bytes().index(both) + 5)
        self.assert_array_refused(self.array(), "a.h5", "dataset 'x'")

    def test_damaged_compressed_data_never_crashes(self):
        dice = random.Random(1)
        for options in COMPRESSORS.values():
            with self.open() as file:
                values = noise((60, 200), "i4")
                dataset = file.create_dataset(
                    "x", data=values, chunks=(1, 200), **options
                )
                chunks = [dataset.id.get_chunk_info(n) for n in range(1, 60)]
            for chunk in chunks:
                reach = dice.choice([16, chunk.size])
                self.flip("a", chunk.byte_offset + dice.randrange(reach))
            file = text({"x": self.array()}, {"ignore_errors": {}}, {"batch": 1})
            result = mirrorfeed("dump", self.write(file))
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertIn(str(values[0].tolist()).replace(" ", ""), result.stdout)

    def test_a_file_that_is_removed_is_an_error(self):
        self.store("a", numbered(256, 4096), (4, 4096))
        errors = self.fail_after(self.array(), (self.folder / "a.h5").unlink)
        self.assertRegex(errors, "a.h5: .* removed while it was in use")


if __name__ == "__main__":
    require_modules("codecs", "hdf5")
    unittest.main()
