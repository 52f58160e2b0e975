"""--set gives what the changed file would give."""

import unittest

from programs import CommandTest, mirrorfeed

TEXT = """pipeline:
  - range: 20
  - shuffle: {buffer_size: 20, seed: 1}
  - map: {fn: add, value: 100}
  - map: identity
  - enumerate
  - batch: 6
"""
WHOLE_BATCHES = "batch: {batch_size: 6, drop_remainder: true}"


def flags(*overrides):
    return [word for override in overrides for word in ("--set", override)]


class Overrides(CommandTest):
    def assert_changes(self, text, overrides, old, new):
        changed = self.dump(text, *flags(*overrides))
        self.assertEqual(changed, self.dump(text.replace(old, new)))
        self.assertNotEqual(changed, self.dump(text))

    def test_arguments(self):
        for override, old, new in (
            ("pipeline.shuffle.seed=2", "seed: 1", "seed: 2"),
            ("pipeline.2.seed=2", "seed: 1", "seed: 2"),
            ("pipeline.shuffle=3", "size: 20", "size: 3"),
            ("pipeline.add.value=7", "100", "7"),
            ("pipeline.range.start=5", "range: 20", "range: {start: 5, stop: 20}"),
            ("pipeline.enumerate=9", "enumerate", "enumerate: 9"),
            ("pipeline.batch.batch_size=4", "batch: 6", "batch: 4"),
            ("pipeline.batch.drop_remainder=true", "batch: 6", WHOLE_BATCHES),
            ("pipeline.4={fn: add, value: 1}", "identity", "{fn: add, value: 1}"),
            ("pipeline=[range: 2]", TEXT, "pipeline: [range: 2]"),
            ("strategy.replicas=3", TEXT, TEXT + "strategy: {replicas: 3}"),
        ):
            with self.subTest(override):
                self.assert_changes(TEXT, [override], old, new)

    def test_they_apply_in_turn(self):
        overrides = ["pipeline.identity.fn=multiply", "pipeline.multiply.value=2"]
        self.assert_changes(TEXT, overrides, "identity", "{fn: multiply, value: 2}")
        overrides = ["pipeline.batch=2", "pipeline.batch=3"]
        self.assert_changes(TEXT, overrides, "batch: 6", "batch: 3")

    def test_an_empty_value_is_the_default(self):
        text = TEXT.replace("batch: 6", WHOLE_BATCHES)
        self.assert_changes(text, ["pipeline.batch.drop_remainder="], "true", "false")

    def test_paths_start_at_the_file(self):
        text = "pipeline: [from_tensor_slices: {x: {npy: data/int8.npy}}]"
        override = "pipeline.from_tensor_slices.x.npy=data/int16.npy"
        self.assert_changes(text, [override], "int8", "int16")

    def test_inner_pipelines_and_lists(self):
        text = "pipeline: [range: 3, flat_map: {pipeline: [range: $value, take: 1]}]"
        override = "pipeline.flat_map.pipeline.take=2"
        self.assert_changes(text, [override], "take: 1", "take: 2")
        text = "pipeline: [from_tensor_slices: {x: {iota: [2, 3], dtype: int8}}]"
        self.assert_changes(text, ["pipeline.1.x.iota.2=5"], "3]", "5]")

    def test_the_file_may_follow_the_flag(self):
        result = mirrorfeed("run", "--set", "pipeline.range=6", self.write(TEXT))
        self.assertIn("1 steps and 6 rows", result.stdout)

    def test_a_mistake_names_its_override(self):
        for override, cause in (
            ("replicas", "must be KEY=VALUE"),
            ("=3", "must be KEY=VALUE"),
            ("strategy..replicas=3", "must be KEY=VALUE"),
            ("a." * 99 + "a=3", "must be KEY=VALUE"),
            ("stratgy.replicas=3", "did you mean 'strategy'"),
            ("strategy.replica=3", "did you mean 'replicas'"),
            ("strategy.replicas=many", "replicas must be auto or"),
            ("strategy.devices=[host", "end of sequence"),
            ("pipeline.shufle.seed=3", "did you mean 'shuffle'"),
            ("pipeline.shuffle.sed=3", "did you mean 'seed'"),
            ("pipeline.shuffle.seed.x=3", "seed is '1', which has no 'x'"),
            ("pipeline.map.value=3", "may be stage 3 or 4"),
            ("pipeline.0.stop=3", "a list of 6, numbered from 1"),
            ("pipeline.7=3", "a list of 6, numbered from 1"),
            ("pipeline.batch=0", "at least 1"),
        ):
            with self.subTest(override):
                result = mirrorfeed("explain", self.write(TEXT), *flags(override))
                self.assert_fails(result, 2, "p.yaml", f"with '{override}'", cause)


if __name__ == "__main__":
    unittest.main()
