"""Real jobs under mpirun."""

import json
import os
import signal
import struct
import sys
import time
import unittest

from programs import (
    BIN,
    CommandTest,
    MpiJob,
    has_mpi,
    mirrorfeed,
    with_growing_margin,
)

IDS = """fixed_length_records: {files: '*.ids', record_bytes: 8},
    map: {fn: decode_raw, dtype: int64, shape: []}"""


def ids_of(line):
    return [i for replica in line["replicas"] for i in replica["record"]["data"]]


class Cluster(CommandTest):
    def write_ids(self, *sizes):
        first = 0
        for number, size in enumerate(sizes):
            ids = struct.pack(f"<{size}q", *range(first, first + size))
            (self.folder / f"{number:02}.ids").write_bytes(ids)
            first += size

    def start(self, workers, *arguments, **launch):
        command = [BIN / "mirrorfeed", *arguments, "--devices", "host"]
        return MpiJob(self.folder, workers, command, **launch)

    def dump_all(self, workers, text, *flags):
        """By step, each worker's line."""
        job = self.start(workers, "dump", self.write(text), *flags).wait()
        self.assertEqual((job.status, job.log, "".join(job.errors)), (0, "", ""))
        lines = [map(json.loads, output.splitlines()) for output in job.outputs]
        steps = list(zip(*lines, strict=True))
        for step in steps:
            rows = sum(len(ids_of(line)) for line in step)
            self.assertEqual([line["worker"] for line in step], list(range(workers)))
            self.assertEqual({line["global_rows"] for line in step}, {rows})
            self.assertEqual(len({(line["epoch"], line["step"]) for line in step}), 1)
        return steps

    def ids_in(self, steps, epoch=0):
        lines = [line for step in steps for line in step if line["epoch"] == epoch]
        return sorted(i for line in lines for i in ids_of(line))

    def test_each_policy_covers_uneven_files_with_no_seed(self):
        self.write_ids(100, 3, 1, 17)
        for workers in (2, 3):
            for policy in ("AUTO", "FILE", "DATA", "HINT", "OFF"):
                hint = "shard: hint," if policy == "HINT" else ""
                text = f"""{{pipeline: [{IDS}, shuffle: 20, {hint} batch: 6],
                    strategy: {{replicas: 2, auto_shard: {policy}}}}}"""
                expected = sorted(
                    list(range(121)) * (workers if policy == "OFF" else 1)
                )
                with self.subTest(workers=workers, policy=policy):
                    steps = self.dump_all(workers, text, "--epochs", "2")
                    self.assertEqual(self.ids_in(steps, 0), expected)
                    self.assertEqual(self.ids_in(steps, 1), expected)

    def test_names_shuffled_with_no_seed(self):
        self.write_ids(*[5] * 16)
        text = f"""pipeline: [list_files: '*.ids', shuffle: 16, take: 16,
            flat_map: {{pipeline: [{IDS.replace("'*.ids'", "$path")}]}}, batch: 4]"""
        self.assertEqual(self.ids_in(self.dump_all(4, text)), list(range(80)))

    def test_a_worker_that_a_filter_empties(self):
        self.write_ids(10, 3, 1)
        text = f"""{{pipeline: [{IDS}, filter: {{fn: less, value: 13}}, batch: 3],
            strategy: {{auto_shard: FILE}}}}"""
        steps = self.dump_all(3, text)
        self.assertEqual(self.ids_in(steps), list(range(13)))
        self.assertEqual([ids_of(step[2]) for step in steps], [[]] * 12)

    def test_stopping_early_and_reducing(self):
        self.write_ids(10, 3, 1)
        file = self.write(f"pipeline: [{IDS}, repeat, batch: 6]")
        flags = ["--steps", "300", "--all-reduce", "1KiB", "--sweep", "replicas=1,2"]
        job = self.start(3, "run", file, "--json", *flags).wait()
        self.assertEqual((job.status, job.log), (0, ""), job.errors)
        for rank, output in enumerate(job.outputs):
            for run in json.loads(output)["sweep"]:
                found = [run[key] for key in ("steps", "rows", "worker_index")]
                self.assertEqual(found, [300, 600, rank])

    def test_one_state_resumes_all_workers(self):
        self.write_ids(30, 3, 11)
        text = f"pipeline: [{IDS}, shuffle: 5, batch: 6]"
        state = self.folder / "state"
        steps = self.dump_all(3, text, "--steps", "5", "--save-state", state)
        steps += self.dump_all(3, text, "--restore-state", state)
        self.assertEqual(self.ids_in(steps), list(range(44)))

    def test_a_config_mismatch_is_named_by_all(self):
        for rank, size in enumerate((4, 4, 8)):
            text = f"pipeline: [range: 100, batch: {size}]"
            (self.folder / f"{rank}.yaml").write_text(text)
        file = self.folder / "{rank}.yaml"
        job = self.start(3, "run", file, end_together=True).wait()
        self.assertEqual(job.status, 2)
        for error in job.errors:
            self.assertIn("Batch(4) on worker 0, but Batch(8) on worker 2", error)

    def test_a_damaged_file_ends_all(self):
        self.write_ids(5000, 50)
        with (self.folder / "01.ids").open("ab") as file:
            file.write(b"cut")
        file = self.write(f"pipeline: [{IDS}, batch: 2]")
        job = self.start(2, "run", file, end_together=True).wait()
        self.assertEqual(job.status, 1)
        self.assertIn("01.ids, at byte 400", job.errors[1])
        self.assertRegex(job.errors[0], "worker 1 has failed: .*01.ids, at byte 400")

    def interfere(self, workers, number, command, *flags, **launch):
        """Sends worker 1 a signal, once an endless job is under way."""
        self.write_ids(9, 9, 9)
        file = self.write(f"pipeline: [{IDS}, repeat, batch: 6]")
        job = self.start(workers, command, file, *flags, **launch)
        while not all(job.read("out", rank) for rank in range(workers)):
            self.assertIsNone(job.process.poll())
            time.sleep(0.05)
        os.kill(int(job.read("pid", 1)), number)
        return job.wait()

    def test_sigterm_to_one_worker_stops_all_at_one_step_and_saves_it(self):
        state = self.folder / "state"
        for policy in ("FILE", "DATA"):
            sharding = ["--set", f"strategy.auto_shard={policy}"]
            flags = [*sharding, "--save-state", state]
            job = self.interfere(3, signal.SIGTERM, "dump", *flags, end_together=True)
            self.assertEqual(job.status, 128 + signal.SIGTERM, job.errors)
            (delivered,) = {output.count("\n") for output in job.outputs}
            flags = [*sharding, "--restore-state", state, "--steps", "1"]
            (step,) = self.dump_all(3, (self.folder / "p.yaml").read_text(), *flags)
            self.assertEqual(step[0]["step"], delivered)

    def test_a_rank_that_a_container_hook_copies_keeps_the_cluster(self):
        # As srun --mpi=pmix leaves it, with a PMIx server and no OMPI_COMM_WORLD_*.
        script = self.folder / "task.sh"
        script.write_text(
            "unset OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_RANK\n"
            "export SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$1 RANK=$1 WORLD_SIZE=2\n"
            'shift; exec "$@"'
        )
        file = self.write("pipeline: [range: 8, batch: 4]")
        command = ["sh", script, "{rank}", BIN / "mirrorfeed", "dump", file]
        job = MpiJob(self.folder, 2, command).wait()
        lines = [json.loads(output.splitlines()[0]) for output in job.outputs]
        found = [(line["worker"], line["global_rows"]) for line in lines]
        self.assertEqual(found, [(0, 4), (1, 4)])

    def test_an_mpi_that_does_not_know_its_launcher_is_refused(self):
        env = os.environ | {"PMI_SIZE": "8", "PMI_RANK": "3"}
        result = mirrorfeed(
            "run", self.write("pipeline: [range: 8, batch: 4]"), env=env
        )
        self.assert_fails(result, 1, "PMI_SIZE=8", "MPI counts 1")

    def test_a_killed_worker_ends_all(self):
        job = self.interfere(2, signal.SIGKILL, "dump")
        self.assertNotEqual(job.status, 0)
        self.assertIn("rank 1", job.log)

    def test_a_killed_worker_ends_all_where_the_launcher_does_not(self):
        def attempt(limit):
            command = ["dump", "--time-limit", f"{limit}s"]
            options = ["--enable-recovery"]
            job = self.interfere(3, signal.SIGKILL, *command, options=options)
            for rank in (0, 2):
                self.assertIn("worker 1 has died", job.errors[rank])

        with_growing_margin(3, attempt)

    def test_a_stalled_worker_ends_all(self):
        def attempt(limit):
            for workers in (2, 3):
                command = ["dump", "--time-limit", f"{limit}s"]
                job = self.interfere(workers, signal.SIGSTOP, *command)
                self.assertNotEqual(job.status, 0)
                words = f"time limit of ({limit}s|1m): worker 1 has died, left or"
                self.assertRegex(job.errors[0], words)

        with_growing_margin(3, attempt)

    def test_a_worker_that_stalls_at_the_start_or_the_end(self):
        file = self.write("pipeline: [range: 8, batch: 2]")

        def attempt(limit):
            run = f"{BIN}/mirrorfeed run {file} --devices host --steps 1"
            run += f" --time-limit {limit}s"
            for late, words in [("sleep 999;", "started"), ("", "ended")]:
                script = self.folder / "worker.sh"
                stalled = f"{late} {run} --step-time 999s"
                script.write_text(f"[ $1 = 0 ] && exec {run}; {stalled}")
                job = MpiJob(self.folder, 2, ["sh", script, "{rank}"]).wait()
                self.assertIn(f"not all workers have {words} within", job.errors[0])

        with_growing_margin(2, attempt)

    def test_a_trainer_that_runs_mpi_itself(self):
        job = MpiJob(self.folder, 3, [BIN / "own_mpi"]).wait()
        self.assertEqual((job.status, job.errors), (0, [""] * 3), job.log)
        self.assertEqual(job.outputs, ["0 of 1\n", "0 of 2\n", "1 of 2\n"])
        command = [BIN / "own_mpi", "single"]
        job = MpiJob(self.folder, 3, command, end_together=True).wait()
        self.assertIn("MPI_THREAD_MULTIPLE", job.errors[1])


if __name__ == "__main__":
    if not has_mpi():
        print("skipped: there is no MPI")
        sys.exit(77)
    unittest.main()
