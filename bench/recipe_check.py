"""Judges what a contestant delivered on `images-recipe`.

RandAugment changes the tints, so no image can be traced to its file. A contestant
tallies an epoch instead (src/recipe_tally.cc, peers/recipe_tally.py), and answers:

    rows           how many there were
    rows_in_place  those whose heaviest class is that of the source's row there
    class_weights  the sum of all soft labels
    batches        for each:
      bad_labels     the rows that are not one or two weights that sum to 1
      lesser_weight  the greatest weight that a row gives to its lighter class
      mean, square   of the values and of their squares
      whole          the share of values that are a normalised level of uint8
      erased         the share of rows with a value beyond those levels
      filled         the share of rows with the black that a warp leaves
      edge           the greatest step between two neighbouring pixels, averaged
                     over the rows; CutMix's box has the same place in all of them
"""

from collections.abc import Callable
from typing import Any

from tints import FILES_PER_CLASS

Json = dict[str, Any]

CLASSES = 1000
# So many have both kinds of mixing, but for a chance of one in a billion.
ENOUGH_BATCHES = 32
# A row of CutMix shows parts of two images. So a quarter to 44% have some erasing, and
# 59% or more have a warp. The bounds are five deviations beyond, for 256 rows.
ERASED = (0.1, 0.62)
FEWEST_FILLED = 0.42
# The step is about 1.5 at CutMix's box, and under 0.6 elsewhere.
FAINTEST_BOX = 0.8


def is_mixup(batch: Json) -> bool:
    """Only erasing leaves other values between the levels, and few of them."""
    return bool(batch["whole"] < 0.8)


def is_cutmix(batch: Json) -> bool:
    return not is_mixup(batch) and batch["lesser_weight"] > 0.01


def problem_of_batch(batch: Json) -> str | None:
    if batch["bad_labels"]:
        return f"{batch['bad_labels']} soft labels are not two weights that sum to 1"
    if not (abs(batch["mean"]) < 1 and 0.2 < batch["square"] - batch["mean"] ** 2 < 3):
        return "the images are blank, or not normalised"
    if is_mixup(batch) and not batch["lesser_weight"] > 0:
        return "the images are blended or wrongly normalised, and the labels not mixed"
    if not is_cutmix(batch):
        return None
    if batch["edge"] < FAINTEST_BOX:
        return "the labels are mixed, and the images are not"
    if not ERASED[0] <= batch["erased"] <= ERASED[1]:
        return f"{batch['erased']:.0%} of a batch's rows show random erasing"
    if batch["filled"] < FEWEST_FILLED:
        return f"{batch['filled']:.0%} of a batch's rows show a warp of RandAugment"
    return None


def problem_of_epoch(epoch: Json, rows: int) -> str | None:
    if epoch["rows"] != rows:
        return f"an epoch has {epoch['rows']} rows, and not {rows}"
    for batch in epoch["batches"]:
        if problem := problem_of_batch(batch):
            return problem
    # What a row takes from another's class, that row gives up.
    for label, weight in enumerate(epoch["class_weights"]):
        files = FILES_PER_CLASS if label < rows // FILES_PER_CLASS else 0
        if abs(weight - files) > 1e-3:
            return f"class {label} weighs {weight:.3f} in an epoch, and not {files}"
    if epoch["rows_in_place"] > rows / 2:
        return f"not shuffled: {epoch['rows_in_place']} of {rows} rows kept their place"
    return None


def find_problem(epoch: Json, rows: int, next_epoch: Callable[[], Json]) -> str | None:
    """Goes on to later epochs until it has seen both MixUp and CutMix."""
    batches: list[Json] = []
    while not (problem := problem_of_epoch(epoch, rows)):
        batches += epoch["batches"]
        kinds = {"MixUp": is_mixup, "CutMix": is_cutmix}
        unseen = [name for name, test in kinds.items() if not any(map(test, batches))]
        if not unseen:
            return None
        if len(batches) >= ENOUGH_BATCHES:
            return f"none of {len(batches)} batches shows {' or '.join(unseen)}"
        epoch = next_epoch()
    return problem
