"""The disk cache, and the bounds on it and on memory."""

import contextlib
import json
import random
import re
import stat
import time
from pathlib import Path

from feeds import MIB, FeedTest, npy, numbered_rows
from probe import SANITIZERS, main
from proxy import object_reply

BLOCKS = {"block_shuffle": {"seed": 1, "lanes": 4, "block_bytes": "256KiB"}}
ENDS = {"map": {"fn": "slice", "field": "x", "step": 127}}
ROWS = 16384


class Cache(FeedTest):
    def setUp(self):
        super().setUp()
        source = self.put_arrays("rows", 4, ROWS // 4)
        self.file = self.write(source, BLOCKS, ENDS, {"batch": 256})
        self.expected = sorted(numbered_rows(0, ROWS)[:, ::127].flatten().tolist())

    def fetched_by_a_good_run(self, **options):
        """As a share of the data."""
        self.proxy.reset_counts()
        self.assertEqual(sorted(self.values(self.file, "x", **options)), self.expected)
        return self.proxy.bytes / (ROWS * 1024)

    def segments(self):
        return list(self.cache.glob("mirrorfeed/data/[!.]*"))

    def test_a_second_run_fetches_nothing_until_an_object_changes(self):
        self.assertGreater(self.fetched_by_a_good_run(), 1)
        self.assertLess(self.fetched_by_a_good_run(), 0.001)
        self.s3.put("data", "rows/00.npy", npy(numbered_rows(ROWS, ROWS // 4)))
        rows = numbered_rows(ROWS // 4, ROWS)
        self.expected = sorted(rows[:, ::127].flatten().tolist())
        self.assertAlmostEqual(self.fetched_by_a_good_run(), 0.25, delta=0.05)

    def test_urls_that_differ_in_a_token_are_kept_apart(self):
        def serve(request):
            text = f"{request.query['token']}\n".encode()
            return object_reply(request, text, {"ETag": '"same"'})

        url = self.start_proxy(rule=serve).url
        files = [f"{url}/get?token={token}" for token in "ab"]
        file = self.write({"text_lines": files}, {"batch": 2})
        for _ in range(2):
            self.assertEqual(self.values(file, "line"), ["a", "b"])

    def test_it_is_private(self):
        (self.cache / "mirrorfeed").mkdir(parents=True, mode=0o777)
        self.fetched_by_a_good_run()
        for path in [self.cache / "mirrorfeed", *self.segments()]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_ranks_of_a_host_fetch_a_block_once(self):
        self.proxy.delay = 0.05
        for job in [self.start("run", self.file) for _ in range(4)]:
            self.finish(job)
        self.assertLess(self.proxy.bytes / (ROWS * 1024), 1.5)

    def test_kills_and_damage_cost_only_requests(self):
        dice = random.Random(1)
        self.proxy.delay = 0.01
        for _ in range(5):
            self.proxy.reset_counts()
            job = self.start("run", self.file)
            while self.proxy.bytes < 2 * MIB and job.poll() is None:
                time.sleep(0.001)
            job.kill()
        self.fetched_by_a_good_run()
        for index, segment in enumerate(self.segments()):
            with segment.open("r+b") as file:
                file.seek(dice.randrange(segment.stat().st_size))
                file.truncate() if index % 2 else file.write(b"junk")
        (self.cache / "mirrorfeed/size").write_bytes(b"junk")
        self.assertGreater(self.fetched_by_a_good_run(), 0.1)
        self.assertLess(self.fetched_by_a_good_run(), 0.001)

    def test_a_disk_that_is_full_or_read_only_changes_no_row(self):
        self.cache.mkdir()
        for options, fill in [
            ("size=6m", ":"),
            ("size=1m", "cat /dev/zero"),
            ("ro", ":"),
        ]:
            script = f"""mount -t tmpfs -o {options} none "$0" || exit
                ({fill} >"$0/other") 2>/dev/null; exec "$@" """
            prefix = ["unshare", "--mount", "sh", "-c", script, self.cache]
            self.assertGreater(self.fetched_by_a_good_run(prefix=prefix), 1)

    def test_a_mistaken_size_is_named(self):
        job = self.start("run", self.file, MIRRORFEED_CACHE_SIZE="lots")
        self.assertIn("MIRRORFEED_CACHE_SIZE must be a size", job.communicate()[1])

    def test_memory_and_the_cache_stay_bounded_over_ten_times_as_much_data(self):
        limit = 48 * MIB
        source = self.put_arrays("large", 30, 16384)
        stream = {
            "files": "s3://data/large/*",
            "record_bytes": 1024,
            "header_bytes": 128,
        }
        for stages in ([source, BLOCKS], [{"fixed_length_records": stream}]):
            file = self.write(*stages, {"batch": 256}, options={"memory_budget": limit})
            job = self.start("run", file, "--json", MIRRORFEED_CACHE_SIZE=str(limit))
            largest = peak = 0
            while job.poll() is None:
                status = Path(f"/proc/{job.pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
                largest = max(largest, self.bytes_in_cache())
                time.sleep(0.02)
            self.assertEqual(json.loads(job.stdout.read())["rows"], 30 * 16384)
            self.assertGreater(largest, limit / 2)
            self.assertLessEqual(largest, limit)
            if not SANITIZERS:  # A sanitizer's own memory would be counted.
                # The program, its libraries and the connections take the rest.
                self.assertLess(peak * 1024, limit + 64 * MIB)

    def bytes_in_cache(self):
        """Of files that are there together."""
        sizes = {}
        for path in self.segments():
            with contextlib.suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
        return sum(size for path, size in sizes.items() if path.exists())


if __name__ == "__main__":
    main(needs_s3=True)
