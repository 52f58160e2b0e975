"""add_noise draws from a normal distribution, and always the same draws."""

import math
import unittest

import numpy as np

from numpy_pipelines import ArrayTest, mapped, text_of

BATCH = {"batch": 50}


def noise(std=1, **arguments):
    return mapped("add_noise", **{"std": std, "seed": 1, **arguments})


class Noise(ArrayTest):
    def draws(self, shape, function, dtype="float32", flags=()):
        source = self.source(x=np.zeros(shape, dtype))
        return self.joined(source, function, BATCH, flags=flags)["x"]

    def assert_uncorrelated(self, a, b):
        """Within five standard errors, of the values and of their squares."""
        for power in (1, 2):
            correlation = np.corrcoef(a.ravel() ** power, b.ravel() ** power)[0, 1]
            self.assertLess(abs(correlation), 5 / math.sqrt(a.size))

    def test_the_distribution_is_normal(self):
        x = self.draws((500, 2001), noise()).astype(float).ravel()
        error = 1 / math.sqrt(x.size)
        # Each moment, with the variance of that power.
        for power, moment, variance in ((1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)):
            delta = 5 * error * math.sqrt(variance)
            self.assertAlmostEqual(np.mean(x**power), moment, delta=delta)
        # Kolmogorov and Smirnov's test, at a level of 0.001.
        expected = np.vectorize(math.erfc)(-np.sort(x) / math.sqrt(2)) / 2
        gap = np.abs(expected - np.arange(x.size) / x.size).max()
        self.assertLess(gap, 1.95 * error)
        for bound in (3, 4):
            count = x.size * math.erfc(bound / math.sqrt(2))
            self.assertAlmostEqual(
                np.sum(np.abs(x) > bound), count, delta=5 * math.sqrt(count)
            )

    def test_draws_are_independent(self):
        x = self.draws((100, 2100), noise(), flags=["--epochs", "2"])
        for lag in (1, 2, 4, 1024):
            self.assert_uncorrelated(x[:, lag:], x[:, :-lag])
        self.assert_uncorrelated(x[1:], x[:-1])
        self.assert_uncorrelated(x[:100], x[100:])
        self.assert_uncorrelated(x, self.draws((200, 2100), noise(seed=2)))

    def test_two_stages_with_one_seed_draw_apart(self):
        zeros = np.zeros((100, 100), "float32")
        got = self.joined(
            self.source(a=zeros, b=zeros), noise(field="a"), noise(field="b"), BATCH
        )
        self.assert_uncorrelated(got["a"], got["b"])

    def test_every_dtype_adds_the_same_draws_to_its_values(self):
        unit = self.draws((20, 6), noise()).astype(float)
        values = np.arange(120).reshape(20, 6)
        for dtype in ("float16", "float32", "float64"):
            source = self.source(x=values.astype(dtype))
            got = self.joined(source, noise(0.25), BATCH)["x"]
            self.assertEqual(got.dtype, dtype)
            np.testing.assert_allclose(got, values + unit / 4, np.finfo(dtype).eps)
        for dtype in ("complex64", "complex128"):
            got = self.draws((20, 3), noise(3), dtype)
            self.assertEqual(got.dtype, dtype)
            np.testing.assert_allclose(got, 3 * unit.view(complex) / 2**0.5, 1e-6)

    def test_each_channel_has_its_deviation(self):
        for shape, axis in [
            ((3,), -1),
            ((700, 3), -1),
            ((5, 300), 1),
            ((2, 3, 7), 1),
            ((3, 1111), 0),
        ]:
            std = np.arange(shape[axis]) / 2
            scales = np.moveaxis(std * np.moveaxis(np.ones(shape), axis, -1), -1, axis)
            for dtype in ("float32", "complex128"):
                unit = self.draws((4, *shape), noise(), dtype)
                got = self.draws((4, *shape), noise(std.tolist(), axis=axis), dtype)
                np.testing.assert_allclose(got, unit * scales, 1e-6)

    def test_a_list_gets_the_draws_that_a_fixed_shape_would(self):
        lengths = [3, 0, 1500, 1, 3]
        start = self.lists([np.zeros(n) for n in lengths], "float32")[:-1]
        # A stage's draws follow from its number.
        fixed = [self.source(path=np.zeros((5, 1500), "float32"))]
        fixed += [mapped("identity")] * (len(start) - 1)
        expected = self.joined(*fixed, noise(), BATCH)["path"]
        got = self.elements(*start, noise())
        self.assertEqual(len(got), len(lengths))
        for row, length, whole in zip(got, lengths, expected, strict=True):
            self.assert_same(row["path"], whole[:length])

    def test_threads_replicas_batches_and_restores_do_not_show(self):
        start = [
            self.source(x=np.zeros((999, 5), "float32")),
            {"shuffle": {"buffer_size": 99, "seed": 3}},
            noise(),
        ]
        two = ["--epochs", "2"]
        expected = self.joined(*start, BATCH, flags=[*two, "--threads", "1"])["x"]
        for size, flags in [(7, ["--threads", "4"]), (999, ["--replicas", "3"])]:
            got = self.joined(*start, {"batch": size}, flags=two + flags)["x"]
            self.assert_same(got, expected)
        state = str(self.folder / "state")
        parts = [
            self.joined(*start, BATCH, flags=two + flags)["x"]
            for flags in (
                ["--steps", "23", "--save-state", state],
                ["--restore-state", state, "--replicas", "2"],
            )
        ]
        self.assert_same(np.concatenate(parts), expected)

    def test_a_drawn_seed_is_new_in_each_run_and_is_restored(self):
        stages = [self.source(x=np.zeros(100)), noise(seed=None), BATCH]
        state = str(self.folder / "state")
        self.joined(*stages, flags=["--steps", "1", "--save-state", state])
        first, again, other = (
            self.joined(*stages, flags=flags)["x"][-50:]
            for flags in (["--restore-state", state], ["--restore-state", state], [])
        )
        self.assert_same(first, again)
        self.assertFalse(np.any(first == other))

    def test_mistakes(self):
        source = self.source(x=np.zeros((2, 3)), y=np.zeros(2, "int32"))
        for function, message in [
            (noise(), "name one of"),
            (noise(field="y"), "cast it first"),
            (noise(-1, field="x"), "at least 0"),
            (noise([], field="x"), "is empty"),
            (noise([1, 2], field="x"), "but has 2"),
            (noise([1, 2, 3], field="x", axis=1), "has no axis 1"),
        ]:
            self.assert_mistake([source, function], message)
        lists = self.lists([[1, 2], [3]], "float32")
        self.assert_mistake([*lists, {"ragged_batch": 2}, noise()], "before the batch")
        self.assert_refused(text_of(*lists, noise([1, 2])), "float32[1], but has 2")


if __name__ == "__main__":
    unittest.main()
