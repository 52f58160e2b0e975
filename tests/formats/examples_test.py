"""The example pipelines for tables and trajectories, on the examples' own data."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq

from functions_test import buckets
from numpy_pipelines import to_array
from programs import ROOT, mirrorfeed


class Examples(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.data = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.check_call(
            [sys.executable, ROOT / "examples/sample_data.py", cls.data]
        )

    def call(self, command, name, *flags):
        file, variables = (
            ROOT / f"examples/{name}.yaml",
            os.environ | {"DATA": self.data},
        )
        result = mirrorfeed(command, file, "--replicas", "1", *flags, env=variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        return (
            [json.loads(line) for line in result.stdout.splitlines()]
            if command == "dump"
            else json.loads(result.stdout)
        )

    def test_criteo(self):
        rows = pq.read_table(sorted(self.data.glob("*.parquet")))
        counts = np.stack([rows[f"i{n}"].fill_null(0) for n in range(1, 14)], 1)
        dense = np.log1p(counts.clip(0))
        for name in ("criteo-tsv", "criteo-parquet"):
            report = self.call("run", name, "--json")
            self.assertEqual((report["steps"], report["rows"]), (3, 140_000))
            # One worker's rows, since a whole batch is long to print.
            (step,) = self.call(
                "dump", name, "--steps", "1", "--workers", "512", "--worker-index", "7"
            )
            share = step["replicas"][0]
            tags, offsets = (
                share["tags"]["data"],
                share["tags.offsets"]["data"],
            )
            self.assertEqual(share["sparse"]["shape"], [128, 26])
            for n, own in enumerate(to_array(share["dense"])[:20]):
                (number,) = np.flatnonzero(np.isclose(dense, own).all(1))
                (row,) = rows.slice(number, 1).to_pylist()
                texts = [row[f"c{c}"] or "" for c in range(1, 27)]
                self.assertEqual(
                    to_array(share["sparse"])[n].tolist(),
                    buckets(texts, 10**6, "").tolist(),
                )
                self.assertEqual(
                    tags[offsets[n] : offsets[n + 1]],
                    buckets(row["tags"], 10**4).tolist(),
                )
                self.assertEqual(share["label"]["data"][n], row["label"])

    def test_trajectories(self):
        state = np.concatenate(
            [h5py.File(f)["state"] for f in sorted(self.data.glob("*.h5"))]
        )
        state = (state - [10, -5, 0]) / [2, 1, 0.5]
        starts, noise = {}, []
        for take in ("train", "validation"):
            for step in self.call(
                "dump", "trajectories", "--set", f"pipeline.split.take={take}"
            ):
                share = {k: to_array(v) for k, v in step["replicas"][0].items()}
                for given, target in zip(share["input"], share["target"], strict=True):
                    distance = abs(state[:, :, :2] - target[0, :2]).sum((2, 3))
                    run, time = np.unravel_index(distance.argmin(), distance.shape)
                    np.testing.assert_allclose(
                        target, state[run, time : time + 2], atol=1e-5
                    )
                    noise.append(given - state[run, time - 8 : time])
                    starts.setdefault((take, run), []).append(time - 8)
        self.assertEqual(sorted(run for _, run in starts), list(range(20)))
        self.assertEqual(sum(take == "validation" for take, _ in starts), 2)
        self.assertTrue(
            all(sorted(each) == list(range(55)) for each in starts.values())
        )
        self.assertAlmostEqual(np.std(noise), 0.01, delta=2e-4)


if __name__ == "__main__":
    unittest.main()
