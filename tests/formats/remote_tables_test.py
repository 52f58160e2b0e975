"""Parquet and Arrow files in a bucket, where the fetched bytes can be counted."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feeds import FeedTest, as_worker
from probe import main
from proxy import s3_error

NO_CACHE = {"MIRRORFEED_CACHE_SIZE": "0"}
BLOCKS = {"block_shuffle": {"seed": 1, "lanes": 4}}


class RemoteTables(FeedTest):
    def put(self, kind, files=2, rows=200_000):
        """With four columns that do not compress. Returns the source and its bytes."""
        size = 0
        for n in range(files):
            values = np.random.default_rng(n).integers(0, 2**62, (4, rows))
            table = pa.table(dict(zip("abcd", values, strict=True)))
            path = self.folder / f"{n}.{kind}"
            if kind == "parquet":
                pq.write_table(table, path, 10_000, use_dictionary=False)
            else:
                with pa.ipc.new_file(path, table.schema) as writer:
                    writer.write_table(table, 10_000)
            self.s3.put("data", f"{self._testMethodName}/{path.name}", path)
            size += path.stat().st_size
        return {kind: f"s3://data/{self._testMethodName}/*.{kind}"}, size

    def fetched(self, *stages, flags=()):
        file = self.write(*stages, {"batch": 4096})
        self.proxy.reset_counts()
        report = self.finish(self.start("run", file, "--json", *flags, **NO_CACHE))
        return json.loads(report)["rows"], self.proxy.bytes

    def test_only_the_columns_in_use_are_fetched(self):
        for kind in ("parquet", "arrow"):
            source, size = self.put(kind)
            source = {kind: {"files": source[kind], "columns": ["b"]}}
            rows, fetched = self.fetched(source, BLOCKS)
            self.assertEqual(rows, 400_000)
            self.assertTrue(0.25 < fetched / size < 0.35, (kind, fetched / size))

    def test_a_worker_fetches_only_its_row_groups(self):
        for kind in ("parquet", "arrow"):
            source, size = self.put(kind)
            rows, fetched = self.fetched(source, BLOCKS, flags=as_worker(1, 4))
            self.assertEqual(rows, 100_000)
            self.assertTrue(0.25 < fetched / size < 0.4, (kind, fetched / size))

    def test_a_refusal_of_storage_is_not_skipped(self):
        source, size = self.put("parquet", files=1)

        def refuse_the_middle(request):
            first, _, last = (
                request.headers.get("range", "=0-0").partition("=")[2].partition("-")
            )
            if int(first) < size * 0.7 < int(last):
                return s3_error(403, "AccessDenied")
            return None

        self.proxy.rule = refuse_the_middle
        job = self.start(
            "run", self.write(source, "ignore_errors", {"batch": 4096}), **NO_CACHE
        )
        errors = job.communicate(timeout=300)[1]
        self.assertEqual(job.returncode, 1, errors)
        self.assertIn("0.parquet, row group", errors)


if __name__ == "__main__":
    main(needs_s3=True)
