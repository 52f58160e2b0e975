"""Workers with no cluster, and the stand-ins for a model."""

import json
import os
import unittest

from programs import CommandTest, mirrorfeed

ROWS = "pipeline: [range: 12, batch: 6]"


def tf_config(cluster, job, index):
    config = {"cluster": cluster, "task": {"type": job, "index": index}}
    return {"TF_CONFIG": json.dumps(config)}


class Launchers(CommandTest):
    def first_share(self, variables, *flags):
        line = self.dump(ROWS, *flags, env=os.environ | variables)[0]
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
