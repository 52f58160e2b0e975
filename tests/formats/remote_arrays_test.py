"""HDF5 and Zarr arrays in a bucket and over HTTP, where requests can be counted."""

import functools
import json

import h5py
import numpy as np
import zarr

from chunked_arrays import numbered, require_modules, rows_of, text, windows
from feeds import FeedTest
from probe import main
from proxy import Reply, object_reply, s3_error

NO_CACHE = {"MIRRORFEED_CACHE_SIZE": "0"}
LAYOUTS = ["hdf5", "zarr", "shards"]


class RemoteArrays(FeedTest):
    def put(self, layout, values, chunks, compress=True):
        """Returns the array, and its stored bytes."""
        path = self.folder / self._testMethodName / f"{layout}-{len(self.names)}"
        path.parent.mkdir(exist_ok=True)
        name = str(path.relative_to(self.folder))
        self.names.append(name)
        if layout == "hdf5":
            with h5py.File(path, "w") as file:
                gzip = {"compression": "gzip"} if compress else {}
                file.create_dataset("x", data=values, chunks=chunks, **gzip)
            self.s3.put("data", name, path)
            return {"hdf5": f"s3://data/{name}", "key": "x"}, path.stat().st_size
        zarr.create_array(
            path,
            data=values,
            chunks=chunks,
            shards=tuple(2 * n for n in chunks) if layout == "shards" else None,
            compressors="auto" if compress else None,
        )
        self.s3.put_folder("data", f"{name}/", path)
        size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
        return {"zarr": f"s3://data/{name}"}, size

    def setUp(self):
        super().setUp()
        self.names = []

    def file(self, fields, *stages, **sections):
        path = self.folder / "p.json"
        path.write_text(text(fields, *stages, **sections))
        return path

    def rows(self, array, **variables):
        output = self.output("dump", self.file({"x": array}, {"batch": 9}), **variables)
        return rows_of(map(json.loads, output.splitlines()))

    def failure(self, array, **variables):
        file = self.file({"x": array}, {"ignore_errors": {}}, {"batch": 1})
        job = self.start("dump", file, **NO_CACHE, **variables)
        output, errors = job.communicate(timeout=300)
        self.assertNotEqual(job.returncode, 0, output)
        return errors

    def test_rows_are_right_despite_faults(self):
        values = numbered(200, 20, 2)
        values[16:24] = 0
        self.proxy.share = 0.05
        cut = {"axis": 1, "length": 5, "stride": 5}
        for layout in LAYOUTS:
            array = {"windows": self.put(layout, values, (4, 7, 2))[0]} | cut
            np.testing.assert_array_equal(self.rows(array), windows(values, **cut))
        self.assertGreater(self.proxy.injected.total(), 0)

    def test_other_hdf5_layouts(self):
        values = numbered(3000, 4)
        with h5py.File(self.folder / "a.h5", "w") as file:
            for n in range(200):
                file[f"others/{n}"] = values[:100]
            file["plain"] = values
            file["swapped"] = values.astype(">i4")
            file.create_dataset("scaled", data=values, chunks=(999, 3), scaleoffset=0)
            file.create_dataset(
                "sparse", data=values, chunks=(9, 4), maxshape=(None, 4)
            )
            file["sparse"].resize(4000, 0)
        self.s3.put("data", "layouts.h5", self.folder / "a.h5")
        array = {"hdf5": "s3://data/layouts.h5"}
        for key in ("plain", "swapped", "scaled"):
            got = self.rows(array | {"key": key}, **NO_CACHE)
            np.testing.assert_array_equal(got, values)
        got = self.rows(array | {"key": "sparse"}, **NO_CACHE)
        np.testing.assert_array_equal(got, np.pad(values, [(0, 1000), (0, 0)]))
        self.assertIn("holds 'others/0'", self.failure(array | {"key": "none"}))

    def test_globs_and_inspect(self):
        for layout in ("hdf5", "zarr"):
            for first in (0, 10):
                array = self.put(layout, numbered(10, first=first), (3,))[0]
            output = self.output("inspect", array[layout])
            self.assertIn(f"# format: {layout}\n# rows: 10\n", output)
            (self.folder / "p.yaml").write_text(output)
            field = "x" if layout == "hdf5" else "value"
            got = self.values(self.folder / "p.yaml", field)
            self.assertEqual(sorted(got), list(range(10, 20)))
            array[layout] = array[layout][:-1] + "*"
            np.testing.assert_array_equal(self.rows(array), numbered(20))

    def test_block_shuffle_reads_each_chunk_about_once(self):
        # 64 MiB, which is more than the feed keeps.
        values = np.ones((16, 8192, 128), "f4")
        options = {"memory_budget": "96MiB", "threads": 3}
        blocks = {"block_shuffle": {"seed": 1, "lanes": 2, "block_bytes": "256KiB"}}
        for layout in LAYOUTS:
            for chunks, length, most in [
                ((1, 256, 128), 4, 1.05),  # No window lies in two chunks.
                ((1, 256, 128), 6, 1.2),
                ((2, 256, 64), 6, 1.05),
            ]:
                array, size = self.put(layout, values, chunks, compress=False)
                cut = {"axis": 1, "length": length, "stride": 4}
                # Each opens the array for itself.
                fields = {name: {"windows": array} | cut for name in "xy"}
                file = self.file(fields, blocks, {"batch": 64}, options=options)
                self.proxy.reset_counts()
                self.output("run", file, **NO_CACHE)
                with self.subTest(layout, chunks=chunks, length=length):
                    self.assertGreaterEqual(self.proxy.bytes / size, 0.99)
                    self.assertLessEqual(self.proxy.bytes / size, most)

    def test_a_second_run_reads_from_the_disk_cache(self):
        values = numbered(64, 1024)
        for layout in LAYOUTS:
            array = self.put(layout, values, (8, 1024))[0]
            self.rows(array)
            self.proxy.reset_counts()
            np.testing.assert_array_equal(self.rows(array), values)
            # A byte for each object's stamp.
            self.assertLess(self.proxy.bytes, 100)

    def test_a_failure_of_storage_is_not_a_missing_chunk(self):
        array = self.put("zarr", numbered(100, first=1), (1,))[0]
        for reply in (s3_error(403, "AccessDenied"), s3_error(503, "SlowDown")):
            self.proxy.rule = lambda r, reply=reply: r.path.endswith("c/50") and reply
            errors = self.failure(array, MIRRORFEED_REMOTE_TIMEOUT="2")
            self.assertIn("c/50: chunk [50]", errors)

        def remove_all(request, code):
            if not request.path.endswith("c/50"):
                return None
            self.proxy.rule = lambda _: s3_error(404, code)
            return s3_error(404, code)

        for code, words in [("NoSuchKey", "removed"), ("NoSuchBucket", "such bucket")]:
            self.proxy.rule = functools.partial(remove_all, code=code)
            self.assertIn(words, self.failure(array))

    def test_an_outage_in_an_hdf5_index_is_not_a_missing_chunk(self):
        array = self.put("hdf5", numbered(4000, 32), (1, 32), compress=False)[0]
        content = (self.folder / self.names[0]).read_bytes()
        node = content.index(b"TREE\1\0", len(content) * 3 // 16)

        def refuse(request):
            first, last = map(int, request.headers["range"][6:].split("-"))
            return first <= node <= last and s3_error(403, "AccessDenied")

        self.proxy.rule = lambda request: "range" in request.headers and refuse(request)
        self.assertRegex(self.failure(array), "chunk at .*403")

    def test_zarr_over_http_keeps_the_query(self):
        values = numbered(9, 2)
        values[4:8] = 0
        zarr.create_array(
            self.folder / "g/a", data=values, chunks=(4, 2), zarr_format=2
        )

        def serve(request):
            file = self.folder / request.path[1:]
            if request.query != {"token": "secret"}:
                return Reply(403)
            exists = file.is_file()
            return object_reply(request, file.read_bytes()) if exists else Reply(404)

        array = {"zarr": f"{self.start_proxy(rule=serve).url}/g?token=secret"}
        np.testing.assert_array_equal(self.rows(array | {"key": "a"}), values)
        (self.folder / "g/a/2.0").write_bytes(b"damaged")
        job = self.start("dump", self.file({"x": array | {"key": "a"}}, {"batch": 1}))
        errors = job.communicate(timeout=300)[1]
        self.assertIn("g/a/2.0", errors)
        self.assertNotIn("secret", errors)


if __name__ == "__main__":
    require_modules("codecs", "hdf5")
    main(needs_s3=True)
