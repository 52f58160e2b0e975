"""Saving and restoring, each time in a new process.

MIRRORFEED_KILLS says how often the job is killed. With MIRRORFEED_WRITE_STATES,
the fixtures that are missing are written.
"""

import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time
import unittest
from unittest import mock

from programs import BIN, FIXTURES, CommandTest, mirrorfeed

SHUFFLED = """pipeline: [range: 500, shuffle: 100, map: {fn: add, value: 1},
    batch: 24, prefetch: 4]"""
STATES = FIXTURES / "states"


def whole(line):
    """A step with its global batch, whatever the replicas."""
    fields = {name: [] for name in line["replicas"][0]}
    for replica in line["replicas"]:
        for name, tensor in replica.items():
            fields[name] += tensor["data"]
    return line["epoch"], line["step"], fields


class Resume(CommandTest):
    def setUp(self):
        super().setUp()
        self.state = self.folder / "saved.state"
        self.saving = ["--save-state", self.state]
        self.restoring = ["--restore-state", self.state]

    def steps(self, text, replicas, *flags):
        lines = self.dump(text, "--replicas", str(replicas), *flags)
        return [whole(line) for line in lines]

    def unbroken(self, text, *flags):
        """The run whose drawn seeds a state, saved before any step, now has."""
        self.dump(text, "--steps", "0", *self.saving)
        return self.steps(text, 1, *flags, *self.restoring)

    def test_the_next_step_comes_next_on_other_replicas(self):
        rest = self.unbroken(SHUFFLED, "--epochs", "3")
        both = [*self.saving, *self.restoring, "--epochs", "3"]
        for replicas, count in [(8, 7), (4, 14), (3, 1), (1, 99), (2, 1)]:
            steps = self.steps(SHUFFLED, replicas, *both, "--steps", str(count))
            self.assertEqual(steps, rest[:count])
            rest = rest[count:]

    def test_tokens_saved_on_eight_workers_go_on_with_four(self):
        for number in range(3):
            tokens = range(1000 * number, 1000 * number + 900)
            (self.folder / f"{number}.bin").write_bytes(struct.pack("<900H", *tokens))
        text = """pipeline: [token_windows: {files: '*.bin', length: 8, dtype: uint16},
            global_shuffle: {seed: 1}, batch: 16]"""

        def on(workers, *flags):
            flags = [*flags, "--epochs", "2", "--workers", str(workers)]
            runs = [
                self.dump(text, *flags, "--replicas", "1", "--worker-index", str(index))
                for index in range(workers)
            ]
            return [
                whole(lines[0] | {"replicas": [x["replicas"][0] for x in lines]})
                for lines in zip(*runs, strict=True)
            ]

        steps = on(8, "--steps", "5", *self.saving) + on(4, *self.restoring)
        self.assertEqual(steps, self.steps(text, 1, "--epochs", "2"))

    def test_under_file_the_workers_must_stay(self):
        file = self.write("pipeline: [tfrecord: data/train-*.tfrecord, batch: 4]")
        worker = ["--worker-index", "0", "--workers"]
        by_file = ["--set", "strategy.auto_shard=FILE"]
        mirrorfeed("run", file, "--steps", "1", *by_file, *worker, "2", *self.saving)
        result = mirrorfeed("run", file, *worker, "3", *self.restoring)
        self.assert_fails(result, 2, "FILE among 3 here, but FILE among 2", "DATA")
        worker = ["--worker-index", "1", "--workers", "2"]
        result = mirrorfeed("run", file, *worker, *self.restoring)
        self.assert_fails(result, 2, "the worker is 1 here, but 0 in the state")

    def test_mistakes(self):
        file = self.write(SHUFFLED)
        for flags, status, words in [
            (self.restoring, 1, "saved.state: cannot open"),
            (["--restore-state", file], 1, "p.yaml: not a state"),
            (["--save-state", self.folder / "no/state"], 1, "no/state: cannot write"),
            (["--save-state", self.folder], 1, "not a regular file"),
            (["--save-state", ""], 2, "empty"),
            (["--save-every", "5"], 2, "requires --save-state"),
        ]:
            result = mirrorfeed("dump", file, *flags)
            self.assert_fails(result, status, words)
            self.assertEqual(result.stdout, "")

    def test_a_failure_saves_after_the_good_steps(self):
        file = self.write("""pipeline: [range: {start: 9, stop: 0, step: -1},
            map: {fn: assert_greater, value: 4}, batch: 2]""")
        self.assertEqual(mirrorfeed("run", file, *self.saving).returncode, 1)
        result = mirrorfeed("dump", file, *self.restoring)
        self.assert_fails(result, 1, "epoch 0, step 2")
        self.assertEqual(result.stdout, "")

    def test_a_signal_saves_where_the_run_stopped(self):
        text = "pipeline: [range: 1000000000, batch: 1]"
        for number in (signal.SIGTERM, signal.SIGINT):
            self.state.unlink(missing_ok=True)
            flags = ["--json", "--save-every", "1000", *self.saving]
            job = subprocess.Popen(
                [BIN / "mirrorfeed", "run", self.write(text), *flags],
                stdout=subprocess.PIPE,
            )
            while not self.state.exists() and job.poll() is None:
                time.sleep(0.01)
            job.send_signal(number)
            steps = json.loads(job.communicate(timeout=60)[0])["steps"]
            self.assertEqual(job.returncode, 128 + number)
            following = self.steps(text, 1, "--steps", "1", *self.restoring)
            self.assertEqual(following, [(0, steps, {"value": [steps]})])

    def test_a_job_that_is_killed_again_and_again(self):
        text = """pipeline: [list_files: data/train-*.tfrecord, shuffle: 5,
            interleave: {cycle_length: 3, pipeline: [tfrecord: $path]},
            enumerate, repeat: 3, shuffle: 30, batch: 8]"""
        self.dump(text, "--steps", "0", *self.saving)
        shutil.copy(self.state, self.folder / "first.state")
        dice = random.Random(1)
        runs = []
        for _ in range(int(os.environ.get("MIRRORFEED_KILLS", "25"))):
            every = dice.choice([1, 1, 5])
            flags = ["--epochs", "1000000", "--replicas", str(dice.randint(1, 8))]
            flags += ["--save-every", str(every), *self.saving, *self.restoring]
            command = [BIN / "mirrorfeed", "dump", self.folder / "p.yaml", *flags]
            with (self.folder / "lines").open("w+b") as out:
                job = subprocess.Popen(command, stdout=out)
                # Most kills come after some steps, and the rest as it starts.
                least_bytes = dice.choice([0, 1, 1, 20_000, 50_000])
                while os.fstat(out.fileno()).st_size < least_bytes:
                    self.assertIsNone(job.poll())
                    time.sleep(0.002)
                time.sleep(dice.uniform(0, 0.03))
                job.kill()
                self.assertEqual(job.wait(), -signal.SIGKILL)
                out.seek(0)
                lines = out.read().split(b"\n")[:-1]
            runs.append((every, [whole(json.loads(line)) for line in lines]))

        count = str(sum(len(steps) for _, steps in runs))
        flags = ["--epochs", "1000000", "--restore-state", self.folder / "first.state"]
        unbroken = self.steps(text, 1, "--steps", count, *flags)
        place_of = {step[:2]: place for place, step in enumerate(unbroken)}
        earliest = latest = 0
        for every, steps in runs:
            if not steps:
                continue
            # It goes on from a step that was printed, and was saved not long before.
            start = place_of[steps[0][:2]]
            self.assertTrue(earliest <= start <= latest, (earliest, start, latest))
            self.assertEqual(steps, unbroken[start : start + len(steps)])
            latest = start + len(steps)
            earliest = max(start, latest - every)
        self.assertGreater(unbroken[latest - 1][0], 1)
        torn = len(list(self.folder.glob(".partial-*")))
        print(f"{len(runs)} kills, {torn} while saving, over {latest} steps")

    # LeakSanitizer cannot run under a tracer.
    @mock.patch.dict(os.environ, LSAN_OPTIONS="detect_leaks=0")
    def test_the_name_of_a_state_reaches_storage(self):
        log = self.folder / "calls"
        strace = ["strace", "-f", "-y", "-o", log, "-e", "trace=fsync,/^rename"]
        if not shutil.which("strace") or subprocess.call([*strace, "true"]):
            self.skipTest("strace cannot run")
        command = [BIN / "mirrorfeed", "run", self.write(SHUFFLED), *self.saving]
        subprocess.run([*strace, *command], stdout=subprocess.DEVNULL, check=True)
        after_rename = log.read_text().rpartition(f'{self.state.name}"')[2]
        self.assertIn(f"<{self.folder.resolve()}>", after_rename)

    def test_states_of_every_format(self):
        cases = json.loads((STATES / "cases.json").read_text("utf-8"))
        for name, case in cases.items():
            newest = STATES / f"format-2/{name}.state"
            text, flags = case["file"], ["--epochs", "3", *case.get("flags", [])]
            resume = [*flags, "--steps", "8", "--restore-state"]
            newest_tail = newest.with_suffix(".jsonl")
            if "MIRRORFEED_WRITE_STATES" in os.environ and not newest_tail.exists():
                steps = ["--steps", str(case["steps"]), "--save-state", newest]
                self.dump(text, *flags, *steps)
                newest_tail.write_text(self.output("dump", text, *resume, newest))
            self.assertTrue(newest_tail.exists(), name)
            for tail in STATES.glob(f"format-*/{name}.jsonl"):
                state, lines = tail.with_suffix(".state"), tail.read_text().splitlines()
                with self.subTest(state):
                    self.assertTrue(lines)
                    expected = [json.loads(line) for line in lines]
                    self.assertEqual(self.dump(text, *resume, state), expected)


if __name__ == "__main__":
    unittest.main()
