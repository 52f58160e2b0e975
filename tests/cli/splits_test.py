"""`split`, ranges of rows, and the splits that are refused."""

import collections
import itertools
import json
import unittest

import numpy as np

from programs import CommandTest, mirrorfeed, pipeline

NINE_TO_ONE = "{train: 9, validation: 1}"


def split(take, parts=NINE_TO_ONE, by=None):
    return f"split: {{parts: {parts}, take: {take}{f', by: {by}' if by else ''}}}"


class Splits(CommandTest):
    def part(self, count, take, parts=NINE_TO_ONE):
        text = pipeline(f"range: {count}", split(take, parts), "batch: 4096")
        return self.values(text, "value")

    def test_parts_are_disjoint_complete_and_of_their_size(self):
        for weights in [(9, 1), (1, 1), (0.8, 0.1, 0.1), (70, 17, 13), (3.14159, 2.7)]:
            parts = dict(zip("abc", weights, strict=False))
            rows = {n: self.part(5003, n, json.dumps(parts)) for n in parts}
            self.assertCountEqual(itertools.chain(*rows.values()), range(5003))
            for name, weight in parts.items():
                self.assertEqual(rows[name], sorted(rows[name]))
                share = 5003 * weight / sum(weights)
                self.assertAlmostEqual(len(rows[name]), share, delta=3)

    def test_parts_never_change(self):
        self.assertEqual(
            self.part(100, "validation"), [9, 13, 27, 38, 46, 54, 66, 70, 85, 98]
        )
        self.assertEqual(
            self.part(40, "b", "{a: 70, b: 17, c: 13}"), [4, 10, 16, 22, 29, 34, 38]
        )
        letters = list("abcdefghijkl")
        names = f"from_tensor_slices: {{x: {{values: {letters}, dtype: string}}}}"
        text = pipeline(names, split("a", "{a: 1, b: 1}", "x"))
        self.assertEqual("".join(self.values(text, "x")), "cdfhjk")

    def test_only_names_and_proportions_count(self):
        rows = self.part(1000, "validation")
        for parts in ["{validation: 1, train: 9}", "{train: 0.9, validation: 0.1}"]:
            self.assertEqual(self.part(1000, "validation", parts), rows)
        self.assertEqual(self.part(2000, "validation")[:100], rows)

    def test_labels_that_repeat_are_mixed(self):
        rows = self.part(100_000, "validation")
        for period in (2, 5, 10, 20):
            counts = collections.Counter(row % period for row in rows)
            for label in range(period):
                self.assertAlmostEqual(counts[label] * period / 10_000, 1, delta=0.15)

    def test_streams_split_alike_with_and_without_an_index_on_any_workers(self):
        for number, count in enumerate([31, 5, 64]):
            self.put(f"{number}.txt", "".join(f"{number}-{i}\n" for i in range(count)))
        stages = ["text_lines: '*.txt'", split("train")]
        rows = self.values(pipeline(*stages), "line")
        self.assertEqual(len(rows), 90)
        shuffled = pipeline(*stages, "global_shuffle: {seed: 1}", "batch: 8")
        twice = self.values(shuffled, "line", "--epochs", "2")
        self.assertNotEqual(twice[:90], twice[90:])
        self.assertCountEqual(twice[:90], rows)
        self.assertCountEqual(twice[90:], rows)
        flags = ["--workers", "2", "--worker-index"]
        text = pipeline(*stages, "batch: 8")
        both = [row for i in "01" for row in self.values(text, "line", *flags, i)]
        self.assertCountEqual(both, rows)
        by_file = text + "strategy: {auto_shard: FILE}"
        self.assert_refused(by_file, "Split", "all files", flags=[*flags, "0"])

    def test_a_resumed_run_keeps_its_part(self):
        state = self.folder / "state"
        for by in (None, "value"):
            for shuffle in ("global_shuffle: {}", "shuffle: 20"):
                stages = ["range: 100", split("train", by=by), shuffle, "batch: 7"]
                text = pipeline(*stages)
                rows = self.values(text, "value", "--steps", "5", "--save-state", state)
                rows += self.values(text, "value", "--restore-state", state)
                self.assertEqual(sorted(rows), self.part(100, "train"))
        other = pipeline("range: 100", split("validation", by="value"), *stages[2:])
        self.assert_refused(other, "validation", flags=["--restore-state", state])

    def test_groups_stay_together(self):
        ids = np.random.default_rng(1).integers(-100, 100, 3000)
        for patients in (ids, ids.astype(np.int8), ids.astype(str)):
            np.save(self.folder / "p.npy", patients)
            source = "from_tensor_slices: {p: {npy: p.npy}}"
            train, validation = (
                self.values(pipeline(source, split(name, by="p"), "batch: 64"), "p")
                for name in ("train", "validation")
            )
            self.assertCountEqual(train + validation, patients.tolist())
            self.assertFalse(set(train) & set(validation))
            self.assertAlmostEqual(len(set(validation)), 20, delta=10)
            text = pipeline(source, split("train", by="p"), "global_shuffle: {}")
            self.assertCountEqual(self.values(text, "p"), train)

    def test_a_second_split_is_independent_of_the_first(self):
        for first in (split("validation", by="value"), split("validation")):
            text = pipeline(
                "range: 50000", first, split("validation", by="value"), "batch: 99"
            )
            rows = self.values(text, "value")
            self.assertAlmostEqual(len(rows), 500, delta=80)
            self.assertEqual(rows[:4], [104, 132, 170, 234])

    def test_windows_are_split_by_trajectory(self):
        frames = np.arange(20 * 12).reshape(20, 12)
        np.save(self.folder / "a.npy", frames)
        for number, one in enumerate(frames):
            np.save(self.folder / f"t{number:02}.npy", one)
        sources = [
            (
                "from_tensor_slices: {x: {windows: {npy: a.npy}, axis: 1, length: 4}}",
                "x",
            ),
            ("from_tensor_slices: {x: {windows: {npy: 't*.npy'}, length: 4}}", "x"),
            ("token_windows: {files: 't*.npy', length: 3, stride: 1}", "inputs"),
        ]
        for source, field in sources:
            self.assert_refused(pipeline(source, split("train")), f"`by: {field}`")
            for name in ("train", "validation"):
                text = pipeline(source, split(name, by=field), "global_shuffle: {}")
                steps = self.dump(text)
                owners = [s["replicas"][0][field]["data"][0] // 12 for s in steps]
                self.assertEqual(sorted(owners), sorted(self.part(20, name) * 9))
        one = "from_tensor_slices: {x: {windows: {npy: t00.npy}, length: 4}}"
        self.assert_refused(pipeline(one, split("validation", by="x")), "`rows`")

    def test_arrays_take_a_range_of_rows(self):
        np.save(self.folder / "a.npy", np.arange(6))
        np.save(self.folder / "b.npy", np.arange(6, 10))

        def source(array):
            return pipeline(f"from_tensor_slices: {{x: {array}}}")

        for rows, start, stop in [("4, 8", 4, 8), ("-3, null", 7, 10), ("0, -8", 0, 2)]:
            text = source(f"{{npy: '*.npy', rows: [{rows}]}}")
            self.assertEqual(self.values(text, "x"), list(range(start, stop)))
        text = source("{windows: {npy: a.npy, rows: [3, null]}, length: 2}")
        self.assertEqual(self.values(text, "x"), [3, 4, 4, 5])
        text = source(
            "{windows: {iota: [3, 4], dtype: int8}, axis: 1, length: 2, rows: [2, 7]}"
        )
        self.assertEqual(self.values(text, "x"), [2, 3, 4, 5, 5, 6, 6, 7, 8, 9])
        self.assert_refused(source("{npy: a.npy, rows: [0, 7]}"), "its 6 rows")

    def test_a_split_whose_parts_would_overlap_is_refused(self):
        for stage, name in [
            ("global_shuffle: {seed: 1}", "GlobalShuffle"),
            ("shuffle: {buffer_size: 9, reshuffle_each_iteration: false}", "Shuffle"),
            ("repeat: 2", "Repeat"),
            ("shard: {num_shards: 2, index: 0}", "Shard"),
            ("flat_map: {pipeline: [range: 5, shuffle: 5]}", "Shuffle"),
        ]:
            text = pipeline("range: 50", stage, split("train"))
            self.assert_refused(text, "overlap", name, "put the split before")
        drawn = "map: {fn: stateful_random, minval: 0, maxval: 9, seed: 1}"
        text = pipeline(
            "range: 50", drawn, "filter: {fn: less, value: 5}", split("train")
        )
        self.assert_refused(text, "overlap", "Filter")
        numbered = ["range: 50", "shuffle: 50", "enumerate", "rename: {index: id}"]
        self.assert_refused(pipeline(*numbered, split("train", by="id")), "overlap")
        self.assertEqual(
            len(self.dump(pipeline(*numbered, split("train", by="value")))), 45
        )
        fixed = "global_shuffle: {seed: 1, reshuffle_each_iteration: false}"
        self.assertEqual(
            len(self.dump(pipeline("range: 50", fixed, split("train")))), 45
        )

    def test_mistakes(self):
        for stage, word in [
            (split("trian"), "did you mean 'train'"),
            (split("a", "{a: 1, b: 0}"), "part 'b' must be above 0"),
            (split("a", "{a: 1, b: .nan}"), "'b'"),
            (split("a", "{a: 1, b: 1e-9}"), "millionth"),
            (split("a", "{}"), "from 1 to"),
            (split("train", by="valeu"), "did you mean 'value'"),
        ]:
            self.assert_refused(pipeline("range: 9", stage), word)
        floats = "map: {fn: cast, dtype: float32}"
        text = pipeline("range: 9", floats, split("train", by="value"))
        self.assert_refused(text, "integer or string")
        empty = self.write(
            pipeline("range: 3", split("validation", "{train: 999, validation: 1}"))
        )
        self.assertIn("leaves none of its 3", mirrorfeed("explain", empty).stdout)

    def test_a_skip_in_a_shuffled_order_must_be_spelled_out(self):
        for shuffled in [
            ["range: 10", "global_shuffle: {seed: 1}"],
            ["range: 10", "global_shuffle: {reshuffle_each_iteration: false}"],
            ["range: 10", "shuffle: 4", "map: identity", "repeat: 2", "batch: 2"],
            ["sample_from_datasets: {pipelines: [[range: 5], [range: 5]], seed: 1}"],
            ["range: 2", "flat_map: {pipeline: [range: 5, shuffle: 5], seed: 1}"],
        ]:
            self.assert_refused(pipeline(*shuffled, "skip: 3"), "`split`", "`seed`")
        for again in ("true", "false"):
            shuffle = f"global_shuffle: {{seed: 1, reshuffle_each_iteration: {again}}}"
            self.assertEqual(
                len(self.dump(pipeline("range: 10", shuffle, "skip: 8"))), 2
            )
        inner = "range: 5, shuffle: {buffer_size: 5, reshuffle_each_iteration: true}"
        nested = f"flat_map: {{pipeline: [{inner}, skip: 1], seed: 1}}"
        self.assertEqual(len(self.dump(pipeline("range: 2", nested, "skip: 3"))), 5)
        endless = pipeline("range: 10", "shuffle: 4", "repeat", "skip: 25", "take: 3")
        self.assertEqual(len(self.dump(endless)), 3)

    def test_workers_do_not_shard_orders_of_their_own(self):
        def text(shuffle, index):
            shard = f"shard: {{num_shards: 2, index: {index}}}"
            stages = pipeline(
                "range: 20", f"global_shuffle: {shuffle}", shard, "batch: 2"
            )
            return stages + "strategy: {auto_shard: OFF}"

        flags = ["--workers", "2", "--worker-index"]
        self.assert_refused(text("{}", 0), "lose and repeat", flags=[*flags, "0"])
        rows = [self.values(text("{seed: 1}", i), "value", *flags, i) for i in "01"]
        self.assertCountEqual(rows[0] + rows[1], range(20))


if __name__ == "__main__":
    unittest.main()
