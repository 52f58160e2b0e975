"""Running the built programs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MIRRORFEED_BIN", ROOT / "build/bin")).resolve()
DATA = ROOT / "tests/conformance/data"
FIXTURES = ROOT / "tests/fixtures"
SANITIZERS = os.environ.get("MIRRORFEED_SANITIZE", "")
# This only catches a hang.
TIMEOUT = 3000 if SANITIZERS else 300


def mirrorfeed(*arguments, **options):
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    return subprocess.run(
        [BIN / "mirrorfeed", *arguments],
        encoding="utf-8",
        errors="replace",
        timeout=TIMEOUT,
        **options,
    )


def pipeline(*stages):
    """A file's text, from that of its stages."""
    return "pipeline:\n" + "".join(f"  - {stage}\n" for stage in stages)


def with_growing_margin(seconds, attempt):
    """For tests whose subject is time, as WithGrowingMargin is in C++.

    `attempt(seconds)` must pass unless the machine delays it by about so long. After a
    failure it runs again with more, and only a failure with a minute counts.
    """
    while seconds < 60:
        try:
            return attempt(seconds)
        except AssertionError as failure:
            print(f"Trying again after {seconds} s: {failure}", file=sys.stderr)
        seconds = min(8 * seconds, 60)
    return attempt(seconds)


def has_gpu():
    return len(json.loads(mirrorfeed("devices", "--json").stdout)["devices"]) > 1


def has_mpi():
    features = json.loads(mirrorfeed("devices", "--json").stdout)["features"]
    return features["mpi"] and shutil.which("mpirun") is not None


class MpiJob:
    """A program under mpirun. Each worker has its own files of output.

    mpirun kills all workers a second or two after one has failed. With `end_together`
    it learns of no failure until all have ended by themselves.
    """

    def __init__(self, folder, workers, command, options=(), end_together=False):
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.workers = workers
        # A word may hold {rank}.
        words = " ".join(f'"{word}"' for word in command)
        script = "r=$OMPI_COMM_WORLD_RANK; echo $$ >pid$r; exec " + words
        script = script.replace("{rank}", "$r") + " >out$r 2>err$r"
        if end_together:
            script = f"""sh -c {shlex.quote(script)}; status=$?
                touch ended$OMPI_COMM_WORLD_RANK
                until [ $(ls ended* | wc -l) = {workers} ]; do sleep 0.05; done
                exit $status"""
        anywhere = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        self.process = subprocess.Popen(
            ["mpirun", *anywhere, *options, "-n", str(workers), "sh", "-c", script],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def read(self, name, rank):
        path = self.folder / f"{name}{rank}"
        return path.read_text("utf-8") if path.exists() else ""

    def wait(self):
        try:
            self.log = self.process.communicate(timeout=TIMEOUT)[0]
        finally:
            self.process.terminate()
        self.status = self.process.returncode
        self.outputs = [self.read("out", rank) for rank in range(self.workers)]
        self.errors = [self.read("err", rank) for rank in range(self.workers)]
        return self


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "data").symlink_to(DATA)
        (self.folder / "fixtures").symlink_to(FIXTURES)

    def write(self, text):
        path = self.folder / "p.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def output(self, command, text, *flags, **options):
        """What a healthy call prints."""
        result = mirrorfeed(command, self.write(text), *flags, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def dump(self, text, *flags, **options):
        lines = self.output("dump", text, *flags, **options).splitlines()
        return [json.loads(line) for line in lines]

    def put(self, name, content):
        """Writes a data file, in place if it is there."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def values(self, text, field, *flags, **options):
        """All of a field's values in a run."""
        steps = self.dump(text, *flags, **options)
        return [x for s in steps for r in s["replicas"] for x in r[field]["data"]]

    def assert_refused(self, text, *words, flags=()):
        result = mirrorfeed("dump", self.write(text), *flags)
        self.assertIn(result.returncode, (1, 2), text)
        for word in words:
            self.assertIn(word, result.stderr)
        return result

    def assert_fails(self, result, status, *words):
        self.assertEqual(result.returncode, status, result.stderr)
        for word in words:
            self.assertIn(word, result.stderr)
