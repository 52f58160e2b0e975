"""What a peer delivered on `images-recipe`, in the figures of recipe_check.py."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from delivery import CHANNEL_DEVIATIONS, CHANNEL_MEANS, CROP_SIDE, Array, Step
from recipe_check import CLASSES
from tints import FILES_PER_CLASS

# As in src/recipe_tally.cc.
LEVEL_TOLERANCE = 0.01
FEWEST_FILLED = 100


def tally_pixels(images: Array) -> dict[str, float]:
    totals = dict.fromkeys(("erased", "filled", "whole", "mean", "square"), 0.0)
    across, down = np.zeros((2, CROP_SIDE, CROP_SIDE - 1))
    for image in images:
        levels = image * CHANNEL_DEVIATIONS + CHANNEL_MEANS
        black = (abs(levels) < LEVEL_TOLERANCE).all(axis=2)
        totals["erased"] += bool(levels.min() < -1 or levels.max() > 256)
        totals["filled"] += bool(black.sum() >= FEWEST_FILLED)
        totals["whole"] += (abs(levels - levels.round()) < LEVEL_TOLERANCE).mean()
        totals["mean"] += float(image.mean())
        totals["square"] += float(np.square(image).mean())
        across += abs(np.diff(image[..., 1]))
        down += abs(np.diff(image[..., 1].T))
    totals["edge"] = max(across.max(), down.max())
    return {key: float(total) / len(images) for key, total in totals.items()}


def tally(epoch: Iterable[Step]) -> dict[str, Any]:
    rows, in_place, batches, class_weights = 0, 0, [], np.zeros(CLASSES)
    for images, labels in epoch:
        count = len(images)
        for field, shape in ((images, (CROP_SIDE, CROP_SIDE, 3)), (labels, (CLASSES,))):
            if field.dtype != "float32" or field.shape != (count, *shape):
                raise ValueError(f"a field is {field.dtype}{list(field.shape)}")
            if not np.isfinite(field).all():
                raise ValueError("a value is not finite")
        is_soft_label = (
            (abs(labels.sum(axis=1) - 1) < 1e-4)
            & (labels >= 0).all(axis=1)
            & (np.count_nonzero(labels, axis=1) <= 2)
        )
        batches.append(
            tally_pixels(images)
            | {
                "bad_labels": int((~is_soft_label).sum()),
                "lesser_weight": 1 - float(labels.max(axis=1).min()),
            }
        )
        in_order = np.arange(rows, rows + count) // FILES_PER_CLASS
        in_place += int((labels.argmax(axis=1) == in_order).sum())
        class_weights += labels.sum(axis=0, dtype=np.float64)
        rows += count
    return {
        "rows": rows,
        "rows_in_place": in_place,
        "class_weights": class_weights.tolist(),
        "batches": batches,
    }
