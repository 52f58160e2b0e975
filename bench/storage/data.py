"""Rows of 1 KiB, whose 64-bit words all differ, so that their sum checks an epoch."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from turns import Json, check_epoch

ROW_BYTES = 1024
ROW_WORDS = ROW_BYTES // 8
BATCH = 1024
MULTIPLIER = 0x9E3779B97F4A7C15
# Has pipeline_bench give the sum that check_rows expects.
CHECK = "--check-words"


def rows(first: int, count: int) -> Any:
    words = np.arange(first * ROW_WORDS, (first + count) * ROW_WORDS, dtype=np.uint64)
    return (words * np.uint64(MULTIPLIER)).view(np.uint8).reshape(count, ROW_BYTES)


def sum_of_words(count: int) -> int:
    """Of the first `count` rows."""
    words = count * ROW_WORDS
    return words * (words - 1) // 2 * MULTIPLIER % 2**64


def write_npy(path: Path, first: int, count: int) -> None:
    """Unless it is there from an earlier run."""
    if path.exists() and path.stat().st_size // ROW_BYTES == count:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"descr": "|u1", "fortran_order": False, "shape": (count, ROW_BYTES)}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, count, 2**16):
            file.write(rows(first + start, min(2**16, count - start)))
        file.flush()
        os.fdatasync(file.fileno())


def write_pipeline(path: Path, files: str, *stages: dict[str, Any]) -> Path:
    source = {"from_tensor_slices": {"x": {"npy": files}}}
    pipeline = [source, *stages, {"batch": BATCH}]
    path.write_text(json.dumps({"pipeline": pipeline, "strategy": {"replicas": 1}}))
    return path


def check_rows(name: str, result: Json, rows: int) -> None:
    check_epoch(name, result, rows, sum_of_words(rows))
