"""The examples learn, and learn the same on any number of replicas."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from programs import (
    BIN,
    ROOT,
    SANITIZERS,
    TIMEOUT,
    CommandTest,
    MpiJob,
    has_gpu,
    has_mpi,
)

DEBIANS_FOLDER = "/usr/share/datasets/fashion-mnist"
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", DEBIANS_FOLDER)).resolve()


def numbers_after(word, text):
    return [float(number) for number in re.findall(word + r" ([\d.e-]+)", text)]


class Training(CommandTest):
    def run_example(self, workers, *command):
        if workers == 1:
            return subprocess.check_output(command, text=True, timeout=TIMEOUT)
        job = MpiJob(self.folder, workers, command).wait()
        self.assertEqual((job.status, job.log, "".join(job.errors)), (0, "", ""))
        return job.outputs[0]

    def classify(self, workers, replicas, devices):
        files = []
        for name in ("train.yaml", "test.yaml"):
            text = (ROOT / "examples/classifier" / name).read_text("utf-8")
            text = text.replace(DEBIANS_FOLDER, str(FASHION_MNIST)).replace(
                "replicas: auto", f"replicas: {replicas}\n  devices: {devices}"
            )
            files.append(self.folder / name)
            files[-1].write_text(text, "utf-8")
        output = self.run_example(workers, BIN / "classifier", *files)
        self.assertIn(f"identical on all {workers * replicas} replicas", output)
        self.assertGreaterEqual(numbers_after("accuracy", output)[-1], 85)
        return numbers_after("loss", output), numbers_after("accuracy", output)[-1]

    def test_the_classifier(self):
        if not FASHION_MNIST.exists():
            self.skipTest(f"there is no {FASHION_MNIST}")
        # Under a sanitizer, the example's matrix loops take minutes for each run.
        counts = [4] if SANITIZERS else [2, 4, 8]
        teams = [(1, replicas, "host") for replicas in counts]
        teams += [(2, 2, "host")] if has_mpi() else []
        teams += [(1, replicas, "cuda") for replicas in (1, 8)] if has_gpu() else []
        curve, accuracy = self.classify(1, 1, "host")
        print(f"one replica: {accuracy}%")
        self.assertEqual(len(curve), 19)
        for team in teams:
            with self.subTest(team):
                losses, accuracy = self.classify(*team)
                gaps = [abs(a - b) for a, b in zip(losses, curve, strict=True)]
                print(f"{team}: {accuracy}%, gaps {gaps[0]:.5f} to {max(gaps):.5f}")
                # Sums in another order round otherwise, and training spreads that.
                self.assertLess(gaps[0], 1e-3)
                self.assertLess(max(gaps), 0.015)

    def test_the_trajectories(self):
        teams = [(1, 1), (1, 7)] + ([(3, 2)] if has_mpi() and not has_gpu() else [])
        for workers, replicas in teams:
            output = self.run_example(workers, BIN / "trajectories", str(replicas))
            self.assertLess(numbers_after("off by", output)[0], 1e-9)


if __name__ == "__main__":
    unittest.main()
