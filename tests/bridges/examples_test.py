"""The examples in C and for libtorch learn."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MIRRORFEED_BIN", ROOT / "build/bin"))


def run(program, *arguments):
    command = [BIN / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


class Examples(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def losses(self, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        return [float(line.split()[-1]) for line in result.stdout.splitlines()]

    def train_tokens(self, steps, checkpoint, *overrides):
        pipeline = ROOT / "examples/tokens.yaml"
        text = f"pipeline.token_windows.files={ROOT / 'README.md'}"
        path = self.folder / checkpoint
        return run("token_trainer", pipeline, str(steps), path, text, *overrides)

    def test_the_c_trainer_learns_and_resumes_exactly(self):
        whole = self.losses(self.train_tokens(100, "whole"))
        self.assertLess(whole[-1], 0.6 * whole[0])
        self.losses(self.train_tokens(37, "halves"))
        self.assertEqual(self.losses(self.train_tokens(63, "halves"))[-1], whole[-1])

    def test_the_c_trainer_shows_errors(self):
        result = self.train_tokens(1, "none", "pipeline.batch=0")
        self.assertEqual(result.returncode, 1)
        self.assertIn("batch", result.stderr)

    def test_the_torch_trainer_learns(self):
        if not (BIN / "torch_trainer").exists():
            self.skipTest("MIRRORFEED_TORCH is off")
        pipeline = ROOT / "examples/classifier/train.yaml"
        first, second, third = self.losses(run("torch_trainer", pipeline))
        self.assertTrue(0.7 > first > second > third, (first, second, third))


if __name__ == "__main__":
    unittest.main(verbosity=2)
