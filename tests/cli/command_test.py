"""The commands, their flags and their output."""

import contextlib
import json
import os
import pty
import signal
import struct
import subprocess
import unittest

from programs import BIN, DATA, CommandTest, has_gpu, mirrorfeed

BATCHES = "pipeline: [range: 10, batch: 4]"
ENDLESS = "pipeline: [range: 1000, repeat, batch: 8]"


def values(steps, field="value"):
    return [[share[field]["data"] for share in step["replicas"]] for step in steps]


class Run(CommandTest):
    def totals(self, text, *flags):
        report = json.loads(self.output("run", text, "--json", *flags))
        self.assertGreater(report["seconds"], 0)
        return report["steps"], report["rows"], report["bytes"]

    def test_totals_cover_all_epochs(self):
        self.assertEqual(self.totals(BATCHES, "--epochs", "3"), (9, 30, 240))

    def test_steps_count_across_epochs(self):
        flags = "--epochs", "3", "--steps", "4", "--replicas", "3"
        self.assertEqual(self.totals(BATCHES, *flags), (4, 14, 112))

    def test_padding_is_not_counted(self):
        padded = BATCHES + "\nstrategy: {replicas: 3, remainder: pad}"
        self.assertEqual(self.totals(padded), (3, 10, 80))

    def test_strings_count_by_length(self):
        text = "pipeline: [from_tensor_slices: {s: {values: [a, bcd], dtype: string}}]"
        self.assertEqual(self.totals(text), (2, 2, 4))

    def test_summary(self):
        summary = self.output("run", BATCHES, "--replicas", "2")
        self.assertIn("3 steps and 10 rows to 2 replicas", summary)
        self.assertRegex(summary, r"rows/s, .* GB/s; waited")

    def test_a_drawn_seed_is_reported_and_is_the_one_in_use(self):
        text = "pipeline: [range: 99, global_shuffle]"
        report = json.loads(self.output("run", text, "--json"))
        self.assertEqual(
            [each["stage"] for each in report["drawn_seeds"]], ["GlobalShuffle"]
        )
        self.assertNotIn("drew", self.output("run", BATCHES))

        screen, terminal = pty.openpty()
        unseeded = self.write("pipeline: [range: 99, shuffle: 9]")
        drawn = mirrorfeed("dump", unseeded, stderr=terminal).stdout
        seed = int(os.read(screen, 4096).removeprefix(b"Shuffle drew the seed"))
        os.close(screen)
        os.close(terminal)
        seeded = f"pipeline: [range: 99, shuffle: {{buffer_size: 9, seed: {seed}}}]"
        self.assertEqual(self.output("dump", seeded), drawn)

    def test_progress_bar_on_a_terminal(self):
        screen, terminal = pty.openpty()
        result = mirrorfeed("run", self.write(BATCHES), stderr=terminal)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):
                shown += chunk
        self.assertEqual(result.returncode, 0)
        self.assertRegex(shown.decode(), r"\[#+ +\]  33%  epoch 0, 1 steps")
        self.assertTrue(shown.endswith(b"\r\x1b[K"))

    def test_signals_stop_it_with_a_report(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            screen, terminal = pty.openpty()
            with subprocess.Popen(
                [BIN / "mirrorfeed", "run", self.write(ENDLESS), "--json"],
                stdout=subprocess.PIPE,
                stderr=terminal,
            ) as process:
                os.close(terminal)
                os.read(screen, 1)  # The progress bar: it has begun.
                process.send_signal(number)
                report = json.loads(process.communicate(timeout=60)[0])
            os.close(screen)
            self.assertEqual(process.returncode, 128 + number)
            self.assertTrue(report["interrupted"])
            self.assertEqual(report["rows"], 8 * report["steps"])
            self.assertGreater(report["steps"], 0)


class Dump(CommandTest):
    def test_flags_win_over_the_file(self):
        text = BATCHES + "\nstrategy: {replicas: 4, devices: [cuda:999]}"
        steps = self.dump(text, "--replicas", "2", "--devices", "host", "--steps", "1")
        self.assertEqual(values(steps), [[[0, 1], [2, 3]]])

    def test_steps_per_epoch(self):
        text = BATCHES + "\nstrategy: {replicas: 1, steps_per_epoch: 2}"
        steps = self.dump(text, "--epochs", "2")
        self.assertEqual([step["epoch"] for step in steps], [0, 0, 1, 1])
        self.assertEqual(values(steps)[2:], [[[8, 9]], [[0, 1, 2, 3]]])

    def test_a_step_that_nobody_asks_for_cannot_fail(self):
        text = """pipeline:
          - range: {start: 2, stop: -2, step: -1}
          - map: {fn: assert_greater, value: 0}"""
        self.assertEqual(values(self.dump(text, "--steps", "2")), [[[2]], [[1]]])

    def test_floats_round_trip(self):
        text = """pipeline:
          - from_tensor_slices:
              x: {values: [[7.038531e-26, -0.0, .inf, -.INF, .nan]], dtype: float32}"""
        (((tiny, zero, *others),),) = values(self.dump(text), "x")
        self.assertEqual(struct.pack("f", tiny), struct.pack("f", 7.038531e-26))
        self.assertEqual((repr(zero), others), ("-0.0", ["inf", "-inf", "nan"]))

    def test_names_stay_text(self):
        name = 'a"b\\\n</script>é'
        field = {name: {"iota": [1], "dtype": "int8"}}
        text = json.dumps({"pipeline": [{"from_tensor_slices": field}]})
        self.assertEqual(values(self.dump(text), name), [[[0]]])
        self.assertIn(name, json.loads(self.output("explain", text, "--json"))["paths"])

    def test_paths_start_at_the_file_or_at_home(self):
        template = "pipeline: [from_tensor_slices: {x: {npy: %s}}]"
        relative = self.dump(template % "data/int8.npy", cwd="/")
        home = {**os.environ, "HOME": str(DATA)}
        self.assertTrue(relative)
        self.assertEqual(self.dump(template % "~/int8.npy", env=home), relative)

    def test_files_as_editors_save_them(self):
        text = "# é\npipeline:\n  - range: 010\n  - batch: &n 4\n  - take: *n\n"
        for saved in (
            text.encode("utf-8-sig"),
            text.encode("utf-16"),
            text.encode("latin-1"),
            text.replace("\n", "\r\n"),
            text.rstrip(),
            f"---\n{text}---\n",
        ):
            self.assertEqual(self.dump(saved), self.dump(BATCHES))

    def test_a_full_disk_is_an_error(self):
        for text in (BATCHES, ENDLESS):
            with open("/dev/full", "w") as full:
                result = mirrorfeed("dump", self.write(text), stdout=full)
            self.assert_fails(result, 1, "cannot write", "No space left")


class Explain(CommandTest):
    TEXT = "pipeline: [range: 10, take: -1, map: {fn: add, value: 1}, batch: 4]"

    def test_json(self):
        flags = "--json", "--replicas", "3", "--devices", "host"
        plan = json.loads(self.output("explain", self.TEXT, *flags))
        self.assertEqual(plan["original"], ["Range", "Take", "Map", "Batch"])
        self.assertEqual(
            plan["optimized"], ["Range", "ParallelMap", "Batch", "Prefetch"]
        )
        self.assertEqual([share["rows"] for share in plan["replicas"]], [2, 1, 1])

    def test_text_gives_reasons(self):
        plan = self.output("explain", self.TEXT)
        self.assertIn("Batch(4) -> 3 x {value: int64[?]}", plan)
        self.assertIn("noop_elimination: stage 2, Take(-1)", plan)


class Call(CommandTest):
    def test_help(self):
        self.assertIn("explain", mirrorfeed("--help").stdout)
        result = mirrorfeed("run", "--help")
        self.assertEqual(result.returncode, 0)
        self.assertIn("--replicas", result.stdout)

    def test_mistakes(self):
        file = self.write(BATCHES)
        for arguments, word in (
            ([], "command"),
            (["fly"], "fly"),
            (["run"], "FILE"),
            (["run", "absent.yaml"], "absent.yaml: cannot read"),
            (["run", self.folder], "Is a directory"),
            (["run", file, "--fast"], "--fast"),
            (["run", file, "--replicas", "0"], "--replicas"),
            (["run", file, "--replicas", "5000"], "4096"),
            (["run", file, "--epochs", "1.5"], "1.5"),
            (["run", file, "--steps", "9" * 20], "--steps"),
            (["run", file, "--devices", "tpu"], "tpu"),
            (["run", file, "--path", "short"], "staged"),
        ):
            with self.subTest(arguments):
                self.assert_fails(mirrorfeed(*arguments), 2, word)

    def test_cuda_is_never_replaced_by_the_host(self):
        hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        result = mirrorfeed("run", self.write(BATCHES), "--devices", "cuda", env=hidden)
        self.assert_fails(result, 1, "no GPU")

    def test_devices_says_what_auto_chooses(self):
        choice = "cuda" if has_gpu() else "host (no GPU"
        self.assertIn(f"auto chooses: {choice}", mirrorfeed("devices").stdout)

    def test_devices_finds_a_narrowed_affinity(self):
        cpu = min(os.sched_getaffinity(0))
        result = mirrorfeed(
            "devices", "--json", preexec_fn=lambda: os.sched_setaffinity(0, {cpu})
        )
        machine = json.loads(result.stdout)
        self.assertEqual(machine["topology"]["allowed_cpus"], [cpu])
        self.assertEqual(len(machine["topology"]["cpus"]), os.cpu_count())
        self.assertEqual(machine["threads"], 1)
        named = any("affinity allows 1 of" in limit for limit in machine["limits"])
        self.assertEqual(named, os.cpu_count() > 1)


if __name__ == "__main__":
    unittest.main()
