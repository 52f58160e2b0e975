"""hash_bucket, stack, clip, copy and length_between, against NumPy."""

import ctypes
import unittest

import numpy as np

from numpy_pipelines import ArrayTest, mapped, text_of

RNG = np.random.default_rng(1)
BATCH = {"batch": 37}

# The system's own build of xxHash.
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64


def hash_of(value):
    text = value if isinstance(value, bytes) else str(value).encode()
    return XXH3(text, len(text))


def buckets(values, counts, mask=None):
    def bucket(value, count):
        if mask is None:
            return hash_of(value) % count
        return 0 if value == mask else 1 + hash_of(value) % (count - 1)

    each = np.frompyfunc(bucket, 2, 1)
    return each(np.asarray(values, object), np.asarray(counts, object)).astype("int64")


def words(*shape):
    """A tenth are empty."""
    numbers = RNG.integers(0, 2**32, shape)
    return np.where(numbers % 10 == 0, b"", np.char.mod(b"%08x", numbers))


class HashBucket(ArrayTest):
    def test_the_hash_never_changes(self):
        # By xxhash.xxh3_64_intdigest, from PyPI.
        known = {
            "": 0x2D06800538D394C2,
            "a": 0xE6C632B61E964E1F,
            "68fd1e64": 0x00B0431058060B4D,
            "-17": 0x8A57F108A9CC9AED,
            "a category of more than 16 bytes": 0x227D4D6B9971C950,
        }
        source = self.source(x=np.array([key.encode() for key in known]))
        count = 2**63 - 1
        got = self.joined(source, mapped("hash_bucket", num_buckets=count), BATCH)
        self.assertEqual(got["x"].tolist(), [each % count for each in known.values()])

    def test_strings_of_every_length(self):
        x = np.array([bytes(RNG.integers(1, 256, n, "uint8")) for n in range(300)])
        got = self.joined(
            self.source(x=x), mapped("hash_bucket", num_buckets=1000003), BATCH
        )
        self.assert_same(got["x"], buckets(x, 1000003))

    def test_integers_are_hashed_as_their_text(self):
        for dtype in ("int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"):
            limits = np.iinfo(dtype)
            x = np.array([limits.min, limits.max, 0, 1, 99], dtype)
            got = self.joined(
                self.source(x=x, text=x.astype("S")),
                mapped("hash_bucket", field="*", num_buckets=10**12),
                BATCH,
            )
            self.assert_same(got["x"], buckets(x, 10**12))
            self.assert_same(got["text"], got["x"])

    def test_each_column_has_its_count_before_and_after_a_batch(self):
        x, counts = words(500, 4), [2, 7, 1000, 2**40]
        source = self.source(x=x)
        function = mapped("hash_bucket", num_buckets=counts, mask_value="")
        for stages in ([function, BATCH], [BATCH, function]):
            got = self.joined(source, *stages, flags=["--replicas", "3"])["x"]
            self.assert_same(got, buckets(x, counts, b""))
            self.assert_same(got == 0, x == b"")

    def test_lists_before_and_after_a_ragged_batch(self):
        rows = [RNG.integers(-1, 5, n % 5) for n in range(40)]
        function = mapped("hash_bucket", num_buckets=50, mask_value=-1)
        ragged = {"ragged_batch": 64}
        for stages in ([function, ragged], [ragged, function]):
            got = self.joined(*self.lists(rows, "int32"), *stages)
            self.assert_same(got["line"], buckets(np.concatenate(rows), 50, -1))
            self.assert_same(got["line.offsets"], np.cumsum([0, *map(len, rows)]))

    def test_mistakes(self):
        source = self.source(x=np.zeros((2, 3), "int32"), y=np.zeros(2))
        for arguments, message in [
            ({"field": "y", "num_buckets": 5}, "neither strings nor integers"),
            ({"field": "x", "num_buckets": 0}, "at least 1, got 0"),
            ({"field": "x", "num_buckets": []}, "but has 0"),
            ({"field": "x", "num_buckets": [2, 2]}, "but has 2"),
            ({"field": "x", "num_buckets": 1, "mask_value": 0}, "at least 2"),
            ({"field": "x", "num_buckets": 5, "mask_value": ""}, "decimal text"),
            ({"field": "x", "num_buckets": 5, "mask_value": 2**31}, "decimal text"),
            ({"num_buckets": 5}, "name one"),
        ]:
            self.assert_mistake([source, mapped("hash_bucket", **arguments)], message)


class Stack(ArrayTest):
    def test_columns_that_are_not_neighbours(self):
        numbers = {f"i{k}": RNG.integers(-5, 999, 3000, "int32") for k in range(13)}
        texts = {f"c{k}": words(3000) for k in range(26)}
        label = RNG.integers(0, 2, 3000)
        columns = {**numbers, **texts, "label": label}
        source = self.source(**{k: columns[k] for k in RNG.permutation(list(columns))})
        counts = list(range(100, 126))
        functions = [
            mapped("stack", fields=list(numbers), into="dense", dtype="float32"),
            mapped("clip", field="dense", min=0),
            mapped("log1p", field="dense"),
            mapped("stack", fields=list(texts), into="sparse"),
            mapped("hash_bucket", field="sparse", num_buckets=counts, mask_value=""),
        ]
        batch = {"ragged_batch": 1024}
        dense = np.log1p(np.stack(list(numbers.values()), -1).clip(0))
        sparse = buckets(np.stack(list(texts.values()), -1), counts, b"")
        for stages in ([*functions, batch], [batch, *functions]):
            got = self.joined(source, *stages, flags=["--replicas", "3"])
            self.assertEqual(set(got), {"dense", "sparse", "label"})
            self.assertEqual(got["dense"].dtype, "float32")
            np.testing.assert_allclose(got["dense"], dense, 1e-6)
            self.assert_same(got["sparse"], sparse)
            self.assert_same(got["label"], label)

    def test_every_axis_and_size_of_value(self):
        for dtype in ("bool", "int16", "float32", "uint64", "complex128"):
            a, b = (RNG.integers(0, 3, (50, 2, 3)).astype(dtype) for _ in range(2))
            source = self.source(a=a, b=b)
            for axis in (0, 1, -1):
                function = mapped("stack", fields=["b", "a"], into="a", axis=axis)
                expected = np.stack([b, a], axis + (axis >= 0))
                self.assert_same(self.joined(source, function, BATCH)["a"], expected)

    def test_a_dtype_casts_each_field(self):
        a, b = RNG.normal(size=(99, 3)), RNG.integers(0, 255, (99, 3), "uint8")
        for axis in (0, 1):
            function = mapped(
                "stack", fields=["a", "b"], into="c", dtype="float16", axis=axis
            )
            got = self.joined(self.source(a=a, b=b), function, BATCH)["c"]
            self.assert_same(got, np.stack([a, b], axis + 1).astype("float16"))

    def test_lists_must_agree_in_each_row(self):
        rows = [range(n) for n in (3, 0, 2)]
        start = [*self.lists(rows, "int64"), mapped("copy", into="b")]
        stack = mapped("stack", fields=["line", "b"], into="c")
        for stages in ([stack, {"ragged_batch": 3}], [{"ragged_batch": 3}, stack]):
            got = self.joined(*start, *stages)["c"]
            self.assertEqual(got.tolist(), [[i, i] for row in rows for i in row])
        shorter = mapped("slice", field="b", stop=2)
        self.assert_refused(text_of(*start, shorter, stack), "differ in their shape")

    def test_a_select_before_or_after_keeps_the_fields_apart(self):
        a, b, c = np.arange(30).reshape(3, 10)
        start = [
            self.source(a=a, b=b, c=c),
            {"cache": {}},
            mapped("stack", fields=["c", "a"], into="d"),
        ]
        for name, expected in (("b", b), ("d", np.stack([c, a], -1))):
            got = self.joined(*start, {"select": [name]}, BATCH)
            self.assert_same(got[name], expected)

    def test_mistakes(self):
        source = self.source(
            a=np.zeros(2), b=np.zeros(2, "int8"), c=np.zeros((2, 1)), d=words(2)
        )
        for arguments, message in [
            ({"fields": ["a", "b"]}, "give the `dtype`"),
            ({"fields": ["a", "c"]}, "differ in their shape"),
            ({"fields": ["a", "d"], "dtype": "float32"}, "cannot cast field d"),
            ({"fields": ["a", "a"]}, "'a' is named twice"),
            ({"fields": ["a", "e"]}, "unknown field 'e'"),
            ({"fields": []}, "is empty"),
            ({"fields": ["a"], "axis": 1}, "axis must be from -1 to 0"),
            ({"fields": ["a"], "field": "a"}, "takes no `field`"),
            ({"fields": ["a"], "into": "b"}, "two fields are named 'b'"),
        ]:
            function = mapped("stack", **{"into": "z", **arguments})
            self.assert_mistake([source, function], message)


class Clip(ArrayTest):
    def test_floats_keep_nan(self):
        special = [np.nan, np.inf, -np.inf, -0.0]
        for dtype in ("float16", "float32", "float64"):
            x = np.append(RNG.normal(size=200), special).astype(dtype)
            source = self.source(x=x)
            for bounds in ({"min": -0.3}, {"max": 0.1}, {"min": -1, "max": 1}):
                got = self.joined(source, mapped("clip", **bounds), BATCH)["x"]
                self.assert_same(got, np.clip(x, **bounds))

    def test_integers_are_exact_and_bounds_may_pass_their_range(self):
        for x, low, high, expected in [
            (np.array([0, 7, 255], "uint8"), -5, 1000, [0, 7, 255]),
            (np.array([-128, 7, 127], "int8"), -3.0, 9, [-3, 7, 9]),
            (np.array([2**62, 2**62 + 2]), 2**62 + 1, None, [2**62 + 1, 2**62 + 2]),
            (np.array([1, 2**64 - 1], "uint64"), None, 2**64 - 2, [1, 2**64 - 2]),
        ]:
            function = mapped("clip", min=low, max=high)
            got = self.joined(self.source(x=x), function, BATCH)["x"]
            self.assert_same(got, np.array(expected, x.dtype))

    def test_it_fuses_with_other_functions_of_values(self):
        x = RNG.integers(0, 256, (100, 3), "uint8")
        stages = [
            self.source(x=x),
            mapped("cast", dtype="bfloat16"),
            mapped("clip", min=10, max=200),
            BATCH,
        ]
        self.assert_same(self.joined(*stages)["x"], x.clip(10, 200).astype("float32"))
        plan = self.output("explain", text_of(*stages))
        self.assertIn("cast to bfloat16, clip from 10 to 200", plan)

    def test_mistakes(self):
        for dtype, bounds, message in [
            ("float32", {}, "needs `min`, `max` or both"),
            ("float32", {"min": 2, "max": 1}, "not be greater"),
            ("int32", {"min": 0.5}, "whole bounds"),
            ("uint8", {"max": -1}, "no value within"),
            ("complex64", {"min": 0}, "real numbers"),
            ("bool", {"min": 0}, "real numbers"),
            ("S1", {"min": 0}, "real numbers"),
        ]:
            source = self.source(x=np.ones(2, dtype))
            self.assert_mistake([source, mapped("clip", **bounds)], message)


class Copy(ArrayTest):
    def test_one_window_gives_input_and_target(self):
        states = RNG.normal(size=(60, 100))
        array = self.source(x=states)["from_tensor_slices"]["x"]
        got = self.joined(
            {"from_tensor_slices": {"input": {"windows": array, "length": 4}}},
            mapped("copy", into="target"),
            mapped("slice", field="input", stop=3),
            mapped("slice", field="target", start=3),
            BATCH,
        )
        self.assert_same(got["input"], np.stack([states[i : i + 3] for i in range(57)]))
        self.assert_same(got["target"], states[3:, None])

    def test_a_change_to_a_copy_of_a_list_leaves_the_original(self):
        rows = [range(n % 4) for n in range(9)]
        ragged = {"ragged_batch": 16}
        functions = [mapped("copy", into="b"), mapped("add", field="b", value=1)]
        for stages in ([*functions, ragged], [ragged, *functions]):
            got = self.joined(*self.lists(rows, "int16"), *stages)
            self.assertEqual(got["line"].tolist(), [i for row in rows for i in row])
            self.assert_same(got["b"], got["line"] + 1)

    def test_rows_that_fill_up_a_step_have_the_same_padding(self):
        text = text_of(
            *self.lists([[1, 2]], "int16"),
            {"padded_batch": {"batch_size": 2, "padding_value": -1}},
            mapped("copy", into="b"),
            strategy={"replicas": 1, "remainder": "pad"},
        )
        self.assertEqual(self.values(text, "b"), [1, 2, -1, -1])

    def test_mistakes(self):
        source = self.source(a=np.zeros(2), b=np.zeros(2))
        self.assert_mistake([source, mapped("copy", into="c")], "name one of")
        self.assert_mistake([source, mapped("copy", field="a", into="b")], "named 'b'")


class LengthBetween(ArrayTest):
    def test_lists_by_their_first_dimension(self):
        start = self.lists([range(n) for n in range(8)], "int32")
        for bounds, lengths in [
            ({"min": 2, "max": 4}, [2, 3, 4]),
            ({"min": 6}, [6, 7]),
            ({"max": 0}, [0]),
        ]:
            kept = self.elements(*start, {"filter": {"fn": "length_between", **bounds}})
            self.assertEqual([len(each["line"]) for each in kept], lengths)

    def test_strings_by_their_bytes(self):
        texts = np.array([each.encode() for each in ("", "ab", "éé", "abc", "abcde")])
        test = {"fn": "length_between", "field": "text", "min": 1, "max": 3}
        got = self.joined(
            self.source(id=np.arange(5), text=texts), {"filter": test}, BATCH
        )
        self.assertEqual(got["id"].tolist(), [1, 3])

    def test_mistakes(self):
        source = self.source(a=np.zeros(2), b=np.zeros((2, 2)))
        for arguments, message in [
            ({"field": "a", "min": 1}, "has no length"),
            ({"field": "b"}, "needs `min`, `max` or both"),
            ({"field": "b", "min": -1}, "negative"),
            ({"field": "b", "min": 2, "max": 1}, "not be greater"),
        ]:
            test = {"filter": {"fn": "length_between", **arguments}}
            self.assert_mistake([source, test], message)


if __name__ == "__main__":
    unittest.main()
