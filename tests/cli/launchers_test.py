"""Workers with no cluster, and the stand-ins for a model."""

import fcntl
import json
import os
import pty
import select
import subprocess
import termios
import time
import unittest
from pathlib import Path

from programs import BIN, CommandTest, mirrorfeed

ROWS = "pipeline: [range: 12, batch: 6]"


def tf_config(cluster, job, index):
    config = {"cluster": cluster, "task": {"type": job, "index": index}}
    return {"TF_CONFIG": json.dumps(config)}


def torchrun(rank, size):
    return {"RANK": str(rank), "WORLD_SIZE": str(size), "LOCAL_RANK": str(rank)}


def srun(task, tasks):
    return {
        "SLURM_NTASKS": str(tasks),
        "SLURM_STEP_NUM_TASKS": str(tasks),
        "SLURM_PROCID": str(task),
        "SLURM_LOCALID": str(task),
    }


def mpirun(rank, size):
    return {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(size)}


ELASTIC = {"TORCHELASTIC_RUN_ID": "none"}


def seconds_to_end_by_two_signals(command):
    """The process cannot stop until its output is read, so both signals reach it."""
    read_end, write_end = os.pipe()
    with (
        subprocess.Popen(command, stdout=write_end) as process,
        open(read_end, "rb") as output,
    ):
        while process.poll() is None and select.select([], [write_end], [], 0)[1]:
            time.sleep(0.01)
        os.close(write_end)
        status = Path(f"/proc/{process.pid}/status")
        start = time.monotonic()
        for _ in range(2):
            process.terminate()
            # Two that were pending together would merge into one.
            while (
                process.poll() is None and f"ShdPnd:\t{0:016}" not in status.read_text()
            ):
                time.sleep(0.001)
        output.read()
    return time.monotonic() - start


class Launchers(CommandTest):
    def first_share(self, variables, *flags):
        env = os.environ | variables
        line = self.dump(ROWS, *flags, env=env, start_new_session=True)[0]
        return line["replicas"][0]["value"]["data"]

    def test_the_environment_names_the_worker(self):
        hosts = {"chief": ["a:1"], "worker": ["b:1", "b:2"], "ps": ["c:1"]}
        for variables, share in [
            ({"RANK": "1", "WORLD_SIZE": "3", "LOCAL_RANK": "1"}, [2, 3]),
            ({"RANK": "0", "WORLD_SIZE": "1"}, list(range(6))),
            (tf_config(hosts, "chief", 0), [0, 1]),
            (tf_config(hosts, "worker", 1), [4, 5]),
            (tf_config(hosts, "evaluator", 0), list(range(6))),
            ({"TF_CONFIG": "{}"}, list(range(6))),
            (srun(2, 3), [4, 5]),
            # A batch script, which is one process whatever its job's tasks.
            ({"SLURM_NTASKS": "3", "SLURM_PROCID": "0"}, list(range(6))),
            (srun(1, 3) | {"WORLD_SIZE": "3"}, [2, 3]),
            (srun(1, 3) | torchrun(1, 3), [2, 3]),
            (srun(0, 1) | {"RANK": "1", "WORLD_SIZE": "2"}, [3, 4, 5]),
            (srun(1, 2) | torchrun(4, 6), [4]),
            (srun(1, 2) | torchrun(0, 2) | ELASTIC, [0, 1, 2]),
            # An srun from an interactive shell inherits the port, but no terminal.
            (srun(0, 3) | {"SLURM_PTY_PORT": "1"}, [0, 1]),
            (srun(1, 3) | {"RANK": "", "WORLD_SIZE": "", "LOCAL_RANK": "-1"}, [2, 3]),
            # With --mpi=pmi2, which Open MPI cannot join.
            (srun(1, 3) | {"PMI_RANK": "1", "PMI_SIZE": "3"}, [2, 3]),
            (srun(3, 4) | tf_config(hosts, "worker", 1), [4, 5]),
            (mpirun(1, 2) | torchrun(5, 6), [5]),
            (mpirun(1, 2) | torchrun(0, 2) | ELASTIC, [0, 1, 2]),
            (mpirun(0, 1) | srun(1, 2), list(range(6))),
        ]:
            with self.subTest(variables):
                self.assertEqual(self.first_share(variables), share)

    def test_flags_come_first(self):
        flags = ["--workers", "2", "--worker-index", "0", "--replicas", "1"]
        share = self.first_share({"RANK": "2", "WORLD_SIZE": "3"}, *flags)
        self.assertEqual(share, [0, 1, 2])

    def test_mistakes_in_the_environment(self):
        for variables, words in [
            ({"RANK": "1"}, "RANK is set, but WORLD_SIZE is not"),
            ({"WORLD_SIZE": "2"}, "WORLD_SIZE is set, but RANK is not"),
            ({"RANK": "2", "WORLD_SIZE": "2"}, "must be from 0 to 1"),
            ({"RANK": "one", "WORLD_SIZE": "2"}, "RANK must be a whole number"),
            ({"TF_CONFIG": "{"}, "TF_CONFIG: "),
            (tf_config({"worker": ["a:1"]}, "worker", 1), "has 1 addresses"),
            (tf_config({"worker": ["a:1"]}, "wroker", 0), "no job 'wroker'"),
            (tf_config({"worker": ["a:1", "a:1"]}, "worker", 0), "listed twice"),
            (tf_config({"worker": ["a", "a"]}, "worker", 1), "listed twice"),
        ]:
            with self.subTest(variables):
                result = mirrorfeed("run", self.write(ROWS), env=os.environ | variables)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(words, result.stderr)

    def test_an_environment_that_contradicts_itself(self):
        two = {"worker": ["a:1", "b:1"]}
        for variables, *names in [
            (srun(1, 2) | torchrun(0, 2), "RANK=0", "SLURM_PROCID=1"),
            (srun(1, 2) | torchrun(0, 1), "WORLD_SIZE=1", "SLURM_STEP_NUM_TASKS=2"),
            (srun(0, 2) | {"WORLD_SIZE": "4"}, "WORLD_SIZE=4", "SLURM_STEP_NUM_TASKS"),
            (srun(0, 3) | {"WORLD_SIZE": "6", "LOCAL_RANK": "0"}, "WORLD_SIZE=6"),
            (srun(2, 2), "SLURM_"),
            (srun(0, 2) | {"SLURM_STEP_TASKS_PER_NODE": "3"}, "TASKS_PER_NODE"),
            (mpirun(0, 2) | torchrun(0, 3), "WORLD_SIZE=3", "OMPI_COMM_WORLD_SIZE=2"),
            (mpirun(0, 4) | torchrun(0, 1) | ELASTIC, "OMPI_COMM_WORLD_SIZE=4"),
            (torchrun(0, 2) | {"LOCAL_WORLD_SIZE": "3"}, "LOCAL_WORLD_SIZE"),
            (torchrun(0, 2) | tf_config(two, "worker", 1), "RANK=0", "TF_CONFIG"),
        ]:
            with self.subTest(variables):
                result = mirrorfeed("run", self.write(ROWS), env=os.environ | variables)
                self.assert_fails(result, 2, *names)
                flags = ["--workers", "2", "--worker-index", "1"]
                self.assertEqual(self.first_share(variables, *flags), [3, 4, 5])

    def as_task(self, variables, title="slurmstepd: [7.0]", within=""):
        """Under a Slurm task that begins with `variables`, and exports `within`."""
        task = f'export SLURM_TASK_PID=$$ {within}; "$@"; exit $?'
        daemon = ["-c", '"$@"; exit $?', "-", "sh", "-c", task, "-"]
        return subprocess.run(
            [title, *daemon, BIN / "mirrorfeed", "run", self.write(ROWS), "--json"],
            executable="/bin/sh",
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    def workers_of(self, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)["workers"]

    def test_a_job_that_a_task_submits_is_not_that_task(self):
        self.assertEqual(self.workers_of(self.as_task(srun(0, 2))), 2)
        batch = self.as_task(srun(0, 2), "slurmstepd: [8.batch]")
        self.assertEqual(self.workers_of(batch), 1)

    def test_srun_within_another_launcher(self):
        alone = mpirun(0, 1) | {"PMIX_RANK": "0"}
        self.assertEqual(self.workers_of(self.as_task(alone | srun(1, 3))), 3)
        for outer in (mpirun(0, 2), torchrun(0, 1) | ELASTIC, torchrun(0, 6)):
            result = self.as_task(outer | srun(1, 3))
            self.assert_fails(result, 2, "contradicts", "SLURM_STEP_NUM_TASKS=3")
            within = " ".join(f"{name}={value}" for name, value in outer.items())
            if "RANK" in outer:
                result = self.as_task(srun(1, 3), within=within)
                self.assertEqual(self.workers_of(result), int(outer["WORLD_SIZE"]))

    def test_the_shell_of_an_interactive_step_is_not_one_of_its_tasks(self):
        def on_terminal(variables):
            screen, terminal = pty.openpty()
            self.addCleanup(os.close, screen)
            self.addCleanup(os.close, terminal)
            return mirrorfeed(
                *("run", self.write(ROWS), "--json"),
                env=os.environ | srun(0, 8) | {"SLURM_PTY_PORT": "1"} | variables,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
            )

        self.assert_fails(on_terminal({}), 2, "SLURM_PTY_PORT")
        self.assertEqual(self.workers_of(on_terminal(torchrun(1, 3))), 3)

    def test_uneven_files_give_equal_steps_and_resume_on_fewer_ranks(self):
        for file, lines in enumerate((40, 3, 20, 1)):
            text = "".join(f"{file}-{line}\n" for line in range(lines))
            (self.folder / f"{file}.txt").write_text(text)
        state = self.folder / "state"

        def batches(ranks, launcher, *flags):
            text = "pipeline: [text_lines: '*.txt', batch: 8]\nstrategy: {replicas: 1}"
            dumps = [
                self.dump(text, *flags, env=os.environ | launcher(rank, ranks))
                for rank in range(ranks)
            ]
            return [
                [row for line in step for row in line["replicas"][0]["line"]["data"]]
                for step in zip(*dumps, strict=True)
            ]

        whole = batches(1, torchrun)
        self.assertEqual(len(whole), 8)
        for launcher in (torchrun, srun):
            self.assertEqual(batches(2, launcher), whole)
            first = batches(4, launcher, "--steps", "3", "--save-state", state)
            rest = batches(3, launcher, "--restore-state", state)
            self.assertEqual(first + rest, whole)

    def test_ranks_on_one_host_divide_its_cpus(self):
        def threads(variables):
            plan = self.output("explain", ROWS, "--json", env=os.environ | variables)
            return json.loads(plan)["threads"]

        half = max(threads({}) // 2, 1)
        self.assertEqual(threads(torchrun(0, 2) | {"LOCAL_WORLD_SIZE": "2"}), half)
        self.assertEqual(threads(srun(0, 2)), half)
        self.assertEqual(threads(srun(1, 2) | {"LOCAL_RANK": "0"}), half)
        one_each = torchrun(0, 2) | {"LOCAL_WORLD_SIZE": "1"} | ELASTIC
        self.assertEqual(threads(srun(0, 2) | one_each), half)

    def test_a_signal_that_comes_twice_is_one_request(self):
        state = self.folder / "state"
        file = self.write("pipeline: [range: 1000000000, batch: 2]")
        command = [BIN / "mirrorfeed", "dump", file, "--save-state", state]
        hung = time.monotonic() + 300
        while not state.exists():
            self.assertLess(time.monotonic(), hung)
            # Only a signal that comes over a second after the first may end it.
            seconds = seconds_to_end_by_two_signals(command)
            self.assertTrue(state.exists() or seconds > 1)

    def test_workers_with_rows_of_their_own_keep_their_own_states(self):
        state = self.folder / "state"

        def on_both(text, *flags):
            flags = [*flags, "--workers", "2", "--replicas", "1", "--worker-index"]
            return [self.dump(text, *flags, worker) for worker in "01"]

        for name in "ab":
            (self.folder / f"{name}.txt").write_text(f"{name}\n{name * 2}\n" * 3)
        # DATA comes last, and so meets a state.1 that is not its own.
        for policy, stages in [
            ("FILE", "text_lines: {files: '*.txt'}"),
            ("HINT", "range: 12, shard: hint"),
            ("OFF", "range: 12"),
            ("DATA", "range: 12"),
        ]:
            text = f"pipeline: [{stages}, batch: 2]\nstrategy: {{auto_shard: {policy}}}"
            with self.subTest(policy):
                first = on_both(text, "--steps", "1", "--save-state", state)
                rest = on_both(text, "--restore-state", state)
                joined = [a + b for a, b in zip(first, rest, strict=True)]
                self.assertEqual(joined, on_both(text))
                self.assertTrue((self.folder / "state.1").exists())
                # AUTO follows the state.
                auto = text.replace(policy, "AUTO")
                self.assertEqual(on_both(auto, "--restore-state", state), rest)

    def test_workers_that_stop_at_different_steps_lose_and_repeat_nothing(self):
        text = "pipeline: [range: 24, batch: 4]"
        state = self.folder / "state"
        saving, restoring = ["--save-state", state], ["--restore-state", state]

        def on(worker, *flags):
            env = os.environ | torchrun(worker, 2)
            return self.dump(text, "--replicas", "1", *flags, env=env)

        first = [on(0, "--steps", "4", *saving), on(1, "--steps", "1", *saving)]
        for worker in range(2):
            self.assertEqual(first[worker] + on(worker, *restoring), on(worker))
        result = mirrorfeed("dump", self.write(text), *restoring)
        self.assert_fails(result, 2, "different steps", "state.0-of-2", "state.1-of-2")

        # Once they are at one step, their number may change.
        on(1, "--steps", "3", *saving, *restoring)
        self.assertEqual(self.dump(text, *restoring), self.dump(text)[4:])

        # A new run replaces all that the last one saved.
        on(1, "--steps", "1", *saving)
        self.dump(text, "--steps", "2", *saving)
        for worker in range(2):
            self.assertEqual(on(worker, *restoring), on(worker)[2:])

    def test_a_collective_needs_a_cluster(self):
        flags = ["--workers", "2", "--worker-index", "0", "--all-reduce", "4"]
        self.assert_fails(mirrorfeed("run", self.write(ROWS), *flags), 1, "mpirun")


class StandIns(CommandTest):
    def test_a_sweep_has_a_row_for_each_count(self):
        flags = ["--sweep", "replicas=1,2,4", "--all-reduce", "1KiB"]
        table = self.output("run", ROWS, *flags, "--devices", "host").splitlines()
        self.assertEqual([row.split()[0] for row in table[1:4]], ["1", "2", "4"])
        self.assertIn("not how GPUs scale", table[4])
        runs = json.loads(self.output("run", ROWS, *flags, "--json"))["sweep"]
        found = [(len(run["replicas"]), run["rows"]) for run in runs]
        self.assertEqual(found, [(1, 12), (2, 12), (4, 12)])

    def test_each_step_takes_its_time(self):
        run = json.loads(self.output("run", ROWS, "--step-time", "50ms", "--json"))
        self.assertGreaterEqual(run["seconds"] - run["wait_seconds"], 0.1)

    def test_mistakes(self):
        for flag, value in [
            ("--sweep", "threads=1,2"),
            ("--sweep", "replicas=1,,2"),
            ("--all-reduce", "much"),
            ("--step-time", "5"),
        ]:
            result = mirrorfeed("run", self.write(ROWS), flag, value)
            self.assert_fails(result, 2, flag, value)
        flags = ["--sweep", "replicas=1,2", "--replicas", "2"]
        self.assert_fails(mirrorfeed("run", self.write(ROWS), *flags), 2, "excludes")


if __name__ == "__main__":
    unittest.main()
