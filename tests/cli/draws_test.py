"""Which random maps draw alike, and which apart."""

import json
import unittest

from programs import CommandTest

# A pixel holds its place, so a crop of one shows the draw.
CROP = {"map": {"fn": "random_crop", "size": 1, "seed": 1}}


def places(name="x"):
    image = {"iota": [1, 1000, 1000, 1], "dtype": "int32"}
    return [{"from_tensor_slices": {name: image}}, {"repeat": 8}]


def crops(name="x"):
    return [*places(name), CROP]


def concatenate(first, second):
    return [*first, {"concatenate": {"pipeline": second}}]


def sample(*pipelines):
    return [{"sample_from_datasets": {"pipelines": pipelines, "seed": 1}}]


def shard(index):
    return {"shard": {"num_shards": 2, "index": index}}


class Draws(CommandTest):
    def values(self, stages, *flags, field="x"):
        strategy = {"replicas": 1, "auto_shard": "OFF"}
        text = json.dumps({"pipeline": [*stages, {"batch": 4}], "strategy": strategy})
        steps = self.dump(text, *flags)
        return [x for step in steps for x in step["replicas"][0][field]["data"]]

    def of_two_workers(self, stages_of, field="x"):
        flags = "--workers", "2", "--worker-index"
        return [
            value
            for index in (0, 1)
            for value in self.values(stages_of(index), *flags, str(index), field=field)
        ]

    def test_branches_draw_apart_however_they_nest(self):
        for inner in concatenate, sample:
            for outer in concatenate, sample:
                pair = inner(crops(), crops())
                with self.subTest(inner=inner.__name__, outer=outer.__name__):
                    self.assertEqual(len(set(self.values(outer(pair, pair)))), 32)

    def test_branches_go_on_with_their_draws_after_a_restore(self):
        stages = concatenate(crops(), sample(crops(), crops()))
        state = self.folder / "state"
        first = self.values(stages, "--steps", "3", "--save-state", state)
        rest = self.values(stages, "--restore-state", state)
        self.assertEqual(first + rest, self.values(stages))

    def test_the_branches_of_a_zip_draw_alike(self):
        branches = [concatenate(crops(name), crops(name)) for name in "xy"]
        stages = [{"zip": {"pipelines": branches}}]
        self.assertEqual(self.values(stages), self.values(stages, field="y"))

    def test_workers_draw_apart_under_off(self):
        self.assertEqual(len(set(self.of_two_workers(lambda _: crops()))), 16)
        values = self.of_two_workers(lambda index: [*places(), shard(index), CROP])
        self.assertEqual(len(set(values)), 8)

    def test_workers_that_shard_a_drawn_order_lose_no_row(self):
        shuffled = [{"range": 40}, {"shuffle": 40}]

        def within(inner):
            return [{"range": 1}, {"flat_map": {"pipeline": inner, "seed": 1}}]

        for stages_of in (
            lambda index: [*within(shuffled), shard(index)],
            lambda index: within([*shuffled, shard(index)]),
        ):
            values = self.of_two_workers(stages_of, "value")
            self.assertEqual(sorted(values), list(range(40)))

    def test_workers_that_shard_after_filtering_draws_lose_no_row(self):
        scalar = {"map": {"fn": "reshape", "shape": []}}
        kept = [*crops(), scalar, {"filter": {"fn": "less", "value": 700_000}}]
        values = self.of_two_workers(lambda index: [*kept, shard(index)])
        self.assertEqual(sorted(values), sorted(self.values(kept)))


if __name__ == "__main__":
    unittest.main()
