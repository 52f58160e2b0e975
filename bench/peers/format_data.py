"""Writes the files of bench/compare-formats, and prints what they hold as JSON.

format_data.py ROW FOLDER SHRINK

FOLDER/once has links to two files, many times each, and FOLDER/tenfold ten times as
many. The sum is that of `pipeline_bench --check`.
"""

import functools
import importlib
import importlib.metadata
import json
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

pa = importlib.import_module("pyarrow")

WINDOW = 16

# The rows, their bytes and their sum.
Totals = tuple[int, int, int]


def sum_of(values: Any) -> int:
    return int(values.view(f"u{values.itemsize}").sum(dtype=np.uint64))


def write_parquet(group_rows: int, path: Path, random: Any, shrink: int) -> Totals:
    """As a recommender's data: 14 counts as floats, and 26 skewed categories."""
    rows = 2**20 // shrink
    columns = {
        f"dense{i}": np.log1p(np.floor(random.lognormal(1 + i / 3, 2, rows))).astype(
            "f4"
        )
        for i in range(14)
    }
    for i in range(26):
        ranks = (2 ** (2 + i * 0.8)) ** random.random(rows)
        columns[f"category{i}"] = (ranks.astype("u4") * 2654435761 >> 1).astype("i4")
    importlib.import_module("pyarrow.parquet").write_table(
        pa.table(columns), path, group_rows // shrink, compression="zstd"
    )
    return rows, rows * 40 * 4, sum(map(sum_of, columns.values()))


def write_jsonl(path: Path, random: Any, shrink: int) -> Totals:
    """Words by Zipf's law, some of them with escapes or accents."""
    letters = np.array(list("etaoinshrdlucmfwypvbgk" * 8 + 'é"\n'))
    words = np.array(
        ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(50_000)],
        object,
    )
    rows, size, total = 2**15 // shrink, 0, 0
    with pa.CompressedOutputStream(str(path), "zstd") as out:
        for number in range(rows):
            ranks = len(words) ** random.random(int(random.lognormal(6.2, 0.8)) + 1)
            text = " ".join(words[ranks.astype(int) - 1])
            url = f"https://example.org/{number}"
            row = {
                "id": number,
                "text": text,
                "meta": {"url": url, "words": len(ranks)},
            }
            size += out.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
            total += number + len(ranks) + zlib.crc32(url.encode())
            total += zlib.crc32(text.encode())
    return rows, size, total


def write_hdf5(path: Path, random: Any, shrink: int) -> Totals:
    """Random walks, rounded as a simulation's output often is."""
    steps = random.integers(-8, 9, (max(256 // shrink, 1), 512, 256))
    state = (steps.cumsum(1) / 64).astype("f4")
    with importlib.import_module("h5py").File(path, "w") as file:
        file.create_dataset(
            "state", data=state, chunks=(1, 32, 256), compression="gzip"
        )
    starts = state.shape[1] - WINDOW + 1
    total = sum(sum_of(state[:, i : i + starts]) for i in range(WINDOW))
    return len(state) * starts, len(state) * starts * state[0, :WINDOW].nbytes, total


# The writer, the files' ending, and how many `once` has.
ROWS: dict[str, tuple[Callable[[Path, Any, int], Totals], str, int]] = {
    "parquet": (functools.partial(write_parquet, 2**20), "parquet", 32),
    "parquet-small-groups": (functools.partial(write_parquet, 2**16), "parquet", 32),
    "jsonl": (write_jsonl, "jsonl.zst", 24),
    "hdf5": (write_hdf5, "h5", 12),
}


def write_all(name: str, folder: Path, shrink: int) -> dict[str, Any]:
    write, ending, count = ROWS[name]
    files = [folder / f"{n}.{ending}" for n in range(2)]
    totals = [write(f, np.random.default_rng(n), shrink) for n, f in enumerate(files)]
    for copies, links in (("once", count), ("tenfold", 10 * count)):
        (folder / copies).mkdir(exist_ok=True)
        for n in range(links):
            link = folder / copies / f"{n:03}.{ending}"
            link.unlink(missing_ok=True)
            link.hardlink_to(files[n % 2])
    rows, size, total = (sum(each) * (count // 2) for each in zip(*totals, strict=True))
    return {"rows": rows, "bytes": size, "sum": total % 2**64}


def main() -> None:
    name, folder, shrink = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    summary = folder / "summary.json"
    if not summary.exists():
        summary.write_text(json.dumps(write_all(name, folder, shrink)))
    packages = ("pyarrow", "datasets", "h5py", "torch")
    versions = ", ".join(f"{p} {importlib.metadata.version(p)}" for p in packages)
    print(json.dumps(json.loads(summary.read_text()) | {"versions": versions}))


if __name__ == "__main__":
    main()
