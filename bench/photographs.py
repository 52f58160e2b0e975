"""Writes the files of `images`: python photographs.py FOLDER COUNT.

They go into FOLDER/COUNT, as links to FOLDER/distinct, which later calls reuse.
They are crops of the colour photographs that scikit-image and scikit-learn ship,
tinted as tints.py says. It needs those two, NumPy and Pillow.
"""

import importlib.util
import random
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from tints import TINT_WEIGHTS, name_of, tint_of

WIDTH, HEIGHT = 500, 375
# Files beyond so many repeat earlier ones. It is a whole number of classes.
DISTINCT_FILES = 2048
# Each is at least that large, so that none is enlarged.
ORIGINALS = {
    "skimage": [
        "data/astronaut.png",
        "data/coffee.png",
        "data/ihc.png",
        "data/motorcycle_left.png",
        "data/motorcycle_right.png",
        "data/rocket.jpg",
    ],
    "sklearn": ["datasets/images/china.jpg", "datasets/images/flower.jpg"],
}


def without_tint(path: Path) -> Any:
    """Takes out only the broad changes of tint, and keeps the detail."""
    original = Image.open(path).convert("RGB")
    blurred = np.asarray(original.filter(ImageFilter.GaussianBlur(3)))
    pixels = np.asarray(original, np.float64)
    pixels[..., 1] -= blurred @ np.array(TINT_WEIGHTS)
    # Room for the strongest tint, which clipping would weaken.
    room = abs(tint_of(0))
    pixels = room + pixels * (1 - 2 * room / 255)
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def load_originals() -> list[Any]:
    originals = []
    for package, names in ORIGINALS.items():
        spec = importlib.util.find_spec(package)
        if not spec or not spec.origin:
            raise ModuleNotFoundError(f"No module named '{package}'")
        originals += [without_tint(Path(spec.origin).parent / each) for each in names]
    return originals


def make_photograph(originals: list[Any], file: int) -> Any:
    draws = random.Random(file)
    original = draws.choice(originals)
    zoom = draws.uniform(1, min(original.width / WIDTH, original.height / HEIGHT))
    left = draws.uniform(0, original.width - WIDTH * zoom)
    top = draws.uniform(0, original.height - HEIGHT * zoom)
    box = (left, top, left + WIDTH * zoom, top + HEIGHT * zoom)
    crop = original.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS, box)
    pixels = np.asarray(crop, np.int16)
    # A tint ends in a half, so every other line has the level above it.
    pixels[0::2, :, 1] += round(tint_of(file) - 0.5)
    pixels[1::2, :, 1] += round(tint_of(file) + 0.5)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_photographs(folder: Path, count: int) -> None:
    """Whatever is cut short has another name, so no later call takes it as whole."""
    originals = load_originals()
    partial = folder / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    for file in range(count):
        distinct = folder / "distinct" / name_of(file % DISTINCT_FILES)
        link = partial / name_of(file)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not distinct.exists():
            distinct.parent.mkdir(parents=True, exist_ok=True)
            make_photograph(originals, file).save(link, quality=90)
            link.rename(distinct)
        link.hardlink_to(distinct)
    shutil.rmtree(folder / str(count), ignore_errors=True)
    partial.rename(folder / str(count))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    write_photographs(Path(sys.argv[1]), int(sys.argv[2]))
