"""Writes the corpora of bench/compare-language, and prints what they hold as JSON.

language_data.py FOLDER SHRINK

FOLDER/tenfold has ten times the documents of FOLDER/once. Its tokens are a hole in the
file, so it serves only to measure start-up. The sums are those of `pipeline_bench
--check`.
"""

import json
import struct
import sys
from pathlib import Path
from typing import Any

import numpy as np

DOCUMENTS = 2_000_000
LENGTH = 2048
VOCABULARY = 50257
# The rows of a batch, and those of one among many workers.
BATCH, WORKERS, WORKER_BATCH = 64, 1024, 8


def write_index(path: Path, lengths: Any) -> None:
    count = len(lengths)
    with path.open("wb") as file:
        file.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1))
        lengths.astype("<i4").tofile(file)
        (2 * (np.cumsum(lengths) - lengths)).astype("<i8").tofile(file)
        np.arange(count + 1, dtype="<i8").tofile(file)


def write(folder: Path, documents: int) -> dict[str, int]:
    random = np.random.default_rng(1)
    # Their mean is 500, and one in forty is longer than a row.
    lengths = np.ceil(random.lognormal(np.log(500) - 0.5, 1, documents)).astype(int)
    total = int(lengths.sum())
    write_index(folder / "once.idx", lengths)
    with (folder / "once.bin").open("wb") as file:
        for start in range(0, total, 2**24):
            count = min(2**24, total - start)
            random.integers(1, VOCABULARY, count, np.uint16).tofile(file)
    write_index(folder / "tenfold.idx", np.tile(lengths, 10))
    with (folder / "tenfold.bin").open("wb") as file:
        file.truncate(10 * 2 * total)

    tokens = np.memmap(folder / "once.bin", np.uint16, "r")
    whole = int(tokens.sum(dtype=np.int64))
    ends = np.cumsum(lengths)
    cut_off = sum(
        int(tokens[ends[i] - lengths[i] + LENGTH : ends[i]].sum(dtype=np.int64))
        for i in np.flatnonzero(lengths > LENGTH)
    )
    step = WORKERS * WORKER_BATCH * LENGTH
    steps = tokens[: total // step * step].reshape(-1, WORKERS, WORKER_BATCH * LENGTH)
    return {
        "documents": documents,
        "tokens": total,
        "concatenate": whole,
        "best_fit": whole - cut_off,
        "first_worker": int(steps[:, 0].sum(dtype=np.int64)),
    }


def main() -> None:
    folder = Path(sys.argv[1])
    totals = folder / "totals.json"
    if not totals.exists():
        folder.mkdir(parents=True, exist_ok=True)
        totals.write_text(json.dumps(write(folder, DOCUMENTS // int(sys.argv[2]))))
    print(totals.read_text())


if __name__ == "__main__":
    main()
