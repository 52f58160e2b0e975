"""block_shuffle from MinIO, behind a proxy that delays each reply."""

import contextlib
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from storage import data
from turns import (
    Command,
    Contestant,
    Json,
    Setup,
    contest,
    fastest,
    run_json,
)

BENCH = Path(__file__).resolve().parents[1]
sys.path.append(str(BENCH.parent / "tests/remote"))
harness = importlib.import_module("harness")

OBJECTS = 32
ROWS = 2**21
DELAY = 0.03
PEERS = ("LitData", "Mosaic", "WebDataset")


@dataclass(frozen=True)
class Bucket:
    setup: Setup
    server: Any
    proxy: Any
    pipeline: Path
    rows: int

    def run(self, command: Command) -> Json:
        """With empty caches."""
        with tempfile.TemporaryDirectory(dir=self.setup.folder) as cache:
            variables = self.server.environment(self.proxy.url)
            return run_json(command, XDG_CACHE_HOME=cache, **variables)

    def run_ours(self, *arguments: str) -> Json:
        program = self.setup.programs / "pipeline_bench"
        return self.run([program, self.pipeline, *arguments])


@contextlib.contextmanager
def serve(setup: Setup) -> Iterator[Bucket]:
    rows = ROWS // setup.shrink
    each = rows // OBJECTS
    for number in range(OBJECTS):
        data.write_npy(setup.folder / f"objects/x-{number:02}.npy", number * each, each)
    with (
        harness.S3Server(folder=setup.folder) as server,
        importlib.import_module("proxy").Proxy(server.port, delay=DELAY) as proxy,
    ):
        # Public, so that the download and WebDataset need no signatures.
        server.make_bucket("data", public=True)
        server.put_folder("data", "npy/", setup.folder / "objects")
        pipeline = data.write_pipeline(
            setup.folder / "p.json",
            "s3://data/npy/*.npy",
            {"block_shuffle": {"seed": 1}},
        )
        yield Bucket(setup, server, proxy, pipeline, rows)


def download(bucket: Bucket, mode: str, threads: int, part_mib: int) -> Contestant:
    files = sorted((bucket.setup.folder / "objects").iterdir())
    command = [sys.executable, str(BENCH / "peers/download.py"), mode]
    command += [str(bucket.proxy.port), str(threads), str(part_mib << 20)]
    command += [f"/data/npy/{file.name}:{file.stat().st_size}" for file in files]
    return Contestant(
        f"download and {mode}, {threads} threads, parts of {part_mib} MiB",
        lambda: {"rows": bucket.rows, "seconds": bucket.run(command)["seconds"]},
    )


def best_download(bucket: Bucket, mode: str) -> Contestant:
    return fastest(
        [download(bucket, mode, n, mib) for n in (16, 32, 64) for mib in (4, 16, 64)]
    )


def peer(bucket: Bucket, python: Path, name: str) -> Contestant:
    """Uploads the rows in its format, checks it, and finds its best settings."""
    script: Command = [python, "-B", BENCH / "peers/streaming_loaders.py", name]
    folder = bucket.setup.folder / f"{name}-{bucket.rows}"
    if not folder.exists():
        subprocess.run([*script, "write", str(bucket.rows), folder], check=True)
    bucket.server.put_folder("data", f"{name}/", folder)

    def with_workers(count: int) -> Contestant:
        return Contestant(
            f"{name} {version}, {count} workers",
            lambda: bucket.run([*script, "time", str(count)]),
        )

    checked = bucket.run([*script, "check", "2"])
    data.check_rows(name, checked, bucket.rows)
    version = checked["version"]
    return fastest([with_workers(count) for count in (0, 2, 4)])


def bucket_rate(setup: Setup) -> None:
    """block_shuffle of 2 GiB in 32 objects, with 30 ms of delay and no cache yet"""
    with serve(setup) as bucket:
        data.check_rows("mirrorfeed", bucket.run_ours(data.CHECK), bucket.rows)
        groups = [([best_download(bucket, x)], 0.6, 0.9) for x in ("keep", "discard")]
        if python := setup.peer_python:
            groups.append(([peer(bucket, python, name) for name in PEERS], 1.5, 3))
        contest(setup, Contestant("mirrorfeed", bucket.run_ours), *groups)


def bucket_bytes(setup: Setup) -> None:
    """What workers with caches of their own ask of the bucket in an epoch"""
    with serve(setup) as bucket:
        print("| workers | times the data's size | requests |\n| --- | --- | --- |")
        for workers in (1, 3, 4, 8):
            bucket.proxy.reset_counts()
            parts = [
                bucket.run_ours(data.CHECK, str(workers), str(index))
                for index in range(workers)
            ]
            whole = {
                key: sum(each[key] for each in parts) % 2**64 for key in ("rows", "sum")
            }
            data.check_rows("mirrorfeed", whole, bucket.rows)
            times = bucket.proxy.bytes / (bucket.rows * data.ROW_BYTES)
            print(f"| {workers} | {times:.3f} | {len(bucket.proxy.requests)} |")
        print("\nfirst target 1.25, goal 1.1")
