"""`images-recipe` with DALI on the CPU, and NumPy for what it lacks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import augmentations, rand_augment
from nvidia.dali.auto_aug.core import augmentation

from dali_images import Dali, flip_and_normalise, read_crops
from delivery import CROP_SIDE, SEED, Array, Step
from mixing import Mix, erase
from recipe_check import CLASSES

# torchvision's defaults.
OPERATIONS = 2
MAGNITUDE = 9
LONGEST_SHIFT = round(150 / 331 * CROP_SIDE)
SOLARIZE_THRESHOLD = 255 * (1 - MAGNITUDE / 30)


def grey(image: Any) -> Any:
    return fn.color_space_conversion(
        image, image_type=types.RGB, output_type=types.GRAY
    )


def contrast(image: Any, factor: Any) -> Any:
    centre = fn.reductions.mean(grey(image))
    return fn.contrast(image, contrast=factor, contrast_center=centre)


def solarize(image: Any, _: Any) -> Any:
    levels = range(256)
    values = [float(255 - v if v >= SOLARIZE_THRESHOLD else v) for v in levels]
    return fn.lookup_table(image, keys=list(levels), values=values, dtype=types.UINT8)


def auto_contrast(image: Any, _: Any) -> Any:
    low, high = (
        fn.cast(extreme(image, axis_names="HW", keep_dims=True), dtype=types.FLOAT)
        for extreme in (fn.reductions.min, fn.reductions.max)
    )
    spread = dali.math.max(high - low, 1.0) / 255
    return fn.normalize(image, mean=low, stddev=spread, dtype=types.UINT8)


def operations() -> list[Any]:
    """Those of auto_aug, but for three that it does with slow arithmetic on the CPU."""
    faster = {
        "contrast": augmentation(
            contrast,
            mag_range=(0, 0.9),
            randomly_negate=True,
            mag_to_param=augmentations.shift_enhance_range,
        ),
        "solarize": augmentation(solarize),
        "auto_contrast": augmentation(auto_contrast),
    }
    suite = rand_augment.get_rand_augment_suite(max_translate_abs=LONGEST_SHIFT)
    return [faster.get(each.name, each) for each in suite]


class DaliRecipe(Dali):
    def to_numpy(self, field: Array) -> Array:
        return np.asarray(field)

    def choices(self) -> Sequence[tuple[Any, ...]]:
        return [(True,), (False,)]

    def open(self, *choice: Any) -> Iterator[Step]:
        (is_dynamic,) = choice
        self.settings = (
            f"DALI {dali.__version__} on the CPU, {self.threads} threads, "
            f"exec_dynamic={is_dynamic}; readers.file > decoders.image_random_crop "
            "with the fast DCT > cubic resize > auto_aug's RandAugment, with contrast, "
            "solarize and auto_contrast from faster operators > crop_mirror_normalize; "
            "it has no erasing with random values, MixUp or CutMix, so NumPy "
            f"{np.__version__} does those in place on the trainer's thread"
        )
        suite = operations()

        def graph() -> tuple[Any, Any]:
            crops, labels = read_crops(self.folder, interp_type=types.INTERP_CUBIC)
            crops = rand_augment.apply_rand_augment(
                suite,
                crops,
                OPERATIONS,
                MAGNITUDE,
                fill_value=0,
                interp_type=types.INTERP_NN,
            )
            # The flip costs nothing here, and RandAugment favours neither side.
            return flip_and_normalise(crops, "HWC"), labels

        steps = self.run(graph, enable_conditionals=True, exec_dynamic=is_dynamic)
        return self._mix(steps)

    def _mix(self, steps: Iterator[Step]) -> Iterator[Step]:
        random = np.random.default_rng(SEED)
        part = np.empty((CROP_SIDE, CROP_SIDE, 3), np.float32)

        def noise(shape: tuple[int, ...]) -> Array:
            return random.standard_normal(shape, np.float32)

        def lerp(image: Array, other: Array, weight: float) -> None:
            image *= 1 - weight
            image += np.multiply(other, weight, out=part)

        for crops, labels in steps:
            # These are views of DALI's buffer.
            images = [np.asarray(crops[row]) for row in range(self.batch)]
            mix = Mix.draw()
            mix.apply((erase(each, noise) for each in images), lerp)
            zeros = np.zeros((self.batch, CLASSES), np.float32)
            rows = np.arange(self.batch)
            yield images, mix.soften(labels.as_array().ravel(), rows, zeros)
