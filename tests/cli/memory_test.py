"""What a whole process takes. MIRRORFEED_SOAK_SECONDS is the soak's CPU time."""

import gzip
import json
import os
import random
import re
import signal
import subprocess
import time
import unittest
from pathlib import Path

from programs import BIN, CommandTest, mirrorfeed

MIB = 1 << 20


def usage_of(job):
    status = Path(f"/proc/{job.pid}/status").read_text("utf-8")
    found = {key: int(n) for key, n in re.findall(r"(\w+):\s+(\d+)", status)}
    return {
        "memory": found["VmRSS"] * 1024,
        "peak": found["VmHWM"] * 1024,
        "threads": found["Threads"],
        "descriptors": len(os.listdir(f"/proc/{job.pid}/fd")),
    }


def cpu_seconds_of(job):
    fields = Path(f"/proc/{job.pid}/stat").read_text("utf-8").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Memory(CommandTest):
    def start(self, text, *flags):
        command = [BIN / "mirrorfeed", "run", self.write(text), "--devices", "host"]
        job = subprocess.Popen([*command, "--json", *flags], stdout=subprocess.PIPE)
        self.addCleanup(job.kill)
        return job

    def stop(self, job):
        job.terminate()
        report = job.communicate(timeout=60)[0]
        self.assertEqual(job.returncode, 128 + signal.SIGTERM)
        return json.loads(report)

    def test_large_rows_and_a_slow_trainer_stay_within_the_budget(self):
        with (self.folder / "rows").open("wb") as file:
            file.truncate(40 * 8 * MIB)
        records = f"fixed_length_records: {{files: rows, record_bytes: {8 * MIB}}}"
        for rows in [
            f"range: 1000, map: {{fn: one_hot, depth: {2 * MIB}}}",
            records,
            f"{records}, map: {{fn: decode_raw, dtype: uint8}}",
        ]:
            text = f"""{{pipeline: [{rows}, repeat, padded_batch: 2, prefetch: 64],
                options: {{memory_budget: 128MiB, threads: 1}}}}"""
            state = self.folder / "state"
            state.unlink(missing_ok=True)
            saving = ["--save-state", state, "--save-every", "8"]
            job = self.start(text, "--step-time", "100ms", *saving)
            while not state.exists() and job.poll() is None:
                time.sleep(0.05)
            with self.subTest(rows):
                usage = usage_of(job)
                self.assertEqual(self.stop(job)["threads"], 1)
                # The program itself takes about 16 MiB.
                self.assertLess(usage["peak"], (128 + 24) * MIB)

    def many_streams(self, content, compression):
        """A pipeline that has 2,000 files with that content open at once."""
        (self.folder / "shard").write_bytes(content)
        source = f"text_lines: {{files: shard, compression: {compression}}}"
        return f"""{{options: {{memory_budget: 64MiB}}, pipeline: [range: 2000,
            interleave: {{cycle_length: 2000, pipeline: [{source}]}}, batch: 2000]}}"""

    def test_thousands_of_streams_stay_within_the_budget(self):
        numbers = b"".join(b"%d\n" % i**3 for i in range(20_000))
        for name, content, compression in [
            ("gzip", gzip.compress(numbers), "gzip"),
            ("plain", numbers, "none"),
            ("empty lines", b"\n" * 100_000, "none"),
        ]:
            job = self.start(self.many_streams(content, compression), "--steps", "1500")
            job.stdout.read()
            job.stdout.close()
            _, status, usage = os.wait4(job.pid, 0)
            with self.subTest(name):
                self.assertEqual(status, 0)
                self.assertLess(usage.ru_maxrss * 1024, (64 + 24) * MIB)

    def test_too_many_large_gzip_streams_are_refused_with_the_cure(self):
        content = gzip.compress(random.Random(1).randbytes(MIB).hex("\n", 8).encode())
        file = self.write(self.many_streams(content, "gzip"))
        job = mirrorfeed("run", file, "--devices", "host")
        self.assertEqual(job.returncode, 1)
        self.assertRegex(job.stderr, "memory_budget is 64.*2000 files.*cycle_length")

    def test_failed_decodes_leak_nothing(self):
        (self.folder / "photos/a").mkdir(parents=True)
        for name in "rgb420.jpg", "progressive.jpg", "cmyk.jpg", "noise.png":
            cut = (self.folder / "data" / name).read_bytes()[:-25]
            (self.folder / "photos/a" / name).write_bytes(cut)
        peaks = []
        for failures in 10_000, 100_000:
            job = self.start(f"""pipeline: [image_folder: photos,
                repeat: {failures // 4},
                map: {{fn: decode_image}}, ignore_errors, batch: 1]""")
            report = json.loads(job.stdout.read())
            job.stdout.close()
            self.assertEqual(report["skipped"]["count"], failures)
            peaks.append(os.wait4(job.pid, 0)[2].ru_maxrss * 1024)
        self.assertLess(peaks[1], peaks[0] + 4 * MIB)

    def test_a_soak_stays_flat(self):
        for number in range(6):
            lines = (f"{i:0{20 + i % 200}}\n" for i in range(20_000))
            (self.folder / f"{number}.txt").write_text("".join(lines))
        # A tuned ring may grow at any time, which is no leak.
        text = """{strategy: {replicas: 4},
            options: {path: staged, threads: 2, slots: 4},
            pipeline: [list_files: '*.txt', shuffle: 6,
              interleave: {cycle_length: 3, pipeline: [text_lines: $path]},
              shuffle: 5000, map: {fn: decode_raw, dtype: uint8}, padded_batch: 256]}"""
        flags = ["--epochs", "1000000000", "--all-reduce", "64KiB"]
        flags += ["--save-state", self.folder / "state", "--save-every", "200"]
        job = self.start(text, *flags)
        samples = []
        seconds = float(os.environ.get("MIRRORFEED_SOAK_SECONDS", "12"))
        # By CPU time, so that the first half covers the warm-up on any machine.
        for count in range(1, 61):
            while cpu_seconds_of(job) < seconds * count / 60:
                self.assertIsNone(job.poll())
                time.sleep(0.02)
            samples.append(usage_of(job))
        print(self.stop(job)["steps"], "steps")
        for key, slack in [("memory", 16 * MIB), ("threads", 0), ("descriptors", 4)]:
            early = max(sample[key] for sample in samples[:30])
            late = max(sample[key] for sample in samples[30:])
            print(f"{key}: at most {early} in the first half, {late} in the second")
            self.assertLessEqual(late, early + slack, key)


if __name__ == "__main__":
    unittest.main()
