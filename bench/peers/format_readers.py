"""The peers of bench/compare-formats. It times one epoch, and prints JSON.

format_readers.py READER SETTING FOLDER

Each reader yields the rows of its batches. PyArrow's neither shuffle nor deliver them.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from format_data import WINDOW

BATCH = 65536
# An epoch is cut short so long after its first batch, from which it is then timed.
MAX_SECONDS = 5

Reader = Callable[[str, list[str]], Iterator[int]]


def two_at_a_time(
    read: Callable[[str], Iterable[int]], files: list[str]
) -> Iterator[int]:
    with ThreadPoolExecutor(2) as threads:
        yield from threads.map(lambda file: sum(read(file)), files)


def iter_batches(setting: str, files: list[str]) -> Iterator[int]:
    def read(file: str) -> Iterator[int]:
        opened = sys.modules["pyarrow.parquet"].ParquetFile(file)
        return map(len, opened.iter_batches(BATCH, use_threads=setting == "threads"))

    if setting == "two-files":
        return two_at_a_time(read, files)
    return (rows for file in files for rows in read(file))


def streaming_datasets(setting: str, files: list[str]) -> Iterator[int]:
    data = sys.modules["datasets"].IterableDataset.from_parquet(files)
    for batch in data.with_format(setting).shuffle(1, buffer_size=BATCH).iter(BATCH):
        yield len(batch["dense0"])


def read_json(setting: str, files: list[str]) -> Iterator[int]:
    """The setting is the MiB of a block, or another way to read."""
    module = sys.modules["pyarrow.json"]

    def read(file: str) -> Iterable[int]:
        if setting.isdigit():
            options = module.ReadOptions(block_size=int(setting) << 20)
            return [len(module.read_json(file, options))]
        options = module.ReadOptions(use_threads=setting == "stream")
        return map(len, module.open_json(file, options))

    if setting == "two-files":
        return two_at_a_time(read, files)
    return (rows for file in files for rows in read(file))


class Windows:
    """Each process opens the files itself, with a chunk cache of so many MiB in all."""

    def __init__(self, files: list[str], cache: int) -> None:
        self.files, self.cache = files, (cache << 20) // len(files)
        with sys.modules["h5py"].File(files[0]) as file:
            runs, steps, _ = file["state"].shape
        self.shape = len(files), runs, steps - WINDOW + 1
        self.opened: list[Any] = []

    def __len__(self) -> int:
        return int(np.prod(self.shape))

    def __getitem__(self, index: int) -> Any:
        if not self.opened:
            cache = {"rdcc_nbytes": max(self.cache, 2**20), "rdcc_nslots": 100_003}
            opener = sys.modules["h5py"].File
            self.opened = [opener(file, **cache)["state"] for file in self.files]
        file, run, start = np.unravel_index(index, self.shape)
        return self.opened[file][run, start : start + WINDOW]


def h5py_loader(setting: str, files: list[str]) -> Iterator[int]:
    """The setting is the workers, and the cache of each."""
    workers, cache = map(int, setting.split(","))
    loader = sys.modules["torch.utils.data"].DataLoader(
        Windows(files, cache), 256, shuffle=True, num_workers=workers
    )
    return map(len, loader)


# With the modules that are imported before the clock starts.
READERS: dict[str, tuple[Reader, list[str]]] = {
    "iter_batches": (iter_batches, ["pyarrow.parquet"]),
    "datasets": (streaming_datasets, ["datasets"]),
    "read_json": (read_json, ["pyarrow.json"]),
    "h5py": (h5py_loader, ["h5py", "torch.utils.data"]),
}


def main() -> None:
    read, modules = READERS[sys.argv[1]]
    for module in modules:
        importlib.import_module(module)
    files = sorted(map(str, Path(sys.argv[3]).iterdir()))
    counts, times = [], [time.perf_counter()]
    skipped = 0
    for count in read(sys.argv[2], files):
        counts.append(count)
        times.append(time.perf_counter())
        if times[-1] - times[1] > MAX_SECONDS:
            skipped = 1
            break
    waits = np.diff(times)
    result = {
        "rows": sum(counts[skipped:]),
        "seconds": times[-1] - times[skipped],
        "first_step": waits[0],
        "median_wait": np.median(waits),
        "p99_wait": np.percentile(waits, 99),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
