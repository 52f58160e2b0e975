"""Workers, cores and `explain`, through the command."""

import json
import unittest

from programs import CommandTest, mirrorfeed

GRIDS = "pipeline: [from_tensor_slices: {x: {iota: [4, 3], dtype: int8}}, batch: 2]\n"


class Planner(CommandTest):
    def plan(self, text, *flags):
        return json.loads(self.output("explain", text, "--json", *flags))

    def test_an_argument_that_is_known_late_keeps_its_stage(self):
        plan = self.plan("pipeline: [range: 3, flat_map: [range: 2, repeat: $value]]")
        (inner,) = plan["stages"][1]["branches"]
        self.assertIn("from $value", inner[1]["arguments"])
        hinted = "pipeline: [range: 3, shard: hint, batch: 2]\n"
        self.assertIn("Shard", self.plan(hinted)["optimized"])
        hinted += "strategy: {auto_shard: HINT}"
        self.assertIn("Shard", self.plan(hinted)["optimized"])

    def test_a_replica_of_several_cores_is_a_list(self):
        text = """pipeline: [range: 2, enumerate, batch: 2]
strategy:
  replicas: 1
  cores_per_replica: 2
  shardings: {value: "{devices=[2]1,0}", index: /device:REPLICATED_CORE:1}"""
        (step,) = self.dump(text)
        (cores,) = step["replicas"]
        got = [{name: each["data"] for name, each in core.items()} for core in cores]
        self.assertEqual(got, [{"value": [1]}, {"value": [0], "index": [0, 1]}])
        cores = self.plan(text)["replicas"][0]["cores"]
        self.assertEqual(cores[0]["tiles"], {"value": "[1:2]"})
        self.assertEqual(json.loads(self.output("run", text, "--json"))["bytes"], 32)

    def test_functions_run_after_the_split(self):
        text = "strategy: {replicas: 1, per_replica: [{fn: transpose, perm: [1, 0]}]}"
        share = self.dump(GRIDS + text)[0]["replicas"][0]["x"]
        self.assertEqual((share["shape"], share["data"]), ([3, 2], [0, 3, 1, 4, 2, 5]))

    def test_a_worker_counts_its_own_rows(self):
        flags = "--json", "--workers", "2", "--worker-index", "1"
        self.assertEqual(json.loads(self.output("run", GRIDS, *flags))["rows"], 2)
        self.assertEqual(self.plan(GRIDS, *flags[1:])["sharding"]["policy"], "DATA")

    def test_mistakes_show_before_any_step(self):
        for strategy, flags, words in [
            ("{}", ["--workers", "2"], "--worker-index"),
            ("{}", ["--worker-index", "1"], "requires --workers"),
            ("{auto_shard: FILES}", [], "did you mean 'FILE'"),
            ("{cores_per_replica: 0}", [], "cores_per_replica"),
            ("{shardings: {x: {replicated}}}", [], "in quotes"),
            ("{shardings: {x: '{devices=[2]0}'}}", [], "p.yaml:2:"),
            ("{shardings: {x: /device:REPLICATED_CORE:1}}", [], "raise that"),
            ("{per_replica: [{fn: stateful_random, minval: 0, maxval: 1}]}", [], "one"),
        ]:
            with self.subTest(strategy):
                file = self.write(f"{GRIDS}strategy: {strategy}")
                self.assert_fails(mirrorfeed("dump", file, *flags), 2, words)


class Workers(CommandTest):
    def setUp(self):
        super().setUp()
        (self.folder / "t0.txt").write_text("0\n1\n2\n")
        (self.folder / "t1.txt").write_text("3\n4\n5\n6\n")

    def call(self, command, text):
        flags = ["--workers", "2", "--worker-index", "0", "--steps", "2"]
        return mirrorfeed(command, self.write(text), *flags)

    def test_a_branch_with_no_hint_is_refused(self):
        text = """{strategy: {auto_shard: HINT}, pipeline: [range: 4, shard: hint,
            concatenate: {pipeline: [range: 5]}, batch: 2]}"""
        self.assert_fails(self.call("run", text), 2, "all of stage 1, Range(0 to 5")

    def test_endless_short_batches_are_an_error(self):
        text = """{strategy: {remainder: drop, auto_shard: FILE},
            pipeline: [text_lines: t*.txt, batch: 4, repeat]}"""
        self.assert_fails(self.call("run", text), 1, "no step would ever come")

    def test_explain_tells_what_workers_would_not_expect(self):
        lines = "text_lines: t*.txt"
        for stages, words in [
            (
                "list_files: t0.txt, repeat, flat_map: {pipeline: [text_lines: $path]}",
                "reads 1 file, too few",
            ),
            (
                f"zip: {{pipelines: [[{lines}], [{lines}, rename: {{line: b}}]]}}",
                "DATA, because stage 1, Zip",
            ),
            (lines, "DATA, because with no cluster"),
            (
                "range: 2, flat_map: {pipeline: [range: 8, "
                "filter: {fn: less, value: 9}]}",
                "Filter(less 9) computes",
            ),
        ]:
            with self.subTest(stages):
                result = self.call("explain", f"pipeline: [{stages}, batch: 4]")
                self.assertIn(words, result.stdout, result.stderr)
        text = f"pipeline: [{lines}, skip: 2, batch: 4]\nstrategy: {{auto_shard: FILE}}"
        plan = self.call("explain", text).stdout
        self.assertIn("counts each worker's elements apart", plan)


if __name__ == "__main__":
    unittest.main()
