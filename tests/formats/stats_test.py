"""`mirrorfeed stats`, against NumPy."""

import json
import unittest

import numpy as np

from numpy_pipelines import ArrayTest, mapped, text_of, to_array
from programs import mirrorfeed, pipeline

RNG = np.random.default_rng(2)


class Stats(ArrayTest):
    def stats(self, *stages, flags=()):
        return json.loads(self.output("stats", text_of(*stages), "--json", *flags))

    def assert_describes(self, stats, x, axis=None):
        """`axis` counts from the end."""
        self.assertEqual(stats["axis"], axis)
        columns = np.moveaxis(x, axis, 0) if axis else x[None]
        columns = columns.reshape(len(columns), -1)
        kept = [column[np.isfinite(column)].astype("clongdouble") for column in columns]
        parts = [np.append(c.real, c.imag if x.dtype.kind == "c" else []) for c in kept]
        expected = {
            "count": [len(c) for c in kept],
            "non_finite": [columns.shape[1] - len(c) for c in kept],
            "mean": [c.mean().real for c in kept],
            "std": [c.std() for c in kept],
            "min": [c.min() for c in parts],
            "max": [c.max() for c in parts],
        }
        if x.dtype.kind == "c":
            expected["imaginary_mean"] = [c.mean().imag for c in kept]
        for key, values in expected.items():
            self.assertEqual(isinstance(stats[key], list), axis is not None)
            np.testing.assert_allclose(
                np.ravel(stats[key]), np.array(values, float), 1e-11, 1e-13, err_msg=key
            )

    def assert_stats_fail(self, stages, flags, status, *words):
        result = mirrorfeed("stats", self.write(text_of(*stages)), *flags)
        self.assert_fails(result, status, *words)
        self.assertEqual(result.stdout, "")

    def test_every_kind_of_number(self):
        x = RNG.normal(50, 10, (700, 2, 3))
        dtypes = ("uint8", "int16", "int64", "float16", "float32", "float64")
        arrays = {dtype: x.astype(dtype) for dtype in dtypes}
        arrays |= {"bool": x > 55, "complex64": (x + 3j * x[::-1]).astype("complex64")}
        source = self.source(**arrays, text=np.full(700, b"a"))
        for flags, axis in (([], None), (["--axis", "-1"], -1), (["--axis", "0"], -2)):
            stats = self.stats(source, flags=flags)
            self.assertEqual((stats["rows"], set(stats["fields"])), (700, set(arrays)))
            for name, array in arrays.items():
                self.assert_describes(stats["fields"][name], array, axis)

    def test_values_that_are_not_finite_are_only_counted(self):
        x = RNG.normal(size=(9000, 3))
        x[RNG.random(x.shape) < 0.1] = np.nan
        x[:6000, 1], x[5, 0] = np.inf, -np.inf
        z = x[::-1].copy().astype(complex)
        z.imag = x[:, [0, 0, 2]]
        source = self.source(x=x, z=z, none=np.full(9000, np.nan))
        fields = self.stats(source, flags=["--axis", "0"])["fields"]
        self.assert_describes(fields["x"], x, -1)
        self.assert_describes(fields["z"], z, -1)
        none = fields["none"]
        self.assertEqual((none["count"], none["non_finite"]), (0, 9000))
        self.assertEqual([none[k] for k in ("mean", "std", "normalize")], [None] * 3)

    def test_a_large_mean_costs_no_precision(self):
        offsets = RNG.integers(-100, 100, 300_000) / 8
        source = self.source(x=1e14 + offsets, same=np.full(300_000, 0.1))
        fields = self.stats(source)["fields"]
        self.assertAlmostEqual(fields["x"]["std"], offsets.std(), delta=1e-11)
        self.assertAlmostEqual(fields["x"]["mean"], 1e14 + offsets.mean(), delta=0.02)
        self.assertEqual((fields["same"]["mean"], fields["same"]["std"]), (0.1, 0))

    def test_threads_do_not_change_a_bit(self):
        x = RNG.normal(3, 2, (30_000, 7, 5)).astype("float32")
        stages = [self.source(x=x), {"global_shuffle": {"seed": 1}}, {"batch": 333}]
        results = [
            self.stats(*stages, flags=["--axis", "0", "--threads", threads])
            for threads in ("1", "2", "7")
        ]
        self.assertEqual(results[1:], results[:1] * 2)
        self.assert_describes(results[0]["fields"]["x"], x, -2)

    def test_lists_are_counted_without_their_padding(self):
        rows = [RNG.normal(5, 1, (n % 7, 2)) for n in range(60)]
        start = [*self.lists(rows, "float64"), mapped("reshape", shape=[-1, 2])]
        buckets = {"field": "line", "boundaries": [3], "batch_sizes": [4, 8]}
        for end in (
            [],
            [{"ragged_batch": 8}],
            [{"ragged_batch": 8}, mapped("clip", min=-99)],
            [{"padded_batch": 8}, {"prefetch": 2}],
            [{"bucket_by_length": buckets}],
        ):
            stats = self.stats(*start, *end, flags=["--axis", "1"])
            self.assertEqual(stats["rows"], 60)
            self.assert_describes(stats["fields"]["line"], np.concatenate(rows), -1)
        late = [*start, {"padded_batch": 8}, mapped("add", value=1)]
        self.assert_stats_fail(late, [], 2, "PaddedBatch", "would be counted")
        self.assert_stats_fail(start, ["--axis", "0"], 2, "must have one length")

    def test_the_padding_of_strings_is_refused_too(self):
        self.put("a.jsonl", '{"tags": ["a"]}\n{"tags": ["b", "c", "d"]}\n')
        source = {"jsonl": "a.jsonl"}
        hashed, padded = mapped("hash_bucket", num_buckets=9), {"padded_batch": 2}
        self.assert_stats_fail([source, padded, hashed], [], 2, "would be counted")
        self.assertEqual(
            self.stats(source, hashed, padded)["fields"]["tags"]["count"], 4
        )

    def test_a_mean_that_dwarfs_the_deviation_is_taken_off_in_float64(self):
        for x, dtype in [
            (np.array([10**9, 10**9 + 2]), "float64"),
            (np.array([1e6j - 1, 1e6j + 1], "complex64"), "complex128"),
            (np.array([100, 102]), "float32"),
        ]:
            source = self.source(x=x)
            stage = self.stats(source)["fields"]["x"]["normalize"]
            (step,) = self.dump(pipeline(json.dumps(source), stage, "batch: 2"))
            self.assert_same(
                to_array(step["replicas"][0]["x"]), np.array([-1, 1], dtype)
            )

    def test_planes_of_differing_size(self):
        rows = [RNG.normal(size=(2, n)) + np.array([[0], [9]]) for n in (3, 1, 20000)]
        start = [*self.lists(rows, "float64"), mapped("reshape", shape=[2, -1])]
        stats = self.stats(*start, flags=["--axis", "0"])["fields"]["line"]
        self.assert_describes(stats, np.concatenate(rows, 1), -2)

    def test_the_printed_stage_normalizes_before_or_after_a_batch(self):
        x = RNG.normal([[1], [1e9]], [[5], [0.1]], (200, 2, 3))
        for array, axis in [
            (x, 0),
            (x.astype("float32")[:, 0], 0),
            ((x[:, 0] + 2j * x[::-1, 0]).astype("complex64"), 0),
            ((x[:, 0] > 0).astype("uint8"), 0),
        ]:
            source = json.dumps(self.source(**{'a "b": c': array}))
            text = self.output("stats", pipeline(source), "--axis", str(axis))
            self.assertIn("rows: 200\n", text)
            stage = text.splitlines()[-1].removeprefix("  - ")
            for stages in ([stage, "batch: 200"], ["batch: 200", stage]):
                (step,) = self.dump(pipeline(source, *stages))
                (result,) = map(to_array, step["replicas"][0].values())
                others = (0, *range(2, result.ndim))
                np.testing.assert_allclose(result.mean(others), 0, atol=1e-5)
                np.testing.assert_allclose(result.std(others), 1, 1e-5)

    def test_a_constant_is_only_centred(self):
        stats = self.stats(self.source(x=np.full(5, 2.5, "float32")))
        self.assertIn("mean: 2.5, std: 1}", stats["fields"]["x"]["normalize"])

    def test_an_endless_pipeline_needs_a_limit(self):
        stages = [{"range": 10}, {"repeat": {}}, {"batch": 4}]
        self.assert_stats_fail(stages, [], 2, "never end", "--max-rows")
        stats = self.stats(*stages, flags=["--max-rows", "25"])
        self.assertEqual(stats["rows"], 25)
        self.assert_describes(stats["fields"]["value"], np.arange(25) % 10)

    def test_a_bad_row_is_an_error_unless_it_is_ignored(self):
        self.put("numbers.txt", "1\n2\nthree\n6\n")
        stages = [{"text_lines": "numbers.txt"}, mapped("parse_number", dtype="int32")]
        self.assert_stats_fail(stages, [], 1, "numbers.txt", "three")
        stats = self.stats(*stages, {"ignore_errors": {}})
        self.assertEqual((stats["rows"], stats["skipped"]["count"]), (3, 1))
        self.assertEqual(stats["fields"]["line"]["mean"], 3)

    def test_fields_and_mistakes(self):
        source = self.source(a=np.ones((2, 3)), b=np.ones(2), c=np.array([b"a", b"b"]))
        fields = self.stats(source, flags=["--fields", "b"])["fields"]
        self.assertEqual(list(fields), ["b"])
        for flags, message in [
            (["--fields", "c"], "does not hold numbers"),
            (["--fields", "d"], "unknown field 'd'"),
            (["--fields", "a,b", "--axis", "0"], "has no axis 0"),
            (["--axis", "1"], "has no axis 1"),
            (["--axis", "last"], "a whole number"),
        ]:
            self.assert_stats_fail([source], flags, 2, message)
        self.assert_stats_fail([source, {"select": "c"}], [], 2, "none of the fields")


if __name__ == "__main__":
    unittest.main()
