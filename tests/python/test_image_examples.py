"""The example pipelines for images give the same rows however they are run."""

import subprocess
import sys
import zlib

import numpy as np
import pytest

import mirrorfeed as mf
from helpers import ROOT

BATCH = 12


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    subprocess.check_call(
        [sys.executable, ROOT / "examples/sample_images.py", folder, "36"]
    )
    return folder


def start(name, settings=None, **strategy):
    stage = "ragged_batch" if name == "detection" else "batch"
    overrides = [f"pipeline.{stage}.batch_size={BATCH}"]
    dataset = mf.load(ROOT / f"examples/{name}.yaml", overrides=overrides).data
    return mf.MirroredStrategy(devices="host", **strategy).distribute(
        dataset, **settings or {}
    )


def rows_of(replica, name):
    values = np.from_dlpack(replica[name])
    if f"{name}.offsets" not in replica:
        return values
    return np.split(values, np.from_dlpack(replica[f"{name}.offsets"])[1:-1])


def checksums(step):
    """One for each row."""
    sums = []
    for replica in step.replicas:
        fields = [rows_of(replica, name) for name in replica if "." not in name]
        for row in zip(*fields, strict=True):
            sums.append(zlib.crc32(b"".join(values.tobytes() for values in row)))
    return sums


def epochs(feed):
    return [checksums(step) for _ in range(2) for step in feed]


@pytest.mark.parametrize(
    "name", ["deit", "cifar", "segmentation", "detection", "two-views"]
)
def test_threads_replicas_workers_rewrites_and_restores_change_nothing(
    name, data, monkeypatch
):
    monkeypatch.setenv("DATA", str(data))
    want = epochs(start(name, replicas=1, threads=1))
    assert len({row for step in want for row in step}) >= 70

    assert epochs(start(name, replicas=5, threads=4)) == want
    assert epochs(start(name, {"optimize": False}, replicas=2)) == want
    workers = [
        epochs(
            start(name, {"auto_shard": "DATA"}, replicas=1, workers=3, worker_index=n)
        )
        for n in range(3)
    ]
    assert [a + b + c for a, b, c in zip(*workers, strict=True)] == want

    stopped, resumed = start(name, replicas=2), start(name, replicas=3, threads=3)
    stopped.next()
    resumed.load_state_dict(stopped.state_dict())
    assert epochs(resumed) == want[1:]
