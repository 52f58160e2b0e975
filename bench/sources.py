"""How large each workload's source is, and the files that contestants share."""

import math
import os
import subprocess
from pathlib import Path

from child import BenchError
from method import BENCH, Method
from targets import Row

# Far more than a cache holds, unless that would take too many rows.
SIZED_SOURCE_BYTES = 256 << 20
MOST_SIZED_ROWS = 8 << 20
# With fewer, a true shuffle may leave many where they were.
FEWEST_SHUFFLED = 64
# Of the workloads that mirrorfeed_bench does not have, before scaling.
PYTHON_SOURCE_ROWS = {"clips": 4096, "sentences": 32_768, "pillow-images": 2048}
PHOTOGRAPH_BATCH = 256
PHOTOGRAPH_WORKLOADS = ("images", "images-recipe", "pillow-images")


class NoPhotographs(BenchError):
    """The packages that have them are not installed."""


def source_rows(row: Row, method: Method, growth: float = 1) -> int:
    scale = method.scale
    if row.workload == "sized-rows":
        full = min(SIZED_SOURCE_BYTES // row.arguments["row_bytes"], MOST_SIZED_ROWS)
        return max(math.ceil(full * scale), FEWEST_SHUFFLED, 2 * row.batch)
    full = {**PYTHON_SOURCE_ROWS, **method.source_rows}[
        row.workload.removesuffix("-recipe")
    ]
    rows = math.ceil(full * scale * growth)
    if row.workload == "slices-batched":
        return max(rows // row.batch, FEWEST_SHUFFLED) * row.batch
    if row.workload in PHOTOGRAPH_WORKLOADS:
        # DALI has no short batches. The rows share one folder of photographs.
        return max(rows // PHOTOGRAPH_BATCH, 1) * PHOTOGRAPH_BATCH
    return max(rows, 1024)


def write_photographs(rows: int, folder: Path, python: str) -> Path:
    if not (folder / str(rows)).is_dir():
        command = [python, str(BENCH / "photographs.py"), str(folder), str(rows)]
        written = subprocess.run(command, capture_output=True, text=True)
        if "ModuleNotFoundError" in written.stderr:
            why = written.stderr.strip().rpartition(": ")[2]
            raise NoPhotographs(f"no photographs: {why}; see bench/setup-peers")
        if written.returncode != 0:
            raise BenchError(written.stderr)
        os.sync()
    return folder / str(rows)


def write_files(workload: str, rows: int, scratch: Path, method: Method) -> Path:
    """Returns their folder. Those that are there already are kept."""
    if workload in PHOTOGRAPH_WORKLOADS:
        folder = (method.photographs or scratch).resolve()
        return write_photographs(rows, folder, method.peer_python)
    folder = scratch / str(rows)
    if workload in ("records", "tokens") and not folder.exists():
        folder.mkdir()
        # With no command to serve, it only writes the files.
        words = [workload, "serve=1", f"rows={rows}", f"folder={folder}"]
        written = subprocess.run(
            [method.binary, *words], input=b"", capture_output=True
        )
        if written.returncode != 0:
            raise BenchError(written.stderr.decode())
        os.sync()  # Writing back would compete with the rounds.
    return folder
