"""What the peers share: their source, their rounds and their checksum."""

import abc
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

Json = dict[str, Any]
# NumPy's or the peer's.
Array = Any

# As in src/workload.h, src/data_files.h and src/referee.cc.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
RECORD_FLOATS = 64
PIXEL_MEAN = 72.9
PIXEL_DEVIATION = 90.0
WAIT_STRIDE = 7
SEED = 7


def make_source(workload: str, rows: int) -> tuple[Array, ...]:
    random = np.random.default_rng(SEED)
    if workload in ("cheap-map", "records"):
        return ()
    if workload == "small-images":
        return (
            random.integers(0, 256, (rows, 28, 28), np.uint8),
            random.integers(0, 256, rows, np.uint8),
        )
    return (random.random((rows, 10, 4)).view(np.complex128),)


def expected_fields(workload: str, rows: int) -> tuple[Array, ...]:
    if workload == "records":
        bits = np.arange(rows * RECORD_FLOATS, dtype=np.uint64) * GOLDEN_RATIO
        floats = (bits >> np.uint64(40)).astype(np.float32)
        return floats.reshape(rows, -1), np.arange(rows) % 251
    return make_source(workload, rows) or (np.arange(1, rows + 1),)


def hash_rows(values: Array, labels: Array = None) -> Array:
    words = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint64)
    weights = np.arange(1, 2 * words.shape[1], 2, dtype=np.uint64) * GOLDEN_RATIO
    sums = words @ weights
    if labels is not None:
        sums += labels.astype(np.uint64)
    # Not linear, so that values cannot move between rows unnoticed.
    sums = (sums ^ (sums >> np.uint64(30))) * GOLDEN_RATIO
    return sums ^ (sums >> np.uint64(31))


def original_pixels(images: Array) -> Array:
    """Undoes the normalising, whose last bit may differ between contestants."""
    pixels = images * PIXEL_DEVIATION + PIXEL_MEAN
    whole = pixels.round().clip(0, 255)
    if images.dtype != "float32" or not abs(pixels - whole).max() < 1e-3:
        raise ValueError("the images are not normalised to float32")
    return whole.astype("uint8")


class Peer(abc.ABC):
    settings: str

    def __init__(self, arguments: dict[str, str]) -> None:
        self.workload = arguments["workload"]
        self.rows = int(arguments["rows"])
        self.batch = int(arguments["batch"])
        self.threads = int(arguments["threads"])
        self.device = arguments["device"]
        self.folder = arguments["folder"]
        self.steps = math.ceil(self.rows / self.batch)
        self.epoch_seconds = math.inf
        source = make_source(self.workload, self.rows)
        self.source_bytes = sum(array.nbytes for array in source)
        self.load(source)

    @abc.abstractmethod
    def load(self, source: tuple[Array, ...]) -> None:
        """Gives the peer a copy of the source."""

    @abc.abstractmethod
    def first_step(self) -> float:
        """Returns the seconds to build the pipeline and get one step."""

    @abc.abstractmethod
    def run_epochs(self, count: int) -> tuple[float, list[float]]:
        """Returns the seconds taken and a sample of the waits, and is then idle."""

    @abc.abstractmethod
    def read_epoch(self) -> Iterator[tuple[Array, ...]]:
        """Yields each step's fields as NumPy arrays."""

    def warm_up(self, seconds: float) -> None:
        self.round(seconds)

    def round(self, seconds: float) -> Json:
        epochs, elapsed = 0, 0.0
        waits: list[float] = []
        while elapsed < seconds:
            count = max(1, math.ceil((seconds - elapsed) / self.epoch_seconds))
            took, sample = self.run_epochs(count)
            epochs, elapsed = epochs + count, elapsed + took
            self.epoch_seconds = elapsed / epochs
            waits += sample
        waits = sorted(waits) or [0.0]
        return {
            "rows": epochs * self.rows,
            "seconds": elapsed,
            "median_wait_seconds": waits[len(waits) // 2],
            "p99_wait_seconds": waits[len(waits) * 99 // 100],
        }

    def check(self) -> Json:
        expected = hash_rows(*expected_fields(self.workload, self.rows))
        is_normalised = self.workload == "small-images"
        hashes = []
        for values, *labels in self.read_epoch():
            hashes.append(
                hash_rows(original_pixels(values) if is_normalised else values, *labels)
            )
        delivered = np.concatenate(hashes)
        shared = min(len(delivered), self.rows)
        return {
            "rows": len(delivered),
            "rows_in_place": int((delivered[:shared] == expected[:shared]).sum()),
            "checksum": int(delivered.sum()),
            "source_checksum": int(expected.sum()),
        }
