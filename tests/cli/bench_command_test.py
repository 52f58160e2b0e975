"""`mirrorfeed bench` on the host. No speed is asserted."""

import json
import os
import signal
import subprocess
import unittest

from programs import (
    BIN,
    CommandTest,
    MpiJob,
    has_mpi,
    mirrorfeed,
    with_growing_margin,
)

BRIEFLY = ["bench", "--devices", "host", "--quick", "--round-time", "1ms"]


class BenchCommand(CommandTest):
    def bench(self, *flags, **variables):
        env = os.environ | {"TMPDIR": str(self.folder)} | variables
        result = mirrorfeed(*BRIEFLY, *flags, env=env)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(list(self.folder.glob("mirrorfeed-*")), [])
        return result.stdout

    def assert_checked(self, rows):
        self.assertTrue(rows)
        for row in rows:
            self.assertIs(row["checked"], True, row)
            self.assertTrue(row["rate"] > 0 and row["ceiling"] > 0, row)

    def test_every_row_is_checked_and_has_its_ceiling(self):
        found = json.loads(self.bench("--json", "--threads", "2"))
        self.assert_checked(found["rows"])
        names = [row["name"] for row in found["rows"]]
        self.assertLessEqual({"host/slices", "host/tokens", "host/records"}, {*names})
        sweep = [row for row in found["rows"] if row["name"] == "host/threads"]
        self.assertEqual([row["threads"] for row in sweep], [1, 2])
        self.assertEqual(sweep[1]["scaling"], sweep[1]["rate"] / sweep[0]["rate"])
        self.assertIn("No GPU", found["notes"][0])
        self.assertEqual(found["machine"]["devices"][0]["name"], "host")
        self.assert_serial_shares(found["serial_shares"])

    def assert_serial_shares(self, rows):
        workloads = "slices slices-shuffle slices-batched small-images cheap-map"
        workloads += " tokens records images"
        names = [f"serial-share/{workload}" for workload in workloads.split()]
        self.assertEqual([row["name"] for row in rows], names)
        for row in rows:
            with self.subTest(row["name"]):
                self.assertIs(row["checked"], True)
                self.assertEqual((row["replicas"], row["threads"]), (8, 2))
                self.assertIn(" staged; ", row["settings"])
                self.assertTrue(row["rows"] > 0 and row["cpu_seconds"] > 0, row)
                serial, busiest = row["serial"], row["busiest"]
                self.assertTrue(0 <= serial["share"] <= busiest["share"] <= 1, row)
                self.assertGreater(busiest["share"], 0)
                for part in serial, busiest:
                    self.assertRegex(part["thread"], "^mf-(order|finish|submit)$")

    def test_the_table_of_serial_shares_alone(self):
        text = self.bench("--rows", "serial-share/records")
        self.assertRegex(text, r"\nserial-share/records +1 .*% mf-.*% mf-.* ok\n$")
        self.assertEqual(text.count("serial-share/"), 1)
        self.assertNotIn("ceiling", text)

    def test_the_table(self):
        text = self.bench("--rows", "small-images", "--replicas", "4")
        self.assertIn("No GPU is used", text)
        self.assertRegex(text, r"\nhost memory.* ok\n")
        self.assertRegex(text, r"\nhost/small-images +0 +4 .* ok +hand loop\n")

    def test_a_rank_with_no_cluster_says_that_it_measures_alone(self):
        text = self.bench("--rows", "cheap-map", RANK="1", WORLD_SIZE="2")
        self.assertIn("one of 2 ranks that cannot reach one another", text)

    def test_ranks_under_mpi_measure_together(self):
        if not has_mpi():
            self.skipTest("there is no MPI")
        command = [BIN / "mirrorfeed", *BRIEFLY, "--rows", "slices,records", "--json"]
        job = MpiJob(self.folder, 2, command).wait()
        self.assertEqual((job.status, job.outputs[1]), (0, ""), job.errors)
        rows = json.loads(job.outputs[0])["rows"]
        self.assert_checked(rows)
        self.assertEqual([row["ranks"] for row in rows], [1, 2, 2])

    def test_an_interrupt_leaves_no_files(self):
        with_growing_margin(1, self.interrupt_a_run_of)

    def interrupt_a_run_of(self, seconds):
        command = [BIN / "mirrorfeed", "bench", "--devices", "host", "--quick"]
        command += ["--rows", "records,tokens", "--round-time", f"{80 * seconds}ms"]
        env = os.environ | {"TMPDIR": str(self.folder)}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
            while not list(self.folder.glob("mirrorfeed-*")):
                self.assertIsNone(process.poll())
            process.send_signal(signal.SIGINT)
        self.assertEqual(process.returncode, 128 + signal.SIGINT)
        self.assertEqual(list(self.folder.glob("mirrorfeed-*")), [])

    def test_mistakes(self):
        self.assert_fails(mirrorfeed(*BRIEFLY, "--rows", "slises"), 2, "'slices'")
        flags = ["--rows", "small-images", "--fashion-mnist", self.folder]
        self.assert_fails(mirrorfeed(*BRIEFLY, *flags), 1, "t10k-images")


if __name__ == "__main__":
    unittest.main()
