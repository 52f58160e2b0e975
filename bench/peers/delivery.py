"""The peers' sources, and the check of what they deliver."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tints import FILES_PER_CLASS, TINT_STEP, TINT_WEIGHTS, tint_of

# NumPy's or the peer's.
Array = Any
Step = tuple[Array, ...]

# As in src/workload.h, src/data_files.h and src/photographs.h.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
RECORD_FLOATS = 64
PIXEL_MEAN = 72.9
PIXEL_DEVIATION = 90.0
CHANNEL_MEANS = (123.675, 116.28, 103.53)
CHANNEL_DEVIATIONS = (58.395, 57.12, 57.375)
CROP_SIDE = 224
CROP_AREAS = (0.08, 1.0)
CROP_RATIOS = (3 / 4, 4 / 3)
SEED = 7

# Of the workloads that only Python has.
CLIP_SAMPLES = 16_000
SENTENCE_WORDS = 64
VOCABULARY = 30_000


def make_source(workload: str, rows: int) -> tuple[Array, ...]:
    random = np.random.default_rng(SEED)
    if workload in ("cheap-map", "records", "images", "images-recipe", "pillow-images"):
        return ()
    if workload == "clips":
        shape = (rows, CLIP_SAMPLES)
        return random.integers(-(2**15), 2**15, shape, np.int16), np.arange(rows)
    if workload == "sentences":
        return (
            random.integers(0, VOCABULARY, (rows, SENTENCE_WORDS)),
            random.integers(0, 256, rows),
        )
    if workload == "small-images":
        return (
            random.integers(0, 256, (rows, 28, 28), np.uint8),
            random.integers(0, 256, rows, np.uint8),
        )
    return (random.random((rows, 10, 4)).view(np.complex128),)


def expected_fields(workload: str, rows: int) -> tuple[Array, ...]:
    if workload in ("images", "pillow-images"):
        return (np.arange(rows),)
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


def original_files(crops: Array, labels: Array) -> Array:
    """Which file each came from, or -1 if it is blank or can be part of none."""
    if crops.shape[1] == 3:  # Each peer has the layout that suits it.
        crops = crops.transpose(0, 2, 3, 1)
    if crops.dtype != "float32" or crops.shape[1:] != (CROP_SIDE, CROP_SIDE, 3):
        raise ValueError(f"the images are {crops.dtype}{list(crops.shape)}")
    places = np.empty(len(crops))
    is_picture = np.empty(len(crops), bool)
    for row, crop in enumerate(crops):
        planes = np.ascontiguousarray(crop.reshape(-1, 3).T)
        low, mean, high = (
            summary(planes, axis=1) * CHANNEL_DEVIATIONS + CHANNEL_MEANS
            for summary in (np.min, np.mean, np.max)
        )
        places[row] = (mean @ TINT_WEIGHTS - tint_of(0)) / TINT_STEP
        is_picture[row] = low.min() >= -1 and high.max() <= 256 and (low < high).any()
    # The fast DCT moves every tint alike, by nearly half a step.
    shift = np.angle(np.exp(2j * np.pi * places).sum()) / (2 * np.pi)
    places = np.round(places - shift).astype(int)
    is_known = is_picture & (places >= 0) & (places < FILES_PER_CLASS)
    return np.where(is_known, labels.ravel() * FILES_PER_CLASS + places, -1)


def hash_step(workload: str, values: Array, labels: Array = None) -> Array:
    if workload == "pillow-images":
        values = ((values - CHANNEL_MEANS) / CHANNEL_DEVIATIONS).astype("float32")
    if workload in ("images", "pillow-images"):
        return hash_rows(original_files(values, labels))
    if workload == "small-images":
        values = original_pixels(values)
    return hash_rows(values, labels)


def audit(workload: str, rows: int, epoch: Iterable[Step]) -> dict[str, int]:
    expected = hash_rows(*expected_fields(workload, rows))
    delivered = np.concatenate([hash_step(workload, *step) for step in epoch])
    shared = min(len(delivered), rows)
    return {
        "rows": len(delivered),
        "rows_in_place": int((delivered[:shared] == expected[:shared]).sum()),
        "checksum": int(delivered.sum()),
        "source_checksum": int(expected.sum()),
    }
