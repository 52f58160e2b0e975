"""The file system interface, as remote_probe offers it, and a base for its tests."""

import codecs
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT, enter_namespace, require_namespace, skip
from proxy import Proxy

BIN = Path(os.environ.get("MIRRORFEED_BIN", ROOT / "build/bin")).resolve()
SANITIZERS = os.environ.get("MIRRORFEED_SANITIZE", "")
MODULE = BIN.parent / "mirrorfeed-modules/remote.so"
CONTENT = random.Random(1).randbytes(1_000_003)


class Failure(Exception):
    def __init__(self, code, is_storage_failure, message):
        super().__init__(f"{code}: {message}")
        self.code, self.is_storage_failure = code, is_storage_failure


class Probe:
    """One process. It keeps the file that it has opened last."""

    def __init__(self, environment, program=BIN / "remote_probe", **options):
        require_namespace()
        self.process = subprocess.Popen(
            [program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {k: str(v) for k, v in environment.items()},
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, *words):
        fields = [codecs.escape_encode(str(word).encode())[0] for word in words]
        self.process.stdin.write(b"\t".join(fields) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, f"the probe has ended with status {self.process.wait()}"
        code, *fields = (codecs.escape_decode(f)[0] for f in line[:-1].split(b"\t"))
        if code != b"OK":
            raise Failure(code.decode(), bool(fields[0]), fields[1].decode())
        return fields

    def call(self, *words):
        self.send(*words)
        return [field.decode() for field in self.receive()]

    def open(self, path, stamp=""):
        """Returns the stamp, as "SIZE VERSION"."""
        return self.call("open", path, *stamp.split())[0]

    def read(self, offset, size):
        self.send("read", offset, size)
        return self.receive()[0]

    def content(self, path):
        return self.read(0, int(self.open(path).split()[0]))

    def checksum(self, threads, piece):
        return int(self.call("read_all", threads, piece)[0])

    def find(self, pattern, *folder):
        """Each path with its stamp, which may be empty."""
        fields = self.call("find", pattern, *folder)
        return list(zip(fields[::2], fields[1::2], strict=True))

    def paths(self, pattern, *folder):
        return [path for path, _ in self.find(pattern, *folder)]

    def list(self, folder):
        """Each name with its type and its stamp."""
        fields = self.call("list", folder)
        return sorted(zip(fields[::3], fields[1::3], fields[2::3], strict=True))


class RemoteTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start_probe(self, **environment):
        return self.enterContext(Probe(environment))

    def start_proxy(self, upstream=None, **options):
        return self.enterContext(Proxy(upstream, **options))

    def assert_fails(self, code, words, call, *arguments, storage=True):
        """Returns the message."""
        with self.assertRaises(Failure) as caught:
            call(*arguments)
        failure = caught.exception
        self.assertEqual(failure.code, code, failure)
        self.assertEqual(failure.is_storage_failure, storage, failure)
        self.assertRegex(str(failure), words)
        return str(failure)


def in_turn(*faults):
    """A rule that gives these to the next requests, and then none."""
    left = iter(faults)
    return lambda _: next(left, None)


def main(needs_s3=False):
    enter_namespace()
    if not MODULE.is_file():
        skip("the module for URLs is not built")
    if needs_s3:
        with Probe({"AWS_ENDPOINT_URL": "none"}) as probe:
            try:
                probe.open("s3://bucket/key")
            except Failure as failure:
                if "scripts/get-aws" in str(failure):
                    skip("the module was built without AWS's libraries")
    unittest.main()
