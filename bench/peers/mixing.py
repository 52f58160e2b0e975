"""The end of `images-recipe`: random erasing, then MixUp or CutMix.

It works in place, on NumPy's arrays or PyTorch's. That is several times as fast as
torchvision's MixUp and CutMix, which copy the whole batch two or three times.
"""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from delivery import CROP_SIDE, Array
from draws import draw_box

# As in src/feed_contestant.cc. The areas and ratios are torchvision's defaults.
ERASING_PROBABILITY = 0.25
ERASING_AREAS = (0.02, 0.33)
ERASING_RATIOS = (0.3, 3.3)
MIXUP_ALPHA = 0.8
CUTMIX_ALPHA = 1.0


def erase(image: Array, noise: Callable[[tuple[int, ...]], Array]) -> Array:
    """Fills a box of some HWC images with `noise` of its shape."""
    if random.random() < ERASING_PROBABILITY and (
        box := draw_box(CROP_SIDE, CROP_SIDE, ERASING_AREAS, ERASING_RATIOS)
    ):
        left, top, across, down = box
        image[top : top + down, left : left + across] = noise((down, across, 3))
    return image


@dataclass(frozen=True)
class Mix:
    """How every image of a batch takes in the next one. The last takes the first."""

    # The share of that next one.
    weight: float
    # For CutMix, the lines and the columns that it gives.
    box: tuple[slice, slice] | None

    @classmethod
    def draw(cls) -> "Mix":
        if random.random() < 0.5:
            return cls(random.betavariate(MIXUP_ALPHA, MIXUP_ALPHA), None)
        half = int(
            CROP_SIDE / 2 * random.betavariate(CUTMIX_ALPHA, CUTMIX_ALPHA) ** 0.5
        )
        lines, columns = (
            slice(max(centre - half, 0), min(centre + half, CROP_SIDE))
            for centre in random.choices(range(CROP_SIDE), k=2)
        )
        area = (lines.stop - lines.start) * (columns.stop - columns.start)
        return cls(area / CROP_SIDE**2, (lines, columns))

    def apply(
        self, images: Iterable[Array], lerp: Callable[[Array, Array, float], object]
    ) -> None:
        """An image at a time, so that one just made is still in the cache."""

        def take_in(image: Array, other: Array) -> None:
            if self.box:
                image[self.box] = other[self.box]
            else:
                lerp(image, other, self.weight)

        remaining = iter(images)
        image = next(remaining)
        first = image * 1  # A copy, in either library.
        for following in remaining:
            take_in(image, following)
            image = following
        take_in(image, first)

    def soften(self, labels: Array, rows: Array, zeros: Array) -> Array:
        """Fills `zeros` with the soft labels. `rows` counts from 0."""
        zeros[rows, labels] = 1 - self.weight
        zeros[rows - 1, labels] += self.weight
        return zeros
