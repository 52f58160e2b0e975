"""Pipelines over tables, whose rows come back as Python's values."""

import codecs
import json

import numpy as np
import pyarrow as pa

from numpy_pipelines import text_of, to_array
from programs import CommandTest, mirrorfeed


def value_of(tensor):
    array = to_array(tensor)
    if tensor["dtype"] == "string":
        unescape = np.frompyfunc(lambda text: codecs.escape_decode(text)[0], 1, 1)
        array = np.asarray(unescape(array), object)
    return array.tolist()


def as_bytes(value):
    if isinstance(value, dict):
        return {key: as_bytes(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_bytes(each) for each in value]
    return value.encode() if isinstance(value, str) else value


def numbered_table(first, count, columns=1):
    """Column n has n more than the id."""
    ids = np.arange(first, first + count)
    dtypes = ["int32", "float32", "int64", "float64"]
    more = {f"c{n}": (ids + n).astype(dtypes[n % 4]) for n in range(1, columns)}
    return pa.table({"id": ids} | more)


class TableTest(CommandTest):
    def rows(self, *stages, flags=()):
        """Of a pipeline with no batch."""
        return [
            {name: value_of(tensor) for name, tensor in step["replicas"][0].items()}
            for step in self.dump(text_of(*stages), *flags)
        ]

    def column(self, name, *stages, flags=()):
        return [row[name] for row in self.rows(*stages, flags=flags)]

    def ids(self, *stages, flags=(), **sections):
        return self.values(text_of(*stages, **sections), "id", *flags)

    def refused(self, stages, *words):
        return self.assert_refused(text_of(*stages), *words)

    def skipping(self, *stages):
        """The ids that ignore_errors leaves."""
        text = text_of(*stages, "ignore_errors", {"batch": 1000})
        result = mirrorfeed("dump", self.write(text))
        self.assertEqual(result.returncode, 0, result.stderr)
        steps = map(json.loads, result.stdout.splitlines())
        return [x for step in steps for x in step["replicas"][0]["id"]["data"]]

    def assert_resumes(self, *stages):
        """After any number of steps, and on other replicas."""
        text, state = text_of(*stages), self.folder / "state"
        whole = self.values(text, "id", "--epochs", "2")
        for steps in ("1", "4"):
            head = self.values(text, "id", "--steps", steps, "--save-state", state)
            flags = "--epochs", "2", "--replicas", "3", "--restore-state", state
            self.assertEqual(head + self.values(text, "id", *flags), whole)

    def starter(self, path):
        """What inspect says, once its pipeline has run to the end."""
        result = mirrorfeed("inspect", path, "--json")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        info = json.loads(result.stdout)
        report = mirrorfeed("run", self.write(info["pipeline"]), "--json")
        self.assertEqual(report.returncode, 0, report.stderr)
        self.assertEqual(json.loads(report.stdout)["rows"], info["rows"])
        return info
