"""How well each shuffle mixes Fashion-MNIST that is sorted by label."""

import gzip
import json
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from turns import Json, Setup, spread

DATA = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/classifier"
BATCH = 128
# Its default blocks are smaller for so little data. A buffer of 15,000 rows holds as
# many as the windows of all lanes.
SHUFFLES: dict[str, tuple[str, Json]] = {
    "`global_shuffle`": ("global_shuffle", {}),
    "`block_shuffle`": ("block_shuffle", {}),
    "`block_shuffle`, 8 lanes": ("block_shuffle", {"lanes": 8}),
    "`shuffle`, 15,000 rows": ("shuffle", {"buffer_size": 15_000}),
}


def read_idx(name: str, header: int) -> Any:
    return np.frombuffer(gzip.decompress((DATA / name).read_bytes())[header:], np.uint8)


def write_sorted(folder: Path) -> None:
    labels = read_idx("train-labels-idx1-ubyte.gz", 8)
    images = read_idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    order = np.argsort(labels, kind="stable")
    np.save(folder / "labels.npy", labels[order])
    np.save(folder / "images.npy", images[order])


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_pipeline(folder: Path, shuffle: Json, *more: Json) -> Path:
    fields = {"image": {"npy": "images.npy"}, "label": {"npy": "labels.npy"}}
    stages = [{"from_tensor_slices": fields}, shuffle, *more, {"batch": BATCH}]
    path = folder / "sorted.json"
    path.write_text(json.dumps({"pipeline": stages, "strategy": {"replicas": 1}}))
    return path


def label_distance(setup: Setup, shuffle: Json) -> float:
    """The mean total variation between a batch's labels and those of the data."""
    pipeline = write_pipeline(setup.folder, shuffle, {"select": ["label"]})
    distances = []
    for line in output(setup.programs / "mirrorfeed", "dump", pipeline).splitlines():
        labels = json.loads(line)["replicas"][0]["label"]["data"]
        shares = np.bincount(labels, minlength=10) / len(labels)
        distances.append(float(np.abs(shares - 0.1).sum() / 2))
    return statistics.mean(distances)


def accuracy(setup: Setup, shuffle: Json) -> float:
    normalize = {"fn": "normalize", "field": "image", "mean": 72.94, "std": 90.02}
    pipeline = write_pipeline(setup.folder, shuffle, {"map": normalize})
    text = output(setup.programs / "classifier", pipeline, EXAMPLE / "test.yaml")
    return float(re.findall(r"test: .*accuracy ([\d.]+)%", text)[0])


def mixing(setup: Setup) -> None:
    """Fashion-MNIST sorted by label, with a seed for each round"""
    write_sorted(setup.folder)
    print("| shuffle | distance of a batch's labels | test accuracy, % |")
    print("| --- | --- | --- |")
    for title, (name, arguments) in SHUFFLES.items():
        seeded = [{name: arguments | {"seed": seed}} for seed in range(setup.rounds)]
        distances = spread([label_distance(setup, each) for each in seeded], ".3f")
        accuracies = spread([accuracy(setup, each) for each in seeded], ".1f")
        print(f"| {title} | {distances} | {accuracies} |")
