"""Pipelines over NumPy's arrays, whose results come back as arrays."""

import json

import numpy as np

from programs import CommandTest


def text_of(*stages, **sections):
    return json.dumps({"pipeline": stages, **sections})


def mapped(fn, **arguments):
    return {"map": {"fn": fn, **arguments}}


def to_array(tensor):
    dtype, data = tensor["dtype"], tensor["data"]
    if dtype == "string":
        return np.array(data, object).reshape(tensor["shape"])
    if dtype.startswith("complex"):
        data = np.array(data, float).view(complex)
    dtype = "float32" if dtype == "bfloat16" else dtype
    return np.array(data, dtype).reshape(tensor["shape"])


class ArrayTest(CommandTest):
    def source(self, **arrays):
        fields = {}
        for name, array in arrays.items():
            path = self.folder / f"array{len(list(self.folder.iterdir()))}.npy"
            np.save(path, array)
            fields[name] = {"npy": path.name}
        return {"from_tensor_slices": fields}

    def lists(self, rows, dtype):
        """The stages of a field `line`, whose rows differ in their lengths."""
        files = [
            str(self.put(f"rows/{i:04}", np.asarray(row, dtype).tobytes()))
            for i, row in enumerate(rows)
        ]
        return [
            {"list_files": files},
            mapped("read_file"),
            mapped("decode_raw", dtype=dtype),
            {"rename": {"path": "line"}},
        ]

    def elements(self, *stages, flags=()):
        """Each replica's share of each step."""
        return [
            {name: to_array(tensor) for name, tensor in replica.items()}
            for step in self.dump(text_of(*stages), *flags)
            for replica in step["replicas"]
        ]

    def joined(self, *stages, flags=()):
        """The batches of each field, joined."""
        shares = self.elements(*stages, flags=flags)
        return {name: np.concatenate([s[name] for s in shares]) for name in shares[0]}

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected, strict=True)

    def assert_mistake(self, stages, *words):
        self.assertEqual(self.assert_refused(text_of(*stages), *words).returncode, 2)
